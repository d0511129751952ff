"""Ranks a text's labels: kernel ridge regression proposes, and the labels' profiles and names weigh in.

The weights are fixed, since the few answers at hand were chosen for being hard and would mislead a
fit. `benchmarks/student.py fit` derives them, and credits the data.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from handraise.learning.memory.features import Indexes, Matrix, blocks
from handraise.learning.memory.ngrams import phrases
from handraise.learning.memory.pool import Pool
from handraise.learning.memory.profiles import Profiles
from handraise.learning.memory.ridge import Candidates, KernelRidge
from handraise.numerics.probability import log_softmax
from handraise.numerics.sparse import Sparse

WEIGHTS = {
    "score": 2.13,  # the ridge's, as a logarithm
    "centre": 5.97,
    "wording": 0.24,
    "breadth": 16.32,  # a catch-all label has no centre or wording to speak of, and must not lose by that
    "name": 7.59,  # the likeness of the label's name, which counts for less with each answer
    "head start": -1.2,  # its answers, while other labels have none and so win too seldom
}
CATCH_ALL_SPREAD = 0.2  # a label is broad by as much as its spread is over this
CATCH_ALL_ANSWERS = 10  # and that counts half when it has so many answers more than most
FIRM_CENTRE_TEXTS = 5  # with so many unanswered texts to a label, the centres count half
EXPLORING_ANSWERS = 50  # after so many, a pool counts as half explored
FAINT_SCORE = 0.05
LEAST_SHARE = 0.01

Place = Callable[[Sequence[str], Matrix], Matrix]


class RankedLabels(NamedTuple):
    """A row for each text. The columns are its likeliest labels, the best first."""

    candidates: Candidates
    cues: dict[str, Matrix]
    logits: Matrix
    explored: Matrix
    """0 for a text outside the pool. For one in it, this nears 1 as the pool's texts are answered."""

    @property
    def lead(self) -> Matrix:
        """The log-odds of the best label against the next. An only label leads by its score."""
        if self.logits.shape[1] == 1:
            return WEIGHTS["score"] * self.cues["score"][:, 0]
        return self.logits[:, 0] - self.logits[:, 1]


class Ranker:
    """`labels` number the `texts` from 0 up. The first `named` texts are those labels' names, in order."""

    def __init__(
        self, texts: Sequence[str], embeddings: Matrix, labels: Indexes, named: int, pool: Pool, place: Place
    ) -> None:
        self._pool, self._place = pool, place
        self._ridge = KernelRidge(place(texts, embeddings), labels)
        self.answers_per_label = np.bincount(labels[named:], minlength=labels.max() + 1)
        count = len(self.answers_per_label)
        shares = Sparse.of_rows(labels[:, None].tolist(), count)
        wording = phrases(texts)
        names = embeddings[:named]
        answered = [pool.row_of[text] for text in texts[named:] if text in pool.row_of]
        self._explored = len(answered) / (len(answered) + EXPLORING_ANSWERS)
        if pool.texts:
            judged = [self._judge(pool.texts[b], pool.embeddings[b]) for b in blocks(len(pool.texts))]
            self._of_pool = Candidates(*map(np.vstack, zip(*judged, strict=True)))
            self._own = _shares(self._of_pool.score)
            self._own[answered] = 0
            rows = np.flatnonzero(self._own.any(axis=1))
            guessed = _spread_out(self._own[rows], self._of_pool.labels[rows], count)
            shares = Sparse.stack([shares, guessed])
            wording = Sparse.stack([wording, pool.phrases[rows]])
            embeddings = np.vstack([embeddings, pool.embeddings[rows]])
        self._profiles = Profiles(embeddings, wording, shares)
        unanswered = len(embeddings) - len(texts)
        self._firmness = unanswered / (unanswered + FIRM_CENTRE_TEXTS * count)
        surplus = (self.answers_per_label - self.answers_per_label.mean()).clip(min=0)
        self._crowding = surplus / (surplus + CATCH_ALL_ANSWERS)
        # A label with no name is given the mean text for one, which favours it for no text.
        self._middle = embeddings.mean(axis=0)
        self._names = np.pad(names - self._middle, ((0, count - named), (0, 0)))

    def rank(self, texts: Sequence[str], embeddings: Matrix) -> RankedLabels:
        """Of one text or more."""
        rows = np.array([self._pool.row_of.get(text, -1) for text in texts])
        if is_pooled := (rows >= 0).all():
            found = Candidates._make(field[rows] for field in self._of_pool)
        else:
            found = self._judge(texts, embeddings)
        own = np.zeros_like(found.score)
        if (rows >= 0).any():
            own[rows >= 0] = self._own[rows[rows >= 0]]
        wording = self._pool.phrases[rows] if is_pooled else phrases(texts)
        answers = 1 + self.answers_per_label[found.labels]
        name = np.take_along_axis((embeddings - self._middle) @ self._names.T, found.labels, axis=1)
        likeness = self._profiles.likeness(embeddings, wording, found.labels, own)
        cues = {
            "score": np.log1p(found.score.clip(min=0) / FAINT_SCORE),
            "centre": likeness.centre * self._firmness,
            "wording": likeness.wording,
            "breadth": (likeness.spread - CATCH_ALL_SPREAD).clip(min=0) * self._crowding[found.labels],
            "name": name / np.sqrt(1 + answers),
            "head start": np.log(answers) * np.mean(self.answers_per_label == 0),
        }
        logits = np.asarray(sum(weight * cues[cue] for cue, weight in WEIGHTS.items()), np.float32)
        order = np.arange(len(texts))[:, None], np.argsort(-logits, axis=1, kind="stable")
        candidates = Candidates._make(field[order] for field in found)
        cues = {cue: values[order] for cue, values in cues.items()}
        return RankedLabels(candidates, cues, logits[order], (rows >= 0) * np.float32(self._explored))

    def _judge(self, texts: Sequence[str], embeddings: Matrix) -> Candidates:
        return self._ridge.judge(self._place(texts, embeddings))


def _shares(scores: Matrix) -> Matrix:
    """How an unanswered text is shared out among its candidates."""
    shares: Matrix = np.exp(log_softmax(scores / FAINT_SCORE))
    shares[shares < LEAST_SHARE] = 0
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


def _spread_out(shares: Matrix, labels: Indexes, count: int) -> Sparse:
    """The same shares, with a column for every label."""
    row, column = shares.nonzero()
    return Sparse.of_entries(shares[row, column], row, labels[row, column], (len(shares), count))
