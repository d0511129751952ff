"""How far a confidence has been earned: for the task, and for the neighbourhood of a question.

Samples of one model agree on what it has made up, so agreement alone proves nothing. Until people have
checked the team, its confidence is halved. After that, checks of similar questions lift it or lower it.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handraise.policy.calibration import Floats

Vectors = NDArray[np.float32]

CHECKS_FOR_TRUST = 20
"""Until so many confident answers have been checked, one that passed may have been luck."""
CONFIDENT = 0.7
UNSURE_CHECK = 0.1
"""What the check of an answer that was not confident counts for."""
UNEARNED = 0.5
"""The share of a confidence that is withheld with no evidence. In a new topic, each pass leaves a tenth."""
SURPRISE = 0.85
"""A label is in doubt once so many more of its checks have failed than its confidence foretold."""

LESSONS, NEIGHBOURS = 500, 5
FAR, NEAR = 0.45, 0.8
"""The similarities at which a neighbour counts for nothing, and in full."""
SPREADS = {2.5: 0.0, 1.0: -2.0, 0.0: -2.0}
"""How much neighbourhoods may differ, in logits, with the log of each value's prior odds."""
CLUSTERED = 0.25
"""Errors come by topic if neighbours explain this share of them. Then every new topic must be checked."""


class Neighbourhoods(NamedTuple):
    """For each verdict, what the checks of similar questions say."""

    shift: Floats
    """To add to the logit of its confidence."""
    support: Floats
    """How many close checks have passed."""

    @classmethod
    def empty(cls, count: int) -> "Neighbourhoods":
        return cls(np.zeros(count), np.zeros(count))


class Earned(NamedTuple):
    """For each verdict, how far its confidence stands."""

    share: Floats
    is_overturned: NDArray[np.bool_]
    """Its label has lost so much by its latest checks that it is trusted less than an untried answer."""


class Trust:
    def __init__(
        self,
        estimates: Floats,
        vectors: Vectors | None,
        confidence: Floats,
        right: Floats,
        overturned: Mapping[str, float] | None = None,
        by_topic: bool = False,
    ) -> None:
        """`estimates` are the policy's confidences in all checked answers, as they were when it asked.

        The next three are of the latest checks: their unit vectors, calibrated confidences and outcomes.
        With `by_topic`, each new topic must be checked even if no error has come by topic yet.
        """
        self._overturned = overturned or {}
        checks = np.where(estimates >= CONFIDENT, 1, UNSURE_CHECK).sum()
        self.checks_due = max(0, math.ceil(CHECKS_FOR_TRUST - checks))
        self._vectors, self._confidence, self._right = vectors, confidence, right
        self._spread, self.errors_cluster = max(SPREADS), False
        if vectors is not None and len(vectors) > 1:
            self._fit(vectors)
            self.errors_cluster |= by_topic

    @classmethod
    def unconditional(cls) -> "Trust":
        """Where nobody checks, the policy is taken at its word."""
        return cls(np.ones(CHECKS_FOR_TRUST), None, np.zeros(0), np.zeros(0))

    @property
    def uses_vectors(self) -> bool:
        return self._vectors is not None and (self._spread > 0 or self.checks_due > 0 or self.errors_cluster)

    def around(self, vectors: Vectors) -> Neighbourhoods:
        assert self._vectors is not None
        weights, nearest = _nearest(vectors @ self._vectors.T)
        return Neighbourhoods(
            self._shift(weights, nearest, self._spread), (weights * self._right[nearest]).sum(axis=1)
        )

    def earned(self, support: Floats, answers: Sequence[str | None]) -> Earned:
        shares: Floats = np.array([self._overturned.get(answer or "", 1.0) for answer in answers])
        if self.checks_due:
            shares = shares * (1 - UNEARNED)
        elif self.errors_cluster:
            shares = shares * (1 - UNEARNED * 0.1**support)
        return Earned(shares, shares < 1 - UNEARNED)

    def _fit(self, vectors: Vectors) -> None:
        """Choose the spread under which the others best predict each check."""
        similarity = vectors @ vectors.T
        np.fill_diagonal(similarity, 0)
        weights, nearest = _nearest(similarity)
        forecasts = {
            spread: shifted(self._confidence, self._shift(weights, nearest, spread)) for spread in SPREADS
        }
        misses = {spread: np.abs(self._right - chance) for spread, chance in forecasts.items()}
        self._spread = max(SPREADS, key=lambda spread: SPREADS[spread] + np.log(1.001 - misses[spread]).sum())
        explained = (misses[0.0] ** 2).sum() - (misses[self._spread] ** 2).sum()
        self.errors_cluster = explained > max(1.0, CLUSTERED * (misses[0.0] ** 2).sum())

    def _shift(self, weights: Floats, nearest: NDArray[np.intp], spread: float) -> Floats:
        return shift_by(weights, self._confidence[nearest], self._right[nearest], spread)


def shift_by(weights: Floats, expected: Floats, right: Floats, spread: float) -> Floats:
    """One Newton step for an offset shared by the checks along the last axis. Its prior has this spread."""
    surprise = (weights * (right - expected)).sum(axis=-1)
    information = (weights * expected * (1 - expected)).sum(axis=-1)
    return np.asarray(np.clip(spread**2 * surprise / (1 + spread**2 * information), -6, 3))


def overturned_labels(checks: Iterable[tuple[str | None, float, bool]]) -> dict[str, float]:
    """The labels that mostly fail their latest checks, each with the share of its confidence that stands.

    A student's many old answers outvote a few new ones, so it stays sure of what the experts have given up.
    Each check is a label, the confidence in it, and whether it was right.
    """
    by_label = defaultdict[str, list[tuple[float, bool]]](list)
    for label, confidence, right in checks:
        if label and confidence >= CONFIDENT:
            by_label[label].append((confidence, right))
    shares = {}
    for label, outcomes in by_label.items():
        expected, passed = np.sum(outcomes, axis=0)
        if expected - passed > SURPRISE and 2 * passed <= len(outcomes):
            shares[label] = float((passed + 1) / (len(outcomes) + 1))
    return shares


def shifted(confidence: Floats, shift: Floats) -> Floats:
    odds = confidence * np.exp(shift)
    return np.asarray(odds / (odds + 1 - confidence))


def cover(vectors: Vectors, count: int) -> list[int]:
    """Up to `count` questions whose checks would speak for the most others, and none for another of them."""
    reach, uncovered, chosen = _weights(vectors @ vectors.T), np.ones(len(vectors)), list[int]()
    while len(chosen) < count and uncovered.max() > 0.5:
        chosen.append(int(np.where(uncovered > 0.5, reach @ uncovered, -1).argmax()))
        uncovered *= 0.1 ** reach[chosen[-1]]
    return chosen


def _weights(similarity: Vectors) -> Floats:
    return np.asarray(np.clip((similarity - FAR) / (NEAR - FAR), 0, 1) ** 2)


def _nearest(similarity: Vectors) -> tuple[Floats, NDArray[np.intp]]:
    """Each row's nearest columns, with their weights."""
    count = min(NEIGHBOURS, similarity.shape[1])
    nearest = np.argpartition(-similarity, count - 1, axis=1)[:, :count]
    return _weights(np.take_along_axis(similarity, nearest, axis=1)).astype(float), nearest
