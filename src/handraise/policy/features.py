"""What the value policy reads in a state: named numbers for the question and for each draft."""

import math
from collections.abc import Set
from itertools import combinations
from typing import NamedTuple

from handraise.policy.solution import Cues, Problem, Text, solution_cues
from handraise.policy.state import Draft, State

SIGNAL = "signal: "
LAST_TOKENS = 8


class Evidence(NamedTuple):
    """No part depends on drafts other than its own, so it also serves any subset of them."""

    drafts: list[Cues]
    problem: Cues
    """The question's own cues. They are read only once a model has drafted."""
    overlaps: list[tuple[int, int, float, float]]
    """Two drafts, and how far they share the words and the numbers that the question does not give."""


def evidence(state: State) -> Evidence:
    if not state.memo:
        state.memo.append(_read(state))
    found: Evidence = state.memo[0]
    return found


def _read(state: State) -> Evidence:
    """A free member's reply is a bare answer, so only what the member reports about it counts."""
    cues = [_reported(draft) for draft in state.drafts]
    written = [i for i, draft in enumerate(state.drafts) if not state.seats[draft.agent].free]
    if not written:
        return Evidence(cues, {}, [])
    problem, texts = Problem(state.question), {i: Text(state.drafts[i].text) for i in written}
    for i, text in texts.items():
        draft = state.drafts[i]
        cues[i] |= solution_cues(problem, text, draft.answer)
        cues[i] |= {"cut off": draft.cut_off, "unanswered": draft.answer is None, "revision": draft.revision}
    words = {i: text.words - problem.text.words for i, text in texts.items()}
    numbers = {i: text.numbers - problem.text.numbers for i, text in texts.items()}
    overlaps = [
        (i, j, _overlap(words[i], words[j]), _overlap(numbers[i], numbers[j]))
        for i, j in combinations(written, 2)
    ]
    return Evidence(cues, problem.cues(), overlaps)


def _reported(draft: Draft) -> Cues:
    cues = {SIGNAL + name: value for name, value in draft.signals.items()}
    if logprobs := draft.logprobs:
        ending = logprobs[-LAST_TOKENS:]
        for name, logprob in (
            ("mean surprise", sum(logprobs) / len(logprobs)),
            ("peak surprise", min(logprobs)),
            ("final surprise", sum(ending) / len(ending)),
        ):
            cues[SIGNAL + name] = math.log(0.01 + min(abs(logprob), 30))
    return cues


def _overlap(first: Set[object], second: Set[object]) -> float:
    shared = len(first & second)
    return shared / max(1, len(first) + len(second) - shared)
