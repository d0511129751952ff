"""Solved cases, and the search for those that resemble a question."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from handraise.kinds.base import Kind
from handraise.models.recorded import estimate_tokens
from handraise.questions.types import Question

Vector = NDArray[np.float32]
MOST_CASES = 4
LEAST_SIMILARITY = 0.4
BLOCK = 1024


@dataclass(frozen=True, slots=True)
class Case:
    question: Question
    solution: str
    """What the expert wrote."""
    answer: str
    embedding: Vector | None = None

    def reply(self, kind: Kind) -> str:
        """What a model should learn to write: the solution or, if it is listed or JSON, the answer alone."""
        if kind.structured:
            return self.answer
        listed = kind.extract(self.answer, self.question) if kind.allowed(self.question) else None
        return kind.worded(listed) if listed else self.solution


class _Block:
    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = cases

    @cached_property
    def vectors(self) -> Vector:
        return np.array([case.embedding for case in self.cases], np.float32)

    def holds(self, cases: Sequence[Case]) -> bool:
        return len(cases) == len(self.cases) and all(map(operator.is_, cases, self.cases))


class Cases:
    """The cases of one scope, task and kind. They are shown to agents, and never returned as answers.

    They share their unchanged blocks with `earlier`, so that a new answer does not copy every vector.
    """

    def __init__(self, cases: Iterable[Case], earlier: "Cases | None" = None) -> None:
        self._cases = [case for case in cases if case.embedding is not None]
        self._blocks: list[_Block] = []
        old = iter(earlier._blocks if earlier else ())
        for start in range(0, len(self._cases), BLOCK):
            part, block = self._cases[start : start + BLOCK], next(old, None)
            self._blocks.append(block if block and block.holds(part) else _Block(part))

    def __len__(self) -> int:
        return len(self._cases)

    def nearest(self, embedding: Vector) -> list[tuple[Case, float]]:
        """A few times as many as are ever shown, with their similarity. The nearest come first."""
        if not self._cases:
            return []
        similarity = np.concatenate([block.vectors @ embedding for block in self._blocks])
        best = np.argpartition(-similarity, min(4 * MOST_CASES, len(similarity) - 1))[: 4 * MOST_CASES]
        near = [(self._cases[i], float(similarity[i])) for i in best if similarity[i] >= LEAST_SIMILARITY]
        return sorted(near, key=lambda pair: (-round(pair[1], 5), pair[0].question.text))

    def similar(self, question: Question, embedding: Vector | None, tokens: int) -> list[Case]:
        """The nearest other cases that fit in `tokens`, the nearest last."""
        chosen: list[Case] = []
        for case, _ in self.nearest(embedding) if embedding is not None else ():
            if len(chosen) == MOST_CASES:
                break
            size = estimate_tokens(case.question.full_text + case.solution)
            if size <= tokens and case.question.key != question.key:
                chosen.append(case)
                tokens -= size
        return chosen[::-1]
