"""What each label's questions are like as a whole: their centre, their spread and their wording.

A few answers say little about that, so a file's unanswered questions count too, each shared out
among the labels that it probably has.
"""

from typing import NamedTuple

import numpy as np

from handraise.learning.memory.features import Indexes, Matrix
from handraise.numerics.linear import solve_positive
from handraise.numerics.sparse import Sparse

SHRINKAGE = 0.7  # of the metric towards the encoder's own, in mean variances
USUAL_SPREAD_TEXTS = 3  # a label's spread starts as if so many texts had shown the usual one
USUAL_PHRASES = 300  # and its wording as if so many phrases had been drawn from all the texts
ENOUGH_PHRASES = 40  # a longer text only repeats itself, and its wording is no surer


class Likeness(NamedTuple):
    """Each field has a row for each text, and a column for each of its candidate labels."""

    centre: Matrix  # how near the label's centre it is
    wording: Matrix  # how much more usual its phrases are under the label than in general
    spread: Matrix  # how much more varied than usual the label's questions are, as a logarithm


class Profiles:
    """`shares` has a row for each text, which sums to 1, and a column for each label."""

    def __init__(self, embeddings: Matrix, phrases: Sparse, shares: Sparse) -> None:
        sizes, width = shares.column_sums(), embeddings.shape[1]
        centres = (shares.T @ embeddings) / sizes[:, None]
        scatter = (sizes * (1 - (centres**2).sum(axis=1))).clip(min=0)
        freedom = (sizes - 1).clip(min=0)
        usual = (scatter.sum() + 0.5) / (freedom.sum() + 1)
        self._spread = np.log((scatter / usual + USUAL_SPREAD_TEXTS) / (freedom + USUAL_SPREAD_TEXTS))

        # Linear discriminant analysis: directions in which one label's questions differ count for less.
        within = embeddings.T @ embeddings - (centres.T * sizes) @ centres
        within *= width / (scatter.sum() + width * usual / 10)
        within[np.diag_indices(width)] += SHRINKAGE + 1 - np.trace(within) / width
        self._directions = solve_positive(within, centres.T)
        self._offsets = (centres * self._directions.T).sum(axis=1) / 2

        self._uses = shares.T.times(phrases).T
        self._all_uses, self._lengths = self._uses.row_sums(), self._uses.column_sums()

    def likeness(self, embeddings: Matrix, phrases: Sparse, labels: Indexes, own: Matrix) -> Likeness:
        """`own` is each text's share in these `labels`, since its words are no evidence for themselves."""
        centre = np.take_along_axis(embeddings @ self._directions - self._offsets, labels, axis=1)
        return Likeness(centre, self._wording(phrases, labels, own), self._spread[labels])

    def _wording(self, phrases: Sparse, labels: Indexes, own: Matrix) -> Matrix:
        """Naive Bayes, over the phrases that some other text has too."""
        text, phrase = phrases.rows, phrases.columns
        is_shared = self._all_uses[phrase] - own.sum(axis=1)[text] > 0.5
        text, phrase = text[is_shared], phrase[is_shared]
        if not len(text):
            return np.zeros_like(own)
        uses = self._uses.at(phrase, labels[text])
        expected = USUAL_PHRASES * self._all_uses[phrase] / self._lengths.sum()
        evidence = np.log1p((uses - own[text]).clip(min=0) / expected[:, None])
        count = np.bincount(text, minlength=len(labels))[:, None]
        total = np.column_stack([np.bincount(text, column, len(labels)) for column in evidence.T])
        total -= count * np.log1p(self._lengths[labels] / USUAL_PHRASES)
        return np.asarray(
            total / np.maximum(np.sqrt(count.clip(min=1)), count / ENOUGH_PHRASES**0.5), np.float32
        )
