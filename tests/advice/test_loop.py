import asyncio
import random
from itertools import cycle

import pytest
from advice_shop import playing
from hypothesis import example, given
from hypothesis import strategies as st

from handraise import Advice, Method, Question, Wish
from handraise.advice import measuring
from handraise.advice.grounds import Finding, Ground
from handraise.advice.loop import Loop, best_of, loss, rule_stops
from handraise.advice.roles import Roles
from handraise.advice.types import Check, Trial


class Scores(Ground):
    """Stands for the evaluator and the person at once, giving these (right, agrees, p) in turn."""

    exhaustive = False

    def __init__(self, scores):
        self._scores = cycle(scores)

    def offer(self, tried):
        return [], []

    def identify(self, said):
        return said

    async def examine(self, said):
        right, agrees, self._acceptance = next(self._scores)
        return Finding(said, None, right, (Check("quiet", True, agrees),), 0.5)

    def shown_confidence(self, confidence, right):
        return confidence

    def acceptance(self, shown, agrees, traits):
        return self._acceptance


def run(scores, method):
    script, roles = Scores(scores), Roles([playing("This.")], Question("?"), "", None, 0)
    return asyncio.run(Loop(Wish("?"), script, roles, script, method, random.Random(0)).run())


CHANCES = st.sampled_from([0.0, 1.0]) | st.floats(0, 1)
METHODS = st.builds(
    Method, paper=st.booleans(), iterations=st.integers(1, 12), patience=st.integers(1, 20), noise=CHANCES
)


@given(st.lists(st.tuples(st.booleans(), st.booleans(), CHANCES), min_size=1), METHODS)
@example([(True, True, 0.0)], Method(paper=True))
@example([(False, False, 1.0)], Method(paper=True))
@example([(False, True, 1.0), (True, True, 0.0)], Method())
def test_the_loop_ends_for_any_scores(scores, method):
    trials = run(scores, method)
    assert 1 <= len(trials) <= method.iterations
    assert all(0 <= trial.loss < 30 for trial in trials)
    assert best_of(trials).sound == any(trial.sound for trial in trials)


@given(st.lists(st.floats(0.01, 0.99), min_size=1, max_size=5), st.booleans())
def test_the_rule_is_the_published_one(chances, good):
    trials = [Trial("", None, good, (), 0, 0, p, loss(p, good)) for p in chances]
    bound = 0.01 / chances[-1]
    for p in chances[:-1]:
        bound /= 1 - p
    assert rule_stops(trials) == (trials[-1].loss < bound)


def test_the_papers_rule_stops_on_a_bad_answer_and_goes_on_after_a_good_one():
    bad_then_good = [(False, False, 0.05), (True, True, 0.97)]
    assert [trial.sound for trial in run(bad_then_good, Method(paper=True))] == [False]
    assert [trial.sound for trial in run(bad_then_good, Method())] == [False, True]
    assert len(run([(True, True, 0.97)], Method(paper=True))) == 2
    assert len(run([(True, True, 0.97)], Method())) == 1
    assert len(run([(True, True, 0.05)], Method(paper=True))) == 10


def test_figures():
    advice = [Advice("recommended", confidence=0.9), Advice("none"), Advice("recommended", confidence=0.5)]
    figures = measuring.graded(advice, [True, False, False], [True, False, False])
    assert (figures["success"], figures["violations"], figures["refused"]) == (1, 1, 0.5)
    assert figures["brier"] == pytest.approx(0.13)
