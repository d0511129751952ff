"""Keys, retries, and whether a fault fails one question or stops the run."""

import asyncio
import json
import random
import time
import traceback
from email.utils import formatdate

import pytest
from fake_openai import GARBAGE, HANG_UP, SILENCE, FakeOpenAI, Response, completion, error
from hypothesis import given
from hypothesis import strategies as st

from handraise.errors import InputError, QuestionError, UnavailableError
from handraise.models import openai as backend
from handraise.models.base import Request
from handraise.models.openai import OpenAIModel
from handraise.models.openai_endpoint import Endpoint
from handraise.models.openai_faults import MAX_RETRY_AFTER, retry_after, wait_in
from handraise.questions.types import Question


@pytest.fixture(autouse=True)
def quick_backoff(monkeypatch):
    monkeypatch.setattr(backend, "FIRST_BACKOFF", 0.001)


def ask(model, *texts):
    async def gather():
        requests = [Request(({"role": "user", "content": text},), Question(text)) for text in texts or ["Hi"]]
        try:
            return [reply.text for reply in await asyncio.gather(*map(model.reply, requests))]
        finally:
            await model.aclose()

    return asyncio.run(gather())


def routed(status, raw, inside=False):
    """OpenRouter's error, with its provider's as `raw`."""
    said = {"code": status, "message": "Provider returned error", "metadata": {"raw": raw}}
    return Response({"error": said}, 200 if inside else status)


def gemini_quota(name):
    details = [{"violations": [{"quotaId": name}]}, {"retryDelay": "14s"}]
    said = {"code": 429, "message": "You exceeded your current quota.", "details": details}
    return Response(json.dumps([{"error": said}]).encode(), 429)


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://api.openai.com/v1", "OPENAI_API_KEY"),
        ("http://api.openai.com/v1", "HANDRAISE_KEY_API_OPENAI_COM_80"),
        ("https://api.openai.com.example.com/v1", "HANDRAISE_KEY_API_OPENAI_COM_EXAMPLE_COM"),
        ("https://api.deepseek.com", "HANDRAISE_KEY_API_DEEPSEEK_COM"),
        ("https://api-deepseek.com", "HANDRAISE_KEY_API__DEEPSEEK_COM"),
        ("http://localhost:8000/v1", "HANDRAISE_KEY_LOCALHOST_8000"),
    ],
)
def test_each_server_has_its_own_key_variable(url, variable):
    assert Endpoint(url, None).key_source == variable


@pytest.mark.parametrize(
    "url", ["http://me:secret@localhost/v1", "http://localhost/v1?key=secret", "secret:80", "http://a:secret"]
)
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(InputError) as caught:
        OpenAIModel("fake", url)
    assert "secret" not in str(caught.value)


def test_names():
    assert OpenAIModel("gpt").name == "openai:gpt"
    assert OpenAIModel("a", "http://localhost:1/v1/", api_key="k").name == "openai:a@http://localhost:1/v1"


@pytest.mark.parametrize("own_key", [None, "own"])
def test_nothing_meant_for_openai_reaches_another_server(monkeypatch, own_key):
    with FakeOpenAI() as server, FakeOpenAI() as other:
        for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"OPENAI_{name}", "secret")
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: secret\nX-Team: secret\nAccept: secret")
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        if own_key:
            monkeypatch.setenv(server.key_variable, own_key + "\n")
        assert ask(OpenAIModel("fake", server.url)) == ["OK"]
    [call] = server.calls
    assert "secret" not in repr(call)
    assert call.headers.get("authorization") == (own_key and "Bearer own")
    assert (call.path, other.calls) == ("/v1/chat/completions", [])


