"""Requests, replies and the quirks of servers."""

import asyncio
import math
import subprocess
import sys

import pytest
from fake_openai import FakeOpenAI, completion, error
from hypothesis import given
from hypothesis import strategies as st

from handraise.errors import QuestionError
from handraise.models.base import Request
from handraise.models.openai import OpenAIModel
from handraise.models.openai_replies import Completion
from handraise.models.thinking import REASONING_ROOM
from handraise.questions.types import Question


def request(text="What is 2+2?", **options):
    messages = ({"role": "system", "content": "Be brief."}, {"role": "user", "content": text})
    return Request(messages, Question(text), **options)


def replies(script, *requests):
    """The replies to requests made one after another, and the bodies that the server got."""

    async def ask(model):
        try:
            return [await model.reply(each) for each in requests or [request()]]
        finally:
            await model.aclose()

    with FakeOpenAI(script) as server:
        return asyncio.run(ask(OpenAIModel("fake", server.url))), [call.body for call in server.calls]


def test_a_reply_has_text_tokens_and_logprobs():
    [reply], [body] = replies(completion("It is 4", tokens=[("It is", -0.5), (" 4", -0.1)]), request(seed=7))
    assert (reply.text, reply.prompt_tokens, reply.completion_tokens) == ("It is 4", 5, 3)
    assert (reply.logprobs, reply.cut_off, reply.probabilities) == ((-0.5, -0.1), False, None)
    assert (body["model"], body["max_tokens"], body["temperature"], body["seed"]) == ("fake", 512, 0.7, 7)
    assert "n" not in body


def test_concurrency_is_bounded_and_connections_are_reused_in_each_loop():
    async def burst(model):
        answers = await asyncio.gather(*(model.reply(request(seed=seed)) for seed in range(24)))
        await model.aclose()
        return {answer.text for answer in answers}

    with FakeOpenAI(lambda call: str(call.body["seed"]), latency=0.1) as server:
        model = OpenAIModel("fake", server.url, concurrency=6)
        assert len(asyncio.run(burst(model))) == len(asyncio.run(burst(model))) == 24
    assert 1 < server.most_at_once <= 6
    assert server.connections <= 12


def test_closing_spares_calls_in_progress():
    async def overlap(model):
        slow = asyncio.create_task(model.reply(request("slow")))
        await model.reply(request())
        await model.aclose()
        return await slow

    with FakeOpenAI("4", latency=lambda call: 0.3 * ("slow" in call.prompt)) as server:
        assert asyncio.run(overlap(OpenAIModel("fake", server.url))).text == "4"
    assert len(server.calls) == 2


def test_the_client_is_imported_only_for_a_call():
    code = "import sys, handraise.models.openai as m; m.OpenAIModel('a'); sys.exit('aiohttp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("parameter", "refusal"),
    [
        ("logprobs", error(403, "You are not allowed to request logprobs from this model")),
        ("logprobs", error(403, "Forbidden")),
        ("logprobs", error(500, "logprobs is not supported")),
        ("top_logprobs", error(400, "Unknown field: top_logprobs")),
        ("temperature", error(400, "Unsupported value: 'temperature' does not support 0.7")),
        ("max_tokens", error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")),
        ("seed", error(422, 'Unknown name "seed"')),
    ],
)
def test_a_refused_parameter_is_learned_once(parameter, refusal):
    answers, bodies = replies(lambda call: refusal if parameter in call.body else "4", request(), request())
    assert [answer.text for answer in answers] == ["4", "4"]
    assert [parameter in body for body in bodies] == [True, False, False]


def test_a_reasoning_model_that_refuses_nearly_everything_still_gives_a_label():
    def strict(call):
        for name in ("max_tokens", "temperature", "logprobs"):
            if name in call.body:
                return error(400, f"Unsupported parameter: '{name}'")
        if call.body["messages"][0]["role"] == "system":
            return error(400, "Unsupported value: 'messages[0].role' does not support 'system'")
        return (
            "refund" if call.body["max_completion_tokens"] > 1000 else completion("", finish_reason="length")
        )

    answers, bodies = replies(strict, request(max_tokens=4), request(max_tokens=4))
    assert [answer.text for answer in answers] == ["refund", "refund"]
    assert len(bodies) == 6
    assert bodies[-1]["messages"] == [{"role": "user", "content": "Be brief.\n\nWhat is 2+2?"}]


