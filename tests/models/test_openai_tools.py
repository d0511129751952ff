"""Schemas, tools and a caller's own messages and options, on their way to a server and back."""

import asyncio
import copy

import pytest
from fake_openai import FakeOpenAI, calling, completion, error, tool_call
from openai.lib._pydantic import to_strict_json_schema
from pydantic import BaseModel

from handraise.errors import QuestionError, UnavailableError
from handraise.models import openai as backend
from handraise.models.base import Request
from handraise.models.budget import most_prompt_tokens
from handraise.models.openai import OpenAIModel
from handraise.models.openai_cuts import padded
from handraise.models.openai_schemas import is_strict
from handraise.questions.types import Question

OPEN = {"type": "object", "properties": {"temperature": {"type": "number"}}}
CLOSED = OPEN | {"required": ["temperature"], "additionalProperties": False}
TOOLS = {
    "tools": [{"type": "function", "function": {"name": "refund", "parameters": OPEN, "x-own": 1}}],
    "tool_choice": "auto",
    "parallel_tool_calls": False,
}
HISTORY = (
    {"role": "developer", "content": [{"type": "text", "text": "Be brief.", "cache_control": {}}]},
    {"role": "user", "name": "ann", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]},
    {"role": "assistant", "content": None, "tool_calls": [tool_call("refund") | {"extra_content": {"a": 1}}]},
    {"role": "tool", "tool_call_id": "call_1", "content": "insufficient balance"},
    {"role": "assistant", "tool_calls": [tool_call("refund")]},
)


def request(*messages, **settings):
    plain = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}
    return Request(messages or plain, Question("Hi"), **settings)


def outcomes(script, *requests):
    """The reply or the error of each request in turn, and the server's calls."""

    async def ask(model):
        found = [(await asyncio.gather(model.reply(each), return_exceptions=True))[0] for each in requests]
        await model.aclose()
        return found

    with FakeOpenAI(script) as server:
        return asyncio.run(ask(OpenAIModel("fake", server.url))), server.calls


def formats(calls):
    strict = (call.body.get("response_format", {}).get("json_schema", {}).get("strict") for call in calls)
    return ["strict" if each else call.response_format for call, each in zip(calls, strict, strict=True)]


class Place(BaseModel):
    city: str | None


class Trip(BaseModel):
    stops: list[Place]


@pytest.mark.parametrize(
    ("schema", "strict"),
    [
        (CLOSED, True),
        (to_strict_json_schema(Trip), True),
        (Trip.model_json_schema() | {"additionalProperties": False}, False),
        (OPEN, False),
        (CLOSED | {"required": []}, False),
        (CLOSED | {"required": True}, False),
        (CLOSED | {"properties": {"temperature": OPEN}}, False),
        (CLOSED | {"properties": {"temperature": True}}, False),
        (CLOSED | {"properties": {"temperature": {"oneOf": [CLOSED]}}}, False),
        ({"type": "array", "items": CLOSED}, False),
    ],
)
def test_strict_is_only_for_schemas_that_meet_its_rules(schema, strict):
    assert is_strict(schema) == strict


def test_a_schema_is_sent_as_it_is():
    _, calls = outcomes("{}", request(schema=CLOSED), request(schema=OPEN), request())
    assert formats(calls) == ["strict", "json_schema", None]
    assert [call.schema for call in calls] == [CLOSED, OPEN, None]


def test_any_object_is_json_mode_and_says_so_unless_the_messages_are_the_callers():
    schema, told = {"type": "object"}, {"role": "user", "content": "Give me json"}
    _, calls = outcomes(
        "{}", request(schema=schema), request(told, schema=schema), request(schema=schema, verbatim=True)
    )
    assert formats(calls) == ["json_object"] * 3
    assert [call.prompt for call in calls] == [
        "Be brief.\nHi\n\nReply in JSON.",
        "Give me json",
        "Be brief.\nHi",
    ]


@pytest.mark.parametrize("words", ["This response_format type is unavailable now", "Bad request"])
def test_a_refused_format_gives_way_to_a_looser_one_once(words):
    array = {"type": "array"}
    asked = request(schema=CLOSED), request(schema=CLOSED), request(schema=array)
    replies, calls = outcomes(lambda call: error(400, words) if call.response_format else "{}", *asked)
    assert [reply.text for reply in replies] == ["{}"] * 3
    assert formats(calls) == ["strict", "json_schema", "json_object", None, None, "json_schema", None]


def test_a_refusal_of_one_schema_says_nothing_of_others():
    refusal = error(400, "Invalid schema for response_format 'answer': Missing 'temperature'.")
    asked = request(schema=OPEN), request(schema=CLOSED), request(schema=OPEN)
    _, calls = outcomes(lambda call: refusal if call.schema == OPEN else "{}", *asked)
    assert formats(calls) == ["json_schema", "json_object", "strict", "json_object"]
    assert all("temperature" in call.body for call in calls)


