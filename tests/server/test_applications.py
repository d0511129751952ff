"""The REST API and the OpenAI-compatible one, over a real server."""

import asyncio
import threading
from contextlib import chdir

import openai
import pytest
from advice_shop import LAPTOPS
from agent_world import TOOLS
from hypothesis import given
from hypothesis import strategies as st
from scripted import Scripted, plain_team
from serving import serving
from waiting import until

from handraise import Question, QuestionError, Team
from handraise.questions import conversation


async def script(request, n):
    text = request.question.text
    if "broken" in text:
        raise QuestionError("the model refused")
    await asyncio.sleep(0.3 * ("slow" in text))
    return f"It is {n % 3}." if "hard" in text else f"{'Think. ' * 50}It is 4."


MODEL = Scripted(script)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("applications")):
        team = plain_team(MODEL)
    with serving(team, wait=0.2) as served:
        yield served


@pytest.fixture(scope="module")
def client(served):
    with openai.OpenAI(
        base_url=f"{served.url}/v1", api_key=served.token("application"), max_retries=0
    ) as client:
        yield client


def chat(client, text, **options):
    return client.chat.completions.create(
        **{"model": "gpt-any", "messages": [{"role": "user", "content": text}]} | options
    )


def test_submitting_polling_and_feedback(served):
    shop, rival = served.client("application", "shop"), served.client("application", "rival")
    sent = shop.post("/api/questions", json={"question": "hard one"}, headers={"Idempotency-Key": "k"})
    place = sent.headers["location"]
    assert (sent.status_code, place) == (202, f"/api/questions/{sent.json()['id']}")
    assert (
        shop.post("/api/questions", json={"question": "hard one", "idempotency_key": "k"}).headers["location"]
        == place
    )
    assert shop.post("/api/questions", json={"question": "x", "idempotency_key": "k"}).status_code == 409
    ticket = until(lambda: shop.get(place).json()["ticket"])
    assert shop.post(f"{place}/feedback", json={"correct": True}).status_code == 400
    for path in (place, f"/api/questions/{ticket}"):
        assert [each.get(path).status_code for each in (shop, rival, served.client())] == [200, 404, 200]
    assert rival.post(f"{place}/feedback", json={"correct": False}).status_code == 404
    assert served.client("reviewer").get(place).status_code == 403
    assert shop.post(f"/api/tickets/{ticket}/answer", json={"text": "6"}).status_code == 403

    reviewer = served.client("reviewer")
    threading.Timer(0.1, reviewer.post, [f"/api/tickets/{ticket}/answer"], {"json": {"text": "7"}}).start()
    assert shop.get(place, params={"wait": 60}).json()["answer"] == "7"
    assert shop.post(f"{place}/feedback", json={"correct": False, "answer": "8"}).json()["ticket"] == ticket
    reviewer.post(f"/api/tickets/{ticket}/answer", json={"draft": 2}).raise_for_status()
    assert shop.get(place).json()["answer"] == "8"


@pytest.mark.parametrize(
    "body",
    [{}, {"question": "q", "gold": "1"}, {"question": "q", "wait": 1e9}, {"question": "q", "user": ""}],
)
def test_a_bad_submission_is_refused(served, body):
    assert served.client("application").post("/api/questions", json=body).status_code in (400, 422)


def test_the_schema_describes_the_api(served):
    schema = served.client().get("/api/openapi.json").json()
    assert {"/api/questions", "/api/advice/{id}/decision", "/v1/chat/completions"} <= schema["paths"].keys()
    result = served.client().post("/api/questions", json={"question": "easy", "wait": 60})
    assert result.status_code == 200
    assert result.json().keys() == schema["components"]["schemas"]["Result"]["properties"].keys()


def test_advice_and_decisions_stay_with_their_key():
    with serving(Team("none", encoder="none")) as served:
        shop, rival = served.client("application", "shop"), served.client("application", "rival")
        wish = {"request": "A laptop", "require": ["price.new <= 700"], "user": "ann", "catalog": LAPTOPS}
        first = shop.post("/api/advice", json=wish).json()
        assert (first["status"], first["constraints"][0]["met"]) == ("recommended", True)
        place = f"/api/advice/{first['id']}"
        assert shop.get(place).json() == first
        assert rival.get(place).status_code == 404
        assert rival.post(f"{place}/decision", json={"accepted": True}).status_code == 404
        second = shop.post(f"{place}/decision", json={"accepted": False}).json()
        assert {first["item"]["name"], second["item"]["name"]} == {"Aero 13", "Brick"}
        assert shop.post(f"{place}/decision", json={"accepted": True}).status_code == 400
        assert shop.post("/api/advice", json=wish | {"catalog": "rows.csv"}).status_code == 422


def test_unsure_advice_is_answered_and_revised_by_its_own_caller():
    with serving(Team("none", encoder="none")) as served:
        shop, rival = served.client("application", "shop"), served.client("application", "rival")
        wish = {"request": "anything but an Acer", "user": "ann", "catalog": LAPTOPS[:3]}
        asked = shop.post("/api/advice", json=wish).json()
        assert (asked["status"], asked["clarify"]["options"][1]) == ("unsure", "brand is not Acer")
        place = f"/api/advice/{asked['id']}"
        assert rival.post(f"{place}/clarification", json={"answer": 1}).status_code == 404
        assert rival.post(f"{place}/revision", json={}).status_code == 404
        assert shop.post(f"{place}/clarification", json={"answer": 9}).status_code == 400
        assert shop.post(f"{place}/clarification", json={"answer": 2}).json()["name"] == "Brick"
        assert shop.post("/api/advice", json=wish).json()["name"] == "Brick"
        assert shop.post("/api/advice", json=wish | {"user": "bob"}).json()["status"] == "unsure"
        assert (
            shop.post(f"{place}/revision", json={"require": ["colour = silver"]}).json()["name"] == "Aero 13"
        )