def test_the_default_server_needs_a_key_and_no_rival_address(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with pytest.raises(UnavailableError, match="set OPENAI_API_KEY"):
        Endpoint(None, None).connect()
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    with pytest.raises(UnavailableError, match="openai:NAME@URL"):
        Endpoint(None, "key").connect()


def test_openai_gets_its_own_key_and_organisation(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.setenv("OPENAI_ORG_ID", "ours")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    headers = Endpoint(None, None).headers()
    assert (headers["OpenAI-Organization"], headers["Authorization"]) == ("ours", "Bearer key")


def test_the_environments_proxy_is_used_unless_the_host_is_exempt(monkeypatch):
    with FakeOpenAI("direct") as server, FakeOpenAI("proxied") as proxy:
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{proxy.port}")
        for exempt, reply in (("elsewhere", "proxied"), ("127.0.0.1", "direct")):
            monkeypatch.setenv("no_proxy", exempt)
            assert ask(OpenAIModel("fake", server.url)) == [reply]


def test_an_endless_reply_is_given_up(monkeypatch):
    monkeypatch.setattr("handraise.models.openai_endpoint.MAX_REPLY_BYTES", 2**20)
    with FakeOpenAI(["x" * 2**21, "OK"]) as server:
        assert ask(OpenAIModel("fake", server.url)) == ["OK"]


def test_a_redirect_is_not_followed():
    with FakeOpenAI() as other, FakeOpenAI(Response(b"", 307, {"Location": other.url})) as server:
        model = OpenAIModel("fake", server.url)
        with pytest.raises(UnavailableError, match="HTTP 307"):
            ask(model)
    assert not other.calls


@pytest.mark.parametrize(
    ("response", "message", "most_calls"),
    [
        (error(401, "Incorrect key: sk-secret"), "set its key in HANDRAISE_KEY_127_0_0_1_", 1),
        (error(400, "The key sk-secret\nis not valid"), r"The key \[key\] is not valid", 2),
        (error(403, "The key sk-sec***ret is blocked"), r"The key \[key\] is blocked", 4),
        (error(404, "The model `fake` does not exist"), "does not exist", 2),
        (error(400, "Model Not Exist"), "check the model's name", 2),
        (error(429, "You exceeded your current quota", code="insufficient_quota"), "used up", 1),
        (error(429, "You have no credits remaining.", code="credit_balance_exhausted"), "used up", 1),
        (error(429, code="project_spend_limit_exceeded"), "used up", 1),
        (gemini_quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier"), "used up", 1),
        (error(402, "Pay up"), "used up", 1),
        (error(200, "Pay up, sk-secret", code=402), r"used up \(HTTP 402 Pay up, \[key\]", 1),
        (routed(404, '{"error": {"message": "No such model"}}'), r"returned error \(No such model\)", 2),
        (error(400, code="content_filter"), "content_filter", 3),
        (error(503, "Down for repairs"), "Down for repairs", 9),
        (SILENCE, "no reply within", 3),
    ],
)
def test_what_every_question_would_meet_stops_the_run(monkeypatch, response, message, most_calls):
    with FakeOpenAI(response) as server:
        monkeypatch.setenv(server.key_variable, "sk-secret")
        with pytest.raises(UnavailableError, match=message) as caught:
            ask(OpenAIModel("fake", server.url, timeout=0.1 if response is SILENCE else 60))
    assert len(server.calls) <= most_calls
    assert "\n" not in str(caught.value)
    assert "sk-sec" not in "".join(traceback.format_exception(caught.value))


def test_a_server_that_is_dead_or_dies_stops_the_run():
    with FakeOpenAI() as server:
        model = OpenAIModel("fake", server.url)
        assert ask(model) == ["OK"]
        server.script, model.timeout = SILENCE, 0.05
        with pytest.raises(UnavailableError, match="no reply within"):
            ask(model)
    model.timeout = 60
    for each in (model, OpenAIModel("fake", server.url)):
        with pytest.raises(UnavailableError, match="cannot connect"):
            ask(each)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (error(400, "'max_tokens' is too large: the maximum context length is 8192"), "too long"),
        (error(413, "Payload too large"), "too long"),
        (error(403, "This region is closed"), "region is closed"),
        (error(429, "Request too large for m on tokens per min (TPM): Limit 30000"), "too long"),
        (routed(400, '{"error": {"message": "prompt is too long: 9 > 8"}}', inside=True), "too long .*9 > 8"),
        (routed(400, {"error": {"message": "No such image"}}), "No such image"),
        (error(200, "The upstream fell over"), "the reply is an error: The upstream fell over"),
        (Response({"choices": [{"message": {"content": "ha"}, "error": {"message": "Cut"}}]}), "error: Cut"),
        (Response({"choices": [{"text": "4", "finish_reason": "stop"}]}), "not a chat completion"),
        (error(500), "HTTP 500"),
        (GARBAGE, "not a chat completion"),
        (HANG_UP, "connection broke"),
        (SILENCE, "no reply within"),
    ],
)
def test_a_bad_question_fails_alone_and_teaches_nothing(response, message):
    with FakeOpenAI(lambda call: response if call.prompt == "bad" else "OK") as server:
        model = OpenAIModel("fake", server.url)
        assert ask(model) == ["OK"]
        model.timeout = 0.4 if response is SILENCE else 60
        with pytest.raises(QuestionError, match=message):
            ask(model, "bad")
        assert ask(model) == ["OK"]
    assert server.calls[-1].body == server.calls[0].body


def test_a_server_that_breaks_every_call_stops_the_run_in_the_end():
    with FakeOpenAI(error(500)) as server:
        model = OpenAIModel("fake", server.url)
        for _ in range(7):
            with pytest.raises(QuestionError):
                ask(model)
        with pytest.raises(UnavailableError, match="HTTP 500"):
            ask(model)


def test_every_answer_arrives_though_a_third_of_the_calls_fail():
    faults = [error(429), error(500), GARBAGE, HANG_UP, SILENCE, Response({"choices": []})]
    faults += [Response({"error": "late"}), completion("half an ans", finish_reason="error")]
    texts = [f"question {number}" for number in range(90)]
    dice = {text: random.Random(text) for text in texts}

    def flaky(call):
        die = dice[call.prompt]
        return die.choice(faults) if die.random() < 1 / 3 else call.prompt

    with FakeOpenAI(flaky) as server:
        assert ask(OpenAIModel("fake", server.url, timeout=1.5), *texts) == texts
    assert len(server.calls) > 110


@pytest.mark.parametrize(
    ("response", "seconds"),
    [
        (error(429, headers={"Retry-After": "17"}), 17),
        (error(402, "Too much is in flight", headers={"Retry-After": "3"}), 3),
        (error(429, "Limit 6000, Used 5034, Requested 1443. Please try again in 4.77s. Need more?"), 4.77),
        (error(429, "Please try again in 820ms. Visit https://a.example"), 0.82),
        (error(429, "Please try again in 0m26.4s."), 26.4),
        (error(429, "Please try again in 2h1m3s."), MAX_RETRY_AFTER),
        (error(429, "Exceeded the rate limit of your S0 tier. Please retry after 6 seconds."), 6),
        (gemini_quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier"), 14),
        (routed(429, '{"error": {"details": [{"retryDelay": "9s"}]}}', inside=True), 9),
    ],
)
def test_a_wait_that_the_server_names_is_kept(monkeypatch, response, seconds):
    waits, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: (waits.append(seconds), sleep(0))[1])
    with FakeOpenAI([response, "OK"]) as server:
        assert ask(OpenAIModel("fake", server.url)) == ["OK"]
    assert max(waits) == pytest.approx(seconds)


def test_retry_after_reads_dates_and_is_capped(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_700_000_000)
    assert retry_after(formatdate(1_700_000_030, usegmt=True)) == 30
    assert [retry_after(text) for text in ("1.5", "86400", "-1", "nan", "soon")] == [1.5, 60, 0, 0, 0]


@given(st.text("0123456789 :-.,eJanGMT"))
def test_any_retry_after_gives_a_sane_wait(header):
    assert 0 <= retry_after(header) <= MAX_RETRY_AFTER
    assert 0 <= wait_in(f"Try again in {header}") <= MAX_RETRY_AFTER


def test_a_call_that_waits_its_turn_is_not_given_up():
    turns = [f"question {number}" for number in range(14)]

    def one_at_a_time(call):
        return turns.pop(0) if call.prompt == turns[0] else error(429, "Please try again in 20ms.")

    with FakeOpenAI(one_at_a_time) as server:
        wanted = turns[::-1]
        assert ask(OpenAIModel("fake", server.url), *wanted) == wanted