def test_a_passing_server_error_does_not_loosen_the_format(monkeypatch):
    monkeypatch.setattr(backend, "FIRST_BACKOFF", 0.001)
    assert formats(outcomes([error(500), "{}"], request(schema=CLOSED))[1]) == ["strict", "strict"]


def test_messages_and_tools_go_and_calls_come_back_unchanged():
    made = tool_call("refund", '{"amount": 5') | {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    asked = request(*copy.deepcopy(HISTORY), tools=TOOLS, verbatim=True)
    [reply], [call] = outcomes(calling(made, text="\n One moment. \n"), asked)
    assert call.body["messages"] == list(HISTORY)
    assert call.tools == ["refund"]
    assert call.body.items() >= TOOLS.items()
    assert (reply.text, reply.tool_calls) == ("\n One moment. \n", (made,))


@pytest.mark.parametrize("finish_reason", ["tool_calls", "length"])
def test_a_call_without_text_is_no_sign_of_reasoning(finish_reason):
    script = calling(tool_call("refund"), finish_reason=finish_reason)
    replies, calls = outcomes(script, request(tools=TOOLS), request(tools=TOOLS))
    assert [len(reply.tool_calls) for reply in replies] == [1, 1]
    assert [call.body["max_tokens"] for call in calls] == [512, 512]


def test_a_models_refusal_is_an_empty_reply():
    [reply], _ = outcomes(
        completion("Sorry", refusal="I can't.", tool_calls=[tool_call("refund")]), request()
    )
    assert (reply.text, reply.tool_calls) == ("", ())


@pytest.mark.parametrize(
    "words",
    [
        "Invalid schema for function 'refund': Missing 'temperature'.",
        "Invalid 'messages[2].tool_calls[0].id': string too long.",
        "This message with role 'system' contains an image URL.",
        "Bad input: {'content': 'insufficient balance'}",
    ],
)
def test_a_refusal_of_the_callers_request_fails_it_alone(words):
    def script(call):
        return error(400, words) if call.body["messages"][0]["role"] == "developer" else "OK"

    (failure, _), calls = outcomes(script, request(*HISTORY, tools=TOOLS, verbatim=True), request())
    assert type(failure) is QuestionError
    assert words in str(failure)
    assert calls[-1].body == outcomes("OK", request())[1][0].body


def test_no_credit_still_stops_the_run():
    [failure], _ = outcomes(error(429, code="insufficient_quota"), request(tools=TOOLS))
    assert isinstance(failure, UnavailableError)


def test_what_is_refused_only_with_tools_is_still_sent_without_them():
    def script(call):
        return (
            error(400, "logprobs is not supported with tools")
            if call.tools and "logprobs" in call.body
            else "OK"
        )

    _, calls = outcomes(script, request(tools=TOOLS), request(), request(tools=TOOLS))
    assert ["logprobs" in call.body for call in calls] == [True, False, True, False]


def test_a_model_that_takes_tools_only_without_reasoning_still_reasons_without_tools():
    def script(call):
        is_refused = call.tools and call.body.get("reasoning_effort") != "none"
        return error(400, "Function tools with reasoning_effort are not supported") if is_refused else "OK"

    _, calls = outcomes(script, request(tools=TOOLS), request(), request(tools=TOOLS))
    assert [call.body.get("reasoning_effort") for call in calls] == [None, "none", None, "none"]


def test_a_server_without_a_system_role_gets_the_callers_words_from_the_user():
    def script(call):
        return "OK" if call.body["messages"][0]["role"] == "user" else error(400, "System role not supported")

    _, calls = outcomes(script, request(), request(*HISTORY, verbatim=True))
    first, *rest = calls[-1].body["messages"]
    assert first["content"] == [{"type": "text", "text": "Be brief.\n\n"}, *HISTORY[1]["content"]]
    assert rest == list(HISTORY[2:])


def test_options_win_over_ours():
    options = {
        "stop": ["."],
        "temperature": 0,
        "max_completion_tokens": 9,
        "response_format": {"type": "text"},
    }
    _, [call] = outcomes("OK", request(schema=CLOSED, options=options | {"max_tokens": None}))
    assert call.body.items() >= options.items()
    assert "max_tokens" not in call.body


def test_the_budget_counts_tools_and_calls():
    bare = request(*({"role": each["role"], "content": each.get("content")} for each in HISTORY))
    counts = list(map(most_prompt_tokens, (bare, request(*HISTORY), request(*HISTORY, tools=TOOLS))))
    assert counts == sorted(set(counts))


def test_padding_leaves_the_callers_messages_alone():
    asked = request(*copy.deepcopy(HISTORY), options={"max_tokens": 900, "top_p": 1})
    longer = padded(asked)
    assert [part["type"] for part in longer.messages[1]["content"]] == ["image_url", "text"]
    assert (asked.messages, longer.options) == (HISTORY, {"top_p": 1})
