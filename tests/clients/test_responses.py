"""/v1/responses on the wire: its translation, its events and its history."""

import json

import pytest
from agent_world import TOOLS, call
from client_world import RULES, served_shop
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

PATH = "/v1/responses"
FUNCTIONS = [{"type": "function", **tool["function"]} for tool in TOOLS]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    yield from served_shop(tmp_path_factory, **RULES)


@pytest.fixture
def send(shop):
    app = shop.client("application")
    return lambda **body: app.post(PATH, json=body).json()


def last_request(shop):
    return shop.team.roster.members[0].requests[-1]


def turns(shop):
    return [(each["role"], each["content"].split("\n")[0]) for each in last_request(shop).messages]


def test_items_become_chat_messages(shop, send):
    calls = [call("get_order", "a", order=1), call("get_order", "b", order=2) | {"extra_content": {"x": 1}}]
    parts = [{"type": "input_text", "text": "These?"}, {"type": "input_image", "image_url": "data:,"}]
    items = [
        {"role": "user", "content": parts},
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking."}]},
        {"type": "function_call", "call_id": "a", **calls[0]["function"], "status": "completed"},
        {"type": "function_call", "call_id": "b", **calls[1]["function"], "extra_content": {"x": 1}},
        {"type": "function_call_output", "call_id": "a", "output": "sent"},
        {"type": "function_call_output", "call_id": "b", "output": [{"type": "input_text", "text": "late"}]},
    ]
    choice = {"type": "function", "name": "refund"}
    send(
        input=items, instructions="Be brief.", tools=FUNCTIONS, tool_choice=choice, parallel_tool_calls=False
    )
    image = {"type": "image_url", "image_url": {"url": "data:,"}}
    assert [*last_request(shop).messages] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "These?"}, image]},
        {"role": "assistant", "content": "Looking.", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "a", "content": "sent"},
        {"role": "tool", "tool_call_id": "b", "content": "late"},
    ]
    choice = {"type": "function", "function": {"name": "refund"}}
    assert last_request(shop).tools == {"tools": TOOLS, "tool_choice": choice, "parallel_tool_calls": False}


def test_the_events_come_in_openais_order_and_shapes(shop):
    app = shop.client("application")
    stream = app.post(PATH, json={"input": "Refund it.", "tools": FUNCTIONS, "stream": True}).text
    named = [each.split("\ndata: ") for each in stream.strip().split("\n\n")]
    events = TypeAdapter(list[ResponseStreamEvent]).validate_python([json.loads(data) for _, data in named])
    assert [name for name, _ in named] == [f"event: {event.type}" for event in events]
    assert [event.sequence_number for event in events] == [*range(len(events))]
    assert " ".join(event.type.removeprefix("response.") for event in events) == (
        "created in_progress output_item.added content_part.added output_text.delta output_text.done "
        "content_part.done output_item.done output_item.added function_call_arguments.delta "
        "function_call_arguments.done output_item.done completed"
    )
    final = events[-1].response
    assert Response.model_validate(app.get(f"{PATH}/{final.id}").json()).output == final.output
    assert app.get(f"{PATH}/{final.id}?stream=true").text.count("event: ") == len(events)


def test_a_previous_response_brings_its_conversation_but_not_its_instructions(shop, send):
    first = send(
        instructions="Old.",
        input=[{"role": "developer", "content": "Kept."}, {"role": "user", "content": "A"}],
    )
    second = send(input="B", previous_response_id=first["id"])
    send(input="C", previous_response_id=second["id"], instructions="New.")
    system, *rest = last_request(shop).messages
    assert system["content"].startswith("New.\n\nKept.")
    assert [each["content"] for each in rest] == ["A", "Hello", "B", "Hello", "C"]


def test_a_conversation_goes_on_from_the_waiting_message_that_was_read(shop, send):
    waiting = send(input="hard")
    shop.team.inbox.answer(waiting["handraise"]["ticket"], "Later")
    [item] = waiting["output"]
    send(input=[{"role": "user", "content": "A"}, {"id": item["id"]}, {"role": "user", "content": "B"}])
    assert turns(shop)[-2] == ("assistant", item["content"][0]["text"])
    send(input="B", previous_response_id=waiting["handraise"]["id"])
    assert turns(shop)[-2] == ("assistant", "Later")


def test_a_call_that_waits_cannot_be_built_on(send):
    error = send(input="Refund it.", tools=[FUNCTIONS[1]])["error"]
    assert "has no answer" in send(input="And?", previous_response_id=error["id"])["error"]["message"]
    assert "has no answer" in send(input=[{"id": f"fc_0_{error['id']}"}])["error"]["message"]


@pytest.mark.parametrize(
    ("first", "key", "then"),
    [
        ("ann", "application", "bob"),
        ("ann", "application", None),
        (None, "application", "ann"),
        ("ann", "rival", "ann"),
        (None, "rival", None),
    ],
)
def test_nobody_builds_on_anothers_response(shop, send, first, key, then):
    reply = send(input="My secret", user=first)
    cited = [{"type": "item_reference", "id": reply["output"][0]["id"]}, {"role": "user", "content": "What?"}]
    for body, param in [
        ({"input": "What?", "previous_response_id": reply["id"]}, "previous_response_id"),
        ({"input": cited}, "input[0]"),
    ]:
        assert send(**body, user=first)["status"] == "completed"
        refused = shop.client("application", key).post(PATH, json=body | {"user": then})
        assert (refused.status_code, refused.json()["error"]["param"]) == (400, param)


def test_an_item_is_cited_once(send):
    cited = {"id": send(input="Hi")["output"][0]["id"]}
    assert send(input=[cited, cited])["error"]["param"] == "input[1]"


@pytest.mark.parametrize(
    ("body", "param"),
    [
        ({"tools": [{"type": "web_search"}]}, "tools[0].type"),
        ({"tools": [{"type": "function"}]}, "tools[0]"),
        ({"tools": FUNCTIONS, "tool_choice": {"type": "function", "name": "other"}}, "tool_choice"),
        ({"text": {"format": {"type": "json_schema", "name": "x"}}}, "text.format"),
        ({"text": {"format": {"type": "text", "name": float("nan")}}}, "text"),
        ({"background": True}, "background"),
        ({"conversation": "conv_1"}, "conversation"),
        ({"previous_response_id": "resp_\ud800"}, "previous_response_id"),
        ({"input": []}, "input"),
        ({"input": ""}, "input"),
        ({"input": 5}, "input"),
        ({"input": [{"role": "assistant", "content": "Hi"}]}, "input"),
        ({"input": [{"role": "user", "content": [{"type": "input_image", "image_url": "data:,"}]}]}, "input"),
        ({"input": [{"role": "user", "content": [{"type": "input_audio"}]}]}, "input[0].content[0]"),
        ({"input": [{"role": ["user"], "content": "Hi"}]}, "input[0].role"),
        ({"input": [{"type": "function_call", "name": "f", "arguments": {}}]}, "input[0].arguments"),
        ({"input": [{"type": "web_search_call", "id": "ws_1"}]}, "input[0].type"),
        ({"input": [{"id": "msg_unknown"}]}, "input[0]"),
    ],
)
def test_what_cannot_be_done_is_refused_with_its_parameter(shop, body, param):
    headers = {"Content-Type": "application/json"}
    refused = shop.client().post(PATH, content=json.dumps({"input": "Hi"} | body), headers=headers)
    assert (refused.status_code, refused.json()["error"]["param"]) == (400, param)
