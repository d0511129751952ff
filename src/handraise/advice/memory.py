"""Long-term memory: what came of earlier requests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from handraise.learning.memory.cases import LEAST_SIMILARITY, MOST_CASES, Vector
from handraise.models.recorded import estimate_tokens


@dataclass(frozen=True, slots=True)
class Note:
    key: str
    """Of the stored question, so that forgetting it can find what it influenced."""
    request: str
    answer: str
    lesson: str

    def __str__(self) -> str:
        return " ".join(f"{self.request} Answer: {self.answer} {self.lesson}".split())


def nearest(notes: Sequence[Note], vectors: Vector, request: Vector, tokens: int) -> list[Note]:
    """The few most similar that fit in `tokens`, the nearest last."""
    similarity = vectors @ request
    chosen: list[Note] = []
    for index in np.argsort(-similarity, kind="stable")[:MOST_CASES]:
        size = estimate_tokens(str(notes[index]))
        if similarity[index] >= LEAST_SIMILARITY and size <= tokens:
            chosen.append(notes[index])
            tokens -= size
    return chosen[::-1]
