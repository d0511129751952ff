"""/v1/chat/completions on the wire: what reaches the model, waits, failures and shadow mode."""

import json
import threading
from pathlib import Path

import fake_openai
import httpx
import openai
import pytest
from agent_world import TOOLS, call, calling, said
from client_world import LABELS, ORDER, RULES, served_shop, shop_model, submissions
from fake_openai import FakeOpenAI, completion
from scripted import Scripted, plain_team, saying
from serving import eventually, serving
from typer.testing import CliRunner

from handraise import InputError, UnavailableError, cli

PATH = "/v1/chat/completions"
REFUND = {"messages": said("Refund order 7."), "tools": [TOOLS[1]]}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    yield from served_shop(tmp_path_factory, **RULES)


def content_of(response):
    return response.raise_for_status().json()["choices"][0]["message"]["content"]


def chunks_of(response):
    return [json.loads(line[6:]) for line in response.text.splitlines() if line.startswith("data: {")]


def test_a_conversation_with_tools_passes_both_ways_unchanged():
    odd = {
        "function": {"name": "refund", "arguments": '{"amount":5,  "order":7}'},
        "extra_content": {"a": "b"},
    }
    calls = [call("refund", "x9") | odd, call("get_order", order=8)]
    history = [
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}], "name": "ann"},
        {"role": "assistant", "content": None, "tool_calls": [call("get_order", order=7)]},
        {"role": "tool", "tool_call_id": "call_1", "content": "lost"},
    ]
    about_tools = {"tools": TOOLS, "tool_choice": "required", "parallel_tool_calls": True}
    with serving(plain_team(model := saying(calling(*calls)), never_ask=["*"])) as served:
        body = {"messages": history, **about_tools}
        [choice] = served.client().post(PATH, json=body).json()["choices"]
        chunks = [
            chunk["choices"][0]
            for chunk in chunks_of(served.client().post(PATH, json=body | {"stream": True}))
        ]
    assert ([*model.requests[0].messages], model.requests[0].tools) == (history, about_tools)
    assert choice["message"] == {"role": "assistant", "content": None, "tool_calls": calls, "refusal": None}
    streamed = [each for chunk in chunks for each in chunk["delta"].get("tool_calls", [])]
    assert streamed == [each | {"index": index} for index, each in enumerate(calls)]
    assert choice["finish_reason"] == chunks[-1]["finish_reason"] == "tool_calls"


def test_empty_tools_are_dropped_with_their_options(shop):
    body = {"messages": said("Hi"), "tools": [], "tool_choice": "auto", "parallel_tool_calls": False}
    assert content_of(shop.client().post(PATH, json=body)) == "Hello"
    assert not shop.team.roster.members[0].requests[-1].tools


@pytest.mark.parametrize(("kind", "content"), [("label", "billing"), ("tags", '["billing", "shipping"]')])
def test_labels_and_tags_are_bare_and_their_waits_are_errors(kind, content):
    with serving(plain_team(shop_model(), kind=kind, labels=LABELS), wait=0) as served:
        assert content_of(served.client().post(PATH, json={"messages": said("Hi")})) == content
        assert served.client().post(PATH, json={"messages": said("hard")}).status_code == 425


def test_json_mode_takes_any_object_unless_the_home_has_a_schema(shop):
    body = {"messages": said("Hi"), "response_format": {"type": "json_object"}}
    assert json.loads(content_of(shop.client().post(PATH, json=body)))["order"] == ORDER["order"]
    with serving(plain_team(shop_model(), kind=None, schema={"required": ["name"]}), wait=0) as served:
        assert served.client().post(PATH, json=body).status_code == 425


def test_a_wait_names_itself_in_the_body_and_the_headers(shop):
    waiting = shop.client("application").post(PATH, json=REFUND)
    error, record = waiting.json()["error"], waiting.json()["handraise"]
    assert (waiting.status_code, error["code"], record["status"]) == (425, "awaiting_review", "waiting")
    assert [error["id"], error["ticket"]] == [record["id"], record["ticket"]]
    names = ("handraise-id", "handraise-ticket", "handraise-status", "x-should-retry")
    assert [*map(waiting.headers.get, names)] == [record["id"], record["ticket"], "waiting", "false"]


