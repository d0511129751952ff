"""A linear-chain conditional random field: the likeliest tags of a text's words, and their chance."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from handraise.numerics import Array
from handraise.numerics.lbfgs import minimize

FORBIDDEN = -30.0


class WordColumns(Protocol):
    """A matrix with a row for each word, which need only multiply."""

    width: int

    def scores(self, weights: Array) -> Array:
        """The matrix times `weights`."""

    def totals(self, by_word: Array) -> Array:
        """Its transpose times `by_word`."""


class Chains:
    """Many texts' words in one flat order. Each pass takes every text's word at one position together."""

    def __init__(self, lengths: Sequence[int]) -> None:
        """No text is empty."""
        sizes = np.array(lengths)
        self.ends = np.cumsum(sizes) - 1
        self.starts = self.ends - sizes + 1
        self._later = [self.starts[sizes > position] + position for position in range(1, sizes.max())]
        """For each position but the first, the words at it."""

    def marginals(self, scores: Array, moves: Array) -> tuple[Array, Array, Array]:
        """Each text's log partition, each word's chance of each tag, and the expected count of each move.

        `scores` is by word and tag, and `moves` by a tag and the next.
        """
        peaks = scores.max(axis=1)
        weights, steps = np.exp(scores - peaks[:, None]), np.exp(moves)
        forward, totals = weights.copy(), weights.sum(axis=1)
        forward[self.starts] /= totals[self.starts, None]
        for words in self._later:
            reached = (forward[words - 1] @ steps) * weights[words]
            totals[words] = reached.sum(axis=1)
            forward[words] = reached / totals[words, None]
        backward, counts = np.ones_like(weights), np.zeros_like(steps)
        for words in reversed(self._later):
            onward = backward[words] * weights[words] / totals[words, None]
            backward[words - 1] = onward @ steps.T
            counts += forward[words - 1].T @ onward
        return np.add.reduceat(np.log(totals) + peaks, self.starts), forward * backward, counts * steps

    def best(self, scores: Array, moves: Array) -> tuple[Array, Array]:
        """Each word's tag on its text's likeliest path, and each text's chance of that path."""
        best, came_from = scores.copy(), np.zeros(scores.shape, np.intp)
        for words in self._later:
            ways = best[words - 1, :, None] + moves
            came_from[words] = ways.argmax(axis=1)
            best[words] += ways.max(axis=1)
        tags = best.argmax(axis=1)
        for words in reversed(self._later):
            tags[words - 1] = came_from[words, tags[words]]
        return tags, np.exp(best[self.ends].max(axis=1) - self.marginals(scores, moves)[0])

    def count_moves(self, tags: Array, size: int) -> Array:
        counts = np.zeros((size, size))
        for words in self._later:
            np.add.at(counts, (tags[words - 1], tags[words]), 1)
        return counts


def fit_chain(
    chains: Chains, columns: WordColumns, tags: Array, allowed: Array, penalty: float, steps: int
) -> tuple[Array, Array]:
    """The weights by column and tag, and the moves' scores, at most likelihood under a normal prior.

    `allowed` says which tag may follow which.
    """
    size, width = len(allowed), columns.width
    truth, made, bars = np.eye(size)[tags], chains.count_moves(tags, size), FORBIDDEN * ~allowed

    def split(flat: Array) -> tuple[Array, Array]:
        return flat[: width * size].reshape(width, size), flat[width * size :].reshape(size, size) + bars

    def loss(flat: Array) -> tuple[float, Array]:
        weights, moves = split(flat)
        scores = columns.scores(weights)
        partitions, chances, counts = chains.marginals(scores, moves)
        surprise = partitions.sum() - (scores * truth).sum() - (moves * made).sum()
        gradient = np.concatenate([columns.totals(chances - truth).ravel(), (counts - made).ravel()])
        return surprise + penalty / 2 * flat @ flat, gradient + penalty * flat

    return split(minimize(loss, np.zeros((width + size) * size), steps, memory=5))