@pytest.mark.parametrize(
    "starved",
    [
        completion("<think>It may be 3", finish_reason="length"),
        completion(None, finish_reason="length", reasoning_content="It may be 3"),
        completion("", finish_reason="length"),
    ],
)
def test_reasoning_gets_room_once_it_is_seen(starved):
    answers, bodies = replies([starved, "4"], request(max_tokens=8), request(max_tokens=8))
    assert [answer.text for answer in answers] == ["4", "4"]
    assert [body["max_tokens"] for body in bodies] == [8, 8 + REASONING_ROOM, 8 + REASONING_ROOM]
    assert answers[0].prompt_tokens == 2 * answers[1].prompt_tokens

    [never], bodies = replies(starved)
    assert (never.text, never.cut_off, len(bodies)) == ("", True, 2)


def test_room_shrinks_to_fit_a_small_context():
    def small(call):
        too_much = call.body["max_tokens"] > 4096
        return error(400, "The maximum context length is 4096") if too_much else "<think>Hm.</think>4"

    answers, _ = replies(small, request(), request())
    assert [answer.text for answer in answers] == ["4", "4"]


@pytest.mark.parametrize("status", [413, 429])
@pytest.mark.parametrize(
    ("own_limit", "prompt", "granted"), [(48, 1, 4144), (48, 3000, 1072), (4096, 3000, 1024)]
)
def test_a_request_shrinks_to_a_minutes_allowance_and_later_ones_start_there(
    status, own_limit, prompt, granted
):
    def metered(call):
        if (wanted := prompt + call.body["max_tokens"]) > 6000:
            words = f"Request too large on tokens per minute (TPM): Limit 6000, Requested {wanted}"
            return error(status, words, code="rate_limit_exceeded")
        return completion("4", reasoning="Hm.")

    answers, bodies = replies(metered, *[request(max_tokens=own_limit)] * 4)
    assert [answer.text for answer in answers] == ["4"] * 4
    assert [body["max_tokens"] for body in bodies[-3:]] == [granted] * 3


def test_a_long_prompt_takes_no_room_from_short_ones():
    def small(call):
        too_much = len(call.prompt) + call.body["max_tokens"] > 9000
        return error(400, "The maximum context length is 9000") if too_much else "<think>Hm.</think>4"

    _, bodies = replies(small, request(), request("a " * 3000), request())
    rooms = [body["max_tokens"] - 512 for body in bodies]
    assert (rooms[1:4], rooms[-1]) == ([REASONING_ROOM, 4096, 1024], REASONING_ROOM)


def test_a_thought_that_the_template_opened_is_no_answer_when_cut_off():
    script = ["Hm.\n</think>\n\n4", completion("The answer is 3, unless", finish_reason="length")]
    answers, _ = replies(script, request(), request())
    assert [answer.text for answer in answers] == ["4", ""]


@pytest.mark.parametrize("closing", ["\n</think>\n\n", "</thought>"])
def test_a_first_reply_that_is_cut_inside_such_a_thought_is_asked_for_again(closing):
    def thinker(call):
        cut = completion("Maybe the answer is 36. Hmm, wait", finish_reason="length")
        return cut if call.body["max_tokens"] < 1000 else f"Hm.{closing}4"

    [reply], _ = replies(thinker)
    assert (reply.text, reply.cut_off) == ("4", False)
    [endless], _ = replies(completion("Maybe the answer is 36. Hmm, wait", finish_reason="length"))
    assert endless.text == ""


def test_a_model_that_does_not_think_keeps_its_cut_reply_and_its_limit():
    cut = completion("The answer is 4. To see", finish_reason="length")
    answers, bodies = replies(lambda call: cut if "2+2" in call.prompt else "OK", request(), request())
    assert [answer.text for answer in answers] == ["The answer is 4. To see"] * 2
    assert [body["max_tokens"] for body in bodies] == [512, 1024, 512]
    assert answers[0].completion_tokens == answers[1].completion_tokens


def test_logprobs_of_a_thought_are_left_out():
    tokens = [("<think>", -1.0), ("4", -2.0), ("</think>", -3.0), ("\n", -4.0), ("4", -0.25)]
    [reply], _ = replies(completion("<think>4</think>\n4", tokens=tokens))
    assert (reply.text, reply.logprobs) == ("4", (-0.25,))


@pytest.mark.parametrize(
    ("response", "text"),
    [
        (completion(None), ""),
        (completion(None, refusal="I cannot help with that."), ""),
        (completion("The answer is 3", finish_reason="content_filter"), ""),
        (completion([{"type": "thinking", "text": "3"}, {"type": "text", "text": "4"}]), "4"),
        (completion("4", tokens=[("4", None)], usage={"prompt_tokens": "many"}), "4"),
    ],
)
def test_odd_completions(response, text):
    [reply], _ = replies(response)
    assert (reply.text, reply.logprobs) == (text, ())