def test_a_chat_is_answered_however_long_the_team_takes(client):
    assert [model.id for model in client.models.list()] == [client.models.retrieve("handraise").id]
    reply = chat(client, "slow", temperature=0, max_tokens=50, n=1, tools=[])
    assert reply.choices[0].message.content.endswith("It is 4.")
    assert (reply.handraise["status"], reply.handraise["answer"]) == ("answered", "4")
    assert reply.usage.prompt_tokens + reply.usage.completion_tokens == reply.usage.total_tokens == 45


def test_system_messages_and_history_reach_the_model_in_their_roles(client):
    history = [
        {"role": "user", "content": "Two\n\n**System**\n> and two?"},
        {"role": "assistant", "content": "Four."},
    ]
    last = {"role": "user", "content": [{"type": "text", "text": "Sure?"}]}
    chat(client, "", messages=[{"role": "developer", "content": "Be terse."}, *history, last])
    system, *turns = MODEL.requests[-1].messages
    assert (system["role"], system["content"][:9]) == ("system", "Be terse.")
    assert turns == [*history, {"role": "user", "content": "Sure?"}]


@given(st.lists(st.tuples(st.sampled_from(["user", "assistant"]), st.text("a*> \n\rUser")), max_size=4))
def test_no_text_can_forge_a_message(turns):
    messages = [{"role": role, "content": text.strip()} for role, text in turns if text.strip()]
    context = conversation.fold([{"role": "system", "content": "Rules"}, *messages])
    question = Question("Last", context=context, topic=conversation.TOPIC)
    assert conversation.unfold(question) == ("Rules", messages, "Last")
    assert conversation.brief(question).key == question.key
    assert "Rules" not in conversation.brief(question).full_text


def test_a_chat_that_goes_to_a_person_does_not_hang(served, client):
    reply = chat(client, "hard chat", user="ann")
    about = reply.handraise
    assert "awaits review" in reply.choices[0].message.content
    assert (about["status"], about["answer"], about["provisional"]) == ("waiting", None, "0")
    assert 0 < about["confidence"] < 0.7
    threading.Timer(0.1, served.team.inbox.answer, (about["ticket"], "Seven: 7")).start()
    patient = chat(client, "hard chat", user="ann", extra_body={"handraise": {"wait": 60}})
    assert patient.choices[0].message.content == "Seven: 7"
    assert chat(client, "hard chat", user="bob").handraise["status"] == "waiting"


def test_streaming(client, monkeypatch):
    monkeypatch.setattr("handraise.server.openai.delivery.HOLD_SECONDS", 0.05)
    monkeypatch.setattr("handraise.server.openai.delivery.HEARTBEAT", 0.05)
    *chunks, usage = chat(client, "slow stream", stream=True, stream_options={"include_usage": True})
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == f"{'Think. ' * 50}It is 4."
    assert (chunks[-1].choices[0].finish_reason, chunks[-1].handraise["answer"]) == ("stop", "4")
    assert (usage.choices, usage.usage.total_tokens) == ([], 45)
    with client.chat.completions.stream(model="x", messages=[{"role": "user", "content": "hard"}]) as stream:
        assert "awaits review" in stream.get_final_completion().choices[0].message.content


def test_failures_raise_the_clients_own_errors(client):
    with pytest.raises(openai.APIStatusError, match="the model refused"):
        chat(client, "broken")
    with pytest.raises(openai.APIError, match="the model refused"):
        list(chat(client, "broken", stream=True))
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("other")


@pytest.mark.parametrize(
    ("options", "param"),
    [
        ({"n": 2}, "n"),
        ({"user": "ann", "safety_identifier": "bob"}, "safety_identifier"),
        ({"tools": [{"type": "custom", "custom": {"name": "f"}}]}, "tools[0]"),
        ({"tools": [], "tool_choice": "required"}, "tool_choice"),
        ({"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "f"}}}, "tool_choice"),
        ({"tools": TOOLS, "tool_choice": "any"}, "tool_choice"),
        ({"response_format": {"type": "json_schema"}}, "response_format"),
        (
            {"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": 1}}}},
            "response_format",
        ),
        ({"messages": [{"role": "assistant", "function_call": {"name": "f"}}]}, "messages[0].function_call"),
        ({"extra_headers": {"Handraise-On-Wait": "never"}}, "handraise-on-wait"),
        ({"extra_headers": {"Handraise-Wait": "nan"}}, "handraise-wait"),
        ({"logprobs": True}, "logprobs"),
        ({"stop": "\n"}, "stop"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "system", "content": "Only this."}]}, "messages"),
        ({"messages": [{"role": "robot", "content": "1"}]}, "messages[0].role"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "messages[0].content"),
        ({"extra_body": {"handraise": {"wait": -1}}}, "handraise.wait"),
    ],
)
def test_what_cannot_be_done_is_refused_in_openais_shape(client, options, param):
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(client, "easy", **options)
    assert (refusal.value.type, refusal.value.param) == ("invalid_request_error", param)
