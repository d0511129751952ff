"""The team member that learns `label` questions from the expert's answers."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from handraise.memory.features import Features, Matrix
from handraise.memory.order import cover_doubt, shortlist_size
from handraise.memory.pool import Pool
from handraise.memory.ridge import KernelRidge

__all__ = ["Guess", "Pool", "Student", "label_text"]


@dataclass(frozen=True, slots=True)
class Guess:
    label: str
    confidence: float
    signals: dict[str, float]


def label_text(label: str) -> str:
    """A label's name as plain words, for the encoder: `cardNot_working` gives `card Not working`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_\-./:]+", " ", label).strip()


class Student:
    """Fitted on construction from `texts`, their `embeddings` and the expert's `answers`."""

    def __init__(
        self,
        texts: Sequence[str],
        embeddings: Matrix,
        answers: Sequence[str],
        label_embeddings: Mapping[str, Matrix],
        pool: Pool | None = None,
    ) -> None:
        self.labels = list(dict.fromkeys([*label_embeddings, *answers]))
        self._pool = pool
        examples = [*map(label_text, label_embeddings), *texts]
        self._place = pool.place if pool else Features(examples).of
        column = {label: index for index, label in enumerate(self.labels)}
        truth = [column[label] for label in [*label_embeddings, *answers]]
        targets = np.zeros((len(truth), len(self.labels)), np.float32)
        targets[np.arange(len(truth)), truth] = 1
        vectors = self._place(examples, np.vstack([*label_embeddings.values(), *embeddings]))
        self._ridge = KernelRidge(vectors, targets - 1 / len(self.labels))

    def guess(self, texts: Sequence[str], embeddings: Matrix) -> list[Guess]:
        return self._guesses(*self._ridge.predict(self._place(texts, embeddings)))

    def guess_pool(self, indexes: Sequence[int]) -> list[Guess]:
        assert self._pool is not None
        rows = self._pool.rows[list(indexes)]
        scores, nearest = self._pool_scores
        return self._guesses(scores[rows], nearest[rows])

    def most_instructive(self, indexes: Sequence[int], count: int) -> list[int]:
        assert self._pool is not None
        rows = self._pool.rows[list(indexes)]
        top = np.sort(self._pool_scores[0][rows], axis=1)
        doubt = expit((top[:, -2] - top[:, -1]) / 0.07)
        short = np.argsort(-doubt)[: shortlist_size(count)]
        return [indexes[short[i]] for i in cover_doubt(self._pool.vectors[rows[short]], doubt[short], count)]

    @cached_property
    def _pool_scores(self) -> tuple[Matrix, Matrix]:
        assert self._pool is not None
        scores, nearest = self._ridge.predict(self._pool.vectors)
        return self._pool.smooth(scores), nearest

    def _guesses(self, scores: Matrix, nearest: Matrix) -> list[Guess]:
        top = np.sort(scores, axis=1)
        margin = top[:, -1] - top[:, -min(2, len(self.labels))]
        return [
            Guess(self.labels[best], float(expit(9 * m - 0.7)), {"margin": m, "familiarity": n})
            for best, m, n in zip(scores.argmax(axis=1), margin.tolist(), nearest.tolist(), strict=True)
        ]
