"""The OpenAI back end against a real llama.cpp server and a real model."""

import asyncio
import json
import math

import pytest
from fake_openai import tool_call
from llama_server import find_program, llama_server

from handraise.errors import QuestionError, UnavailableError
from handraise.models.base import Request
from handraise.models.openai import OpenAIModel
from handraise.questions.types import Question

KEY = "llama-test-key"
CAPITAL = "What is the capital of France?"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    if not find_program():
        pytest.skip("needs llama.cpp's llama-server, on PATH or in LLAMA_SERVER")
    with llama_server(tmp_path_factory.mktemp("llama"), key=KEY) as url:
        yield url


def request(text, **options):
    return Request(({"role": "user", "content": text},), Question(text), **options)


def replies(url, *requests, key=KEY):
    async def ask(model):
        try:
            return await asyncio.gather(*map(model.reply, requests))
        finally:
            await model.aclose()

    return asyncio.run(ask(OpenAIModel("smollm2", url, api_key=key)))


def test_a_sensible_answer_with_logprobs(url):
    [reply] = replies(url, request(CAPITAL, temperature=0, max_tokens=40))
    assert "Paris" in reply.text
    assert not reply.cut_off
    assert reply.prompt_tokens > 10
    assert reply.completion_tokens - len(reply.logprobs) in (0, 1)  # the end token may be left out
    assert -1.5 < sum(reply.logprobs) / len(reply.logprobs) < 0


def test_scores_are_the_models_own_probabilities_at_any_temperature(url):
    options = {"allowed": ("The", "Paris", "Berlin"), "score": True, "max_tokens": 1}
    cold, warm = replies(url, *(request(CAPITAL, temperature=heat, **options) for heat in (0, 0.7)))
    scores = cold.probabilities
    assert sum(scores.values()) == pytest.approx(1)
    assert scores["Paris"] > scores["Berlin"]
    assert math.exp(cold.logprobs[0]) <= max(scores.values()) < 1
    assert warm.probabilities == pytest.approx(scores, abs=0.02)


def test_a_reply_is_one_of_the_allowed_ones_from_the_first_request(url):
    allowed = ('Café "Größe"', "a\\b | c")
    [reply] = replies(url, request(CAPITAL, allowed=allowed, max_tokens=16))
    assert reply.text in allowed


def test_samples_are_independent_and_can_be_cut_off(url):
    samples = replies(url, *(request("Write a long story.", seed=seed, max_tokens=16) for seed in range(4)))
    assert len({sample.text for sample in samples}) == 4
    assert {(sample.cut_off, sample.completion_tokens) for sample in samples} == {(True, 16)}


def test_a_wrong_key_stops_the_run(url):
    with pytest.raises(UnavailableError, match="key is missing or wrong"):
        replies(url, request(CAPITAL), key="another")


def test_a_wrong_path_stops_the_run(url):
    with pytest.raises(UnavailableError, match="HTTP 404"):
        replies(url + "/wrong", request(CAPITAL))


def test_too_long_a_prompt_fails_its_question(url):
    with pytest.raises(QuestionError, match="too long"):
        replies(url, request("Count the words. " * 400))


CITY = {
    "type": "object",
    "properties": {"city": {"enum": ["Paris", "Oslo"]}},
    "required": ["city"],
    "additionalProperties": False,
}


def test_a_reply_keeps_to_its_schema(url):
    schemas = CITY, {"type": "array", "items": CITY, "minItems": 1, "maxItems": 1}
    one, listed = replies(
        url, *(request(CAPITAL, schema=each, temperature=0, max_tokens=40) for each in schemas)
    )
    assert [json.loads(one.text)] == json.loads(listed.text) == [{"city": "Paris"}]
    assert one.logprobs


def test_a_schema_that_the_server_cannot_compile_still_gets_a_reply(url):
    [reply] = replies(url, request(CAPITAL, schema={"$ref": "#/nowhere"}, temperature=0, max_tokens=12))
    assert "Paris" in reply.text


def test_tools_and_their_history_are_taken(url):
    tools = {
        "tools": [{"type": "function", "function": {"name": "weather", "parameters": CITY}}],
        "tool_choice": "required",
    }
    call = tool_call("weather", city="Oslo")
    messages = (
        {"role": "user", "content": [{"type": "text", "text": "What is the weather in Oslo?"}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "Rain"},
        {"role": "user", "content": "And in Paris?"},
    )
    asked = Request(messages, Question("And in Paris?"), 1, tools=tools, verbatim=True)
    whole, last = replies(url, asked, request("And in Paris?", max_tokens=1))
    assert whole.prompt_tokens > last.prompt_tokens + 15  # SmolLM2's template shows it no tools to call


def test_a_refused_tool_fails_its_question(url):
    with pytest.raises(QuestionError, match="tool_choice"):
        replies(url, request(CAPITAL, tools={"tools": [], "tool_choice": "sometimes"}))
