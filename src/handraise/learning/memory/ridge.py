"""A kernel ridge classifier on unit vectors."""

from typing import NamedTuple

import numpy as np

from handraise.learning.memory.features import Indexes, Matrix, unit
from handraise.numerics import clustering
from handraise.numerics.linear import solve_positive

SHARPNESS = 1.2
RIDGE = 0.08
CANDIDATES = 10
MOST_EXAMPLES = 4_000  # past this, like examples of a label are merged


class Candidates(NamedTuple):
    """Each field has a row for each vector judged, and a column for each of its best labels."""

    labels: Indexes
    score: Matrix  # about 0 to 1
    nearest: Matrix  # the similarity of the nearest example with this label
    usual_nearest: Matrix  # what `nearest` is among this label's own examples


class KernelRidge:
    """`labels` are the numbers from 0 up, each with at least one example."""

    def __init__(self, vectors: Matrix, labels: Indexes) -> None:
        vectors, labels, counts = _condense(vectors, labels)
        by_label = np.argsort(labels, kind="stable")
        self._examples, labels, counts = vectors[by_label], labels[by_label], counts[by_label]
        self._starts = np.searchsorted(labels, np.arange(labels.max() + 1))
        similarity = self._examples @ self._examples.T
        gram = _kernel(similarity)
        gram[np.diag_indices_from(gram)] += RIDGE / counts
        targets = (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float32)
        self._weights = solve_positive(gram, targets)
        np.fill_diagonal(similarity, 0)
        nearest = self._nearest(similarity)[np.arange(len(labels)), labels]
        self._usual_nearest = (np.bincount(labels, nearest) / np.bincount(labels)).astype(np.float32)

    def judge(self, vectors: Matrix) -> Candidates:
        similarity = vectors @ self._examples.T
        scores = _kernel(similarity) @ self._weights
        best = np.argsort(-scores, axis=1, kind="stable")[:, :CANDIDATES]
        at = np.arange(len(vectors))[:, None], best
        return Candidates(best, scores[at], self._nearest(similarity)[at], self._usual_nearest[best])

    def _nearest(self, similarity: Matrix) -> Matrix:
        """Each row's greatest similarity to each label's examples."""
        return np.maximum.reduceat(similarity, self._starts, axis=1).clip(min=0)


def _kernel(similarity: Matrix) -> Matrix:
    exponent = similarity - 1
    exponent *= SHARPNESS
    return np.exp(exponent, out=exponent)


def _condense(vectors: Matrix, labels: Indexes) -> tuple[Matrix, Indexes, Indexes]:
    """About MOST_EXAMPLES examples at most, their labels, and how many originals each stands for."""
    if len(vectors) <= MOST_EXAMPLES:
        return vectors, labels, np.ones_like(labels)
    leader = np.arange(len(vectors))
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        places = max(len(members) * MOST_EXAMPLES // len(vectors), 1)
        leaders = members[np.linspace(0, len(members) - 1, places, dtype=np.intp)]
        leader[members] = leaders[clustering.nearest(vectors[members], vectors[leaders])[0]]
    leaders, group, counts = np.unique(leader, return_inverse=True, return_counts=True)
    sums = np.zeros((len(leaders), vectors.shape[1]), np.float32)
    np.add.at(sums, group, vectors)
    return unit(sums), labels[leaders], counts
