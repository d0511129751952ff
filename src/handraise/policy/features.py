"""What the value policy reads in a state: named numbers for the question and for each draft."""

import math
from collections.abc import Set
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from handraise.policy.solution import Cues, Problem, SolutionText, solution_cues
from handraise.policy.state import Draft, State
from handraise.questions.types import Question

SIGNAL = "signal: "
LAST_TOKENS = 8
SUREST_SCORE = 0.95
"""A model's own probability counts for no more than three samples that agree."""
FAILED_EXAMPLES = 0.1
UNSUPPORTED_DETAIL = 0.15
"""For a draft with a figure or an address that is neither in the documents nor in the question."""


class DraftEvidence(NamedTuple):
    """No part depends on drafts other than its own, so it also serves any subset of them."""

    drafts: list[Cues]
    problem: Cues
    """The question's own cues. They are read only once a model has drafted."""
    overlaps: list[tuple[int, int, float, float]]
    """Two drafts, and how far they share the words and the numbers that the question does not give."""


def evidence(state: State) -> DraftEvidence:
    if not state.memo:
        state.memo.append(_read(state))
    found: DraftEvidence = state.memo[0]
    return found


def _read(state: State) -> DraftEvidence:
    """A free member's reply is a bare answer, so only what the member reports about it counts."""
    cues = [_reported(draft) for draft in state.drafts]
    written = [i for i, draft in enumerate(state.drafts) if not state.seats[draft.agent].free]
    if not written:
        return DraftEvidence(cues, {}, [])
    read = {i: _solution(state.question, state.drafts[i].text, state.drafts[i].answer) for i in written}
    for i, solution in read.items():
        draft = state.drafts[i]
        cues[i] |= solution.cues | {"cut off": draft.cut_off, "unanswered": draft.answer is None}
    overlaps = [
        (i, j, _overlap(first.words, second.words), _overlap(first.numbers, second.numbers))
        for (i, first), (j, second) in combinations(read.items(), 2)
    ]
    return DraftEvidence(cues, _problem(state.question).cues(), overlaps)


class _Solution(NamedTuple):
    cues: Cues
    words: set[str]
    numbers: set[float]


# Each step of an episode makes a new state. These caches leave only its newest draft to be read.
_problem = lru_cache(maxsize=64)(Problem)


@lru_cache(maxsize=256)
def _solution(question: Question, written: str, answer: str | None) -> _Solution:
    problem, text = _problem(question), SolutionText(written)
    given = problem.text
    return _Solution(
        solution_cues(problem, text, answer), text.words - given.words, text.numbers - given.numbers
    )


def stated_confidence(draft: Draft) -> float | None:
    """The member's own estimate. With none, a low one where code can tell that something is amiss."""
    if draft.confidence is None and draft.signals.get("unsupported_detail"):
        return UNSUPPORTED_DETAIL
    if draft.confidence is None and draft.signals.get("examples_passed", 1) < 1:
        return FAILED_EXAMPLES
    if draft.confidence is None and draft.scored:
        return min(max(draft.probabilities[draft.answer or ""], 1 - SUREST_SCORE), SUREST_SCORE)
    return draft.confidence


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