def test_scores_add_up_the_spellings_of_each_allowed_reply():
    top = {"DE": 0.4, " DEFER": 0.1, "Create": 0.25, "The": 0.25}
    response = completion(
        "**DEFER", tokens=[("**", 0), ("DE", -1)], top={t: math.log(p) for t, p in top.items()}
    )
    [reply], [body] = replies(response, request(allowed=("DEFER", "CREATE", "EVAL"), score=True))
    assert reply.probabilities == pytest.approx({"DEFER": 2 / 3, "CREATE": 1 / 3, "EVAL": 0})
    assert body["top_logprobs"] == 20


@pytest.mark.parametrize("response", ["The", completion("The", top={"The": -0.001, "a": -1, "B": -9})])
def test_no_scores_without_evidence(response):
    [reply], _ = replies(response, request(allowed=("A", "B"), score=True))
    assert (reply.text, reply.probabilities) == ("The", None)


def test_a_label_has_probabilities_along_the_tokens_that_it_shares_with_others():
    allowed = ("card_lost", "card_late", "refund", "return", "other")
    steps = [("card", {"card": 0.6, "re": 0.3, "other": 0.1}), ("_lost", {"_lost": 0.75, "_late": 0.25})]
    response = completion("card_lost", tokens=[(token, math.log(top[token])) for token, top in steps])
    for place, (_, top) in zip(response.body["choices"][0]["logprobs"]["content"], steps, strict=True):
        place["top_logprobs"] = [{"token": token, "logprob": math.log(p)} for token, p in top.items()]
    [reply], [body] = replies(response, request(allowed=allowed))
    assert [*reply.probabilities.values()] == pytest.approx([0.45, 0.15, 0.15, 0.15, 0.1])
    assert body["top_logprobs"] == 5


def test_prose_that_begins_like_a_choice_has_no_probabilities():
    prose = completion("A guess is B", tokens=[("A", -0.1), (" guess is B", -1)], top={"A": -0.1})
    assert replies(prose, request(allowed=("A", "B")))[0][0].probabilities is None


def test_fewer_alternatives_are_asked_for_where_twenty_are_too_many():
    def five(call):
        too_many = call.body["top_logprobs"] > 5
        return error(400, "top_logprobs must be in [0, 5]") if too_many else completion("A", top={"A": -0.1})

    [reply], _ = replies(five, request(allowed=("A", "B"), score=True))
    assert reply.probabilities == {"A": 1, "B": 0}


def counting(bytes_a_token, context=math.inf, kept=None):
    """Like Ollama, it drops the earliest turns that do not fit, and then cuts what is left."""

    def script(call):
        system, *turns = (len(m["content"].encode()) / bytes_a_token for m in call.body["messages"])
        while len(turns) > 1 and system + sum(turns) > context:
            del turns[0]
        tokens = int(system + sum(turns))
        return completion("4", usage={"prompt_tokens": tokens if tokens <= context else kept or context})

    return script


@pytest.mark.parametrize("text", ["word " * 2600, "f(x[i],y[j]);" * 1000, "请问退款何时到账" * 540], ids=len)
@pytest.mark.parametrize(("context", "kept"), [(4096, 4096), (4096, 2050), (4000, 4000), (2222, 2222)])
def test_a_prompt_that_the_server_cut_silently_fails(text, context, kept):
    with pytest.raises(QuestionError, match=f"read only {kept} tokens"):
        replies(counting(3, context, kept), request(text))


def test_a_turn_that_the_server_dropped_silently_fails():
    system, last = request().messages
    earlier = {"role": "user", "content": "请问" * 3000}, {"role": "assistant", "content": "OK"}
    with pytest.raises(QuestionError, match="read only"):
        replies(counting(3, 4096), Request((system, *earlier, last), Question("?")))


def test_a_thrifty_tokenizer_is_checked_once_and_not_taken_for_a_cut():
    answers, bodies = replies(counting(9), *(request("नमस्ते " * n) for n in (600, 800, 900)))
    assert [answer.text for answer in answers] == ["4"] * 3 and len(bodies) == 4


@given(st.dictionaries(st.text("ABab *", max_size=2), st.floats(max_value=0), min_size=1))
def test_scores_are_a_distribution_or_absent(top):
    parsed = Completion.model_validate(completion("A", tokens=[("A", -1)], top=top).body)
    scores = parsed.reply(request(allowed=("A", "B"), score=True), set()).probabilities
    assert scores is None or (set(scores) == {"A", "B"} and sum(scores.values()) == pytest.approx(1))