def test_either_way_of_waiting_can_be_asked_for_and_the_body_wins(shop):
    app, hard = shop.client("application"), {"messages": said("hard")}
    [choice] = app.post(PATH, json=REFUND, headers={"Handraise-On-Wait": "message"}).json()["choices"]
    assert "awaits review" in choice["message"]["content"] and "tool_calls" not in choice["message"]
    assert app.post(PATH, json=hard, headers={"Handraise-On-Wait": "error"}).status_code == 425
    both = app.post(
        PATH, json=hard | {"handraise": {"on_wait": "message"}}, headers={"Handraise-On-Wait": "error"}
    )
    assert both.json()["model"] == "handraise-waiting"


def test_the_owner_sets_the_waiting_message():
    Path("handraise.toml").write_text('waiting_message = "Gleich!\\n{ticket} {id} {ticket} :-} 😀"', "utf-8")
    with serving(plain_team(shop_model(), kind="text"), wait=0) as served:
        reply = served.client().post(PATH, json={"messages": said("hard")})
    id, ticket = reply.headers["handraise-id"], reply.headers["handraise-ticket"]
    assert content_of(reply) == f"Gleich!\n{ticket} {id} {ticket} :-}} 😀"
    for wrong, cause in [(" ", "is blank"), ("See {tiket}", "but not {tiket}")]:
        with pytest.raises(InputError, match=cause):
            CliRunner().invoke(cli.app, ["serve", "--waiting-message", wrong], catch_exceptions=False)


def test_a_completion_is_retrieved_by_its_key_alone(shop):
    app = shop.client("application")
    error = app.post(PATH, json=REFUND).json()["error"]
    assert app.get(place := f"{PATH}/chatcmpl-{error['id']}").status_code == 425
    approved = shop.service.result(error["id"]).provisional
    threading.Timer(0.1, shop.team.inbox.answer, (error["ticket"], approved)).start()
    with openai.OpenAI(base_url=f"{shop.url}/v1", api_key=shop.token("application")) as client:
        reply = client.chat.completions.retrieve(error["id"], extra_headers={"Handraise-Wait": "60"})
    assert [each.to_dict() for each in reply.choices[0].message.tool_calls] == approved["tool_calls"]
    others = (shop.client("application", "rival"), shop.client())
    assert [each.get(place).status_code for each in (app, *others)] == [200, 404, 404]


def test_an_approval_is_resumed_only_by_its_own_request(shop):
    app = shop.client("application")
    error = app.post(PATH, json=REFUND).json()["error"]
    resuming = REFUND | {"handraise": {"resume": error["id"]}}
    assert app.post(PATH, json=resuming).json()["error"] == error
    shop.team.inbox.answer(error["ticket"], shop.service.result(error["id"]).provisional)
    others = [
        (app, REFUND),
        (app, resuming | {"user": "bob"}),
        (shop.client("application", "rival"), resuming),
    ]
    assert [client.post(PATH, json=body).status_code for client, body in others] == [425] * 3
    assert app.post(PATH, json=resuming).json()["choices"][0]["finish_reason"] == "tool_calls"


@pytest.mark.parametrize("hold", [25, 0], ids=["held", "begun"])
def test_a_client_that_gave_up_does_not_use_the_approval_up(shop, hold, monkeypatch):
    monkeypatch.setattr("handraise.server.openai.delivery.HOLD_SECONDS", hold)
    app, body = shop.client("application"), REFUND | {"user": f"impatient {hold}"}
    error = app.post(PATH, json=body).json()["error"]
    with pytest.raises(httpx.ReadTimeout):
        app.post(PATH, json=body | {"stream": True}, headers={"Handraise-Wait": "60"}, timeout=0.3)
    shop.drain()
    shop.team.inbox.answer(error["ticket"], shop.service.result(error["id"]).provisional)
    shop.drain()
    assert app.get(f"{PATH}/{error['id']}").json()["choices"][0]["finish_reason"] == "tool_calls"


