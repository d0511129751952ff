"""The daily caps, for a model that reasons."""

import pytest
from fake_openai import FakeOpenAI, Response, completion
from scripted import plain_team

QUESTIONS = [f"{n}?" for n in range(12)]
USAGES = {
    "inside": lambda n: {"completion_tokens": n + 5, "completion_tokens_details": {"reasoning_tokens": n}},
    "beside": lambda n: {"completion_tokens": 5, "completion_tokens_details": {"reasoning_tokens": n}},
    "total": lambda n: {"completion_tokens": 5, "total_tokens": 45 + n + 5},
}


class Reasoner:
    """It wants `thought` tokens before each answer, and keeps its own bill."""

    def __init__(self, usage, thought, obeys_limit):
        self.usage, self.thought, self.obeys_limit, self.billed = USAGES[usage], thought, obeys_limit, 0

    def __call__(self, call):
        used = min(self.thought, call.body["max_tokens"] - 5) if self.obeys_limit else self.thought
        self.billed += 45 + used + 5
        text, reason = ("#### 1", "stop") if used == self.thought else ("", "length")
        return completion(text, finish_reason=reason, usage={"prompt_tokens": 45} | self.usage(used))


def run(script, **options):
    with FakeOpenAI(script, latency=0.01) as server, plain_team(f"openai:m@{server.url}", **options) as team:
        return team.run(QUESTIONS), team.status()["today"]["tokens"]


@pytest.mark.parametrize("usage", USAGES)
def test_reasoning_is_counted_wherever_it_is_reported(usage):
    results, counted = run(model := Reasoner(usage, 300, True))
    assert counted == sum(result.tokens for result in results) == model.billed


@pytest.mark.parametrize("usage", USAGES)
@pytest.mark.parametrize("obeys_limit", [True, False])
@pytest.mark.parametrize(
    "cap", [{"daily_tokens": 5000}, {"daily_spend": 5, "input_price": 1000, "output_price": 1000}]
)
def test_the_cap_holds(usage, obeys_limit, cap):
    results, counted = run(model := Reasoner(usage, 4000, obeys_limit), **cap)
    assert 0 < counted == model.billed <= 5000
    assert all("used up" in result.error for result in results)


def test_a_cap_below_the_room_for_reasoning_is_still_used():
    results, counted = run(Reasoner("inside", 50, True), daily_tokens=5000)
    assert results.summary.answered == len(QUESTIONS) and counted <= 5000


def test_a_server_that_reports_no_usage_meets_the_cap_too():
    results, counted = run(Response(completion("#### 1").body | {"usage": None}), daily_tokens=1500)
    assert 0 < counted <= 1500 and "used up" in results[-1].error
