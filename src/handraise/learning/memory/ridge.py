"""A kernel ridge classifier on unit vectors."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from handraise.learning.memory.features import Indexes, Matrix, blocks, unit

SHARPNESS = 1.2
RIDGE = 0.08
MOST_EXAMPLES = 4_000  # past this, like examples of a label are merged


class Verdicts(NamedTuple):
    """Each field has one value per vector judged."""

    label: Indexes
    score: Matrix  # about 0 to 1
    rival_score: Matrix
    nearest: Matrix  # the similarity of the nearest example with this label
    nearest_rival: Matrix  # and with any other
    usual_nearest: Matrix  # what `nearest` is among this label's own examples
    shortlist: Indexes  # a row of labels, the best first


class KernelRidge:
    """`labels` are the numbers from 0 up, each with at least one example."""

    def __init__(self, vectors: Matrix, labels: Indexes) -> None:
        self._examples, self._labels, counts = _condense(vectors, labels)
        similarity = self._examples @ self._examples.T
        gram = _kernel(similarity)
        gram[np.diag_indices_from(gram)] += RIDGE / counts
        # The last column has no example. It scores 0, and is the rival when only one label is known.
        targets = (self._labels[:, None] == np.arange(labels.max() + 2)).astype(np.float32)
        self._weights = linalg.cho_solve(linalg.cho_factor(gram.T, overwrite_a=True), targets)
        np.fill_diagonal(similarity, 0)
        nearest = (similarity * (self._labels == self._labels[:, None])).max(axis=1)
        self._usual_nearest = (np.bincount(self._labels, nearest) / np.bincount(self._labels)).astype(
            np.float32
        )

    def judge(self, vectors: Matrix, shortlist: int = 0) -> Verdicts:
        similarity = vectors @ self._examples.T
        scores = _kernel(similarity) @ self._weights
        best = scores[:, :-1].argmax(axis=1)
        rival_score, score = np.partition(scores, -2, axis=1)[:, -2:].T
        agreeing = similarity * (self._labels == best[:, None])
        similarity -= agreeing
        nearest = (agreeing.max(axis=1), similarity.max(axis=1), self._usual_nearest[best])
        ranked = np.argsort(-scores[:, : -1 if shortlist else 0], axis=1, kind="stable")[:, :shortlist]
        return Verdicts(best, score, rival_score, *nearest, ranked)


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
        for block in blocks(len(members)):
            leader[members[block]] = leaders[(vectors[members[block]] @ vectors[leaders].T).argmax(axis=1)]
    leaders, group, counts = np.unique(leader, return_inverse=True, return_counts=True)
    sums = np.zeros((len(leaders), vectors.shape[1]), np.float32)
    np.add.at(sums, group, vectors)
    return unit(sums), labels[leaders], counts