def test_a_long_wait_keeps_its_stream_alive(shop, monkeypatch):
    monkeypatch.setattr("handraise.server.openai.delivery.HOLD_SECONDS", 0.01)
    monkeypatch.setattr("handraise.server.openai.delivery.HEARTBEAT", 0.01)
    body = REFUND | {"stream": True, "handraise": {"wait": 60}}
    with shop.client("application").stream("POST", PATH, json=body) as stream:
        lines = filter(None, stream.iter_lines())
        assert [next(lines), next(lines)] == [": waiting"] * 2
        ticket = eventually(lambda: shop.service.result(stream.headers["handraise-id"]).ticket)
        shop.team.inbox.answer(ticket, reject="No.")
        assert '"content": "No."' in "".join(lines)


def test_an_outage_is_retried_and_a_resumed_request_is_tried_again():
    def script(request, n):
        if is_down:
            raise UnavailableError("the provider is down")
        return "4"

    is_down = True
    with serving(plain_team(Scripted(script))) as served:
        with (
            openai.OpenAI(base_url=f"{served.url}/v1", api_key=served.token(), max_retries=1) as client,
            pytest.raises(openai.InternalServerError, match="the provider is down") as failure,
        ):
            client.chat.completions.create(model="any", messages=said("Hi"))
        is_down, resume = False, {"Handraise-Resume": failure.value.body["id"]}
        assert content_of(served.client().post(PATH, json={"messages": said("Hi")}, headers=resume)) == "4"
        assert submissions(served) == 2


@pytest.mark.parametrize("shadow", [False, True], ids=["gated", "shadow"])
@pytest.mark.parametrize("status", [400, 401, 402, 404])
def test_what_the_provider_would_refuse_again_is_not_retried(status, shadow):
    with (
        FakeOpenAI(fake_openai.error(status)) as provider,
        serving(plain_team(f"openai:fake@{provider.url}", shadow=shadow)) as served,
    ):
        failed = served.client().post(PATH, json={"messages": said("Hi")})
    assert (failed.status_code, failed.headers["x-should-retry"]) == (424, "false")
    assert failed.json()["error"]["code"] == "question_failed"


IMAGE = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}


def test_shadow_mode_passes_any_request_on_and_returns_the_reply_unchanged():
    bodies = [
        {
            "messages": said("One"),
            "temperature": 0,
            "stop": ["\n"],
            "max_tokens": 9,
            "top_k": 3,
            "user": "ann",
        },
        {"messages": said("Two"), "response_format": {"type": "json_object"}},
        {"messages": said("Three"), "response_format": {"type": "regex", "regex": "a+"}},
        {"messages": [IMAGE]},
        {"messages": [*said("Five"), {"role": "assistant", "content": "It is"}]},
        {"messages": said("Six"), "tools": TOOLS, "tool_choice": "none"},
    ]
    cut_off = completion(text := "```json\n{Billing", finish_reason="length")
    with (
        FakeOpenAI(lambda call: "OK" if call.prompt == "Say OK." else cut_off) as provider,
        serving(
            plain_team(f"openai:fake@{provider.url}", kind="label", labels=LABELS, shadow=True)
        ) as served,
    ):
        for body in bodies:
            [choice] = served.client().post(PATH, json=body | {"n": 1}).raise_for_status().json()["choices"]
            assert (choice["message"]["content"], choice["finish_reason"]) == (text, "length")
            sent = next(each.body for each in provider.calls if each.body["messages"] == body["messages"])
            assert sent | body == sent and sent["max_tokens"] == body.get("max_tokens", 4096)
            assert sent.keys() & {"seed", "temperature"} <= body.keys()
        assert served.client().post(PATH, json=bodies[0] | {"n": 2}).json()["error"]["param"] == "n"
        cut = served.client().post("/v1/responses", json={"input": "Seven", "max_output_tokens": 20}).json()
        assert (cut["status"], cut["incomplete_details"]) == ("incomplete", {"reason": "max_output_tokens"})
        assert any(each.body.get("max_completion_tokens") == 20 for each in provider.calls)
