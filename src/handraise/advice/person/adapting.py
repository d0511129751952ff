"""Hierarchical shrinkage: a deployment departs from the study, and a person from their deployment.

Each level rescales and shifts the log-odds of the level above, apart for disagreeing and agreeing advice.
A departure is four numbers with a Gaussian prior: the two shifts, then the two changes of scale.
"""

from dataclasses import dataclass

import numpy as np

from handraise.numerics import Array
from handraise.numerics.probability import sigmoid

DEPLOYMENT_SPREAD = np.diag([1.0, 1.0, 0.25, 0.25])
"""An assumption, as one study cannot show how deployments differ: about 1 in log-odds and 0.5 in scale."""
LIKENESS = 0.2
"""The assumed correlation of one person's decisions. A busy person weighs at most as 1 / LIKENESS others."""


@dataclass(frozen=True, slots=True)
class Adjustment:
    """log-odds ↦ scale × log-odds + shift, each as (disagrees, agrees). No scale is negative."""

    scale: tuple[float, ...] = (1.0, 1.0)
    shift: tuple[float, ...] = (0.0, 0.0)

    @staticmethod
    def of(scale: Array, shift: Array) -> "Adjustment":
        return Adjustment(tuple(scale.tolist()), tuple(shift.tolist()))

    def __call__(self, logits: Array, agrees: Array) -> Array:
        side = agrees.astype(int)
        return np.asarray(np.take(self.scale, side) * logits + np.take(self.shift, side))

    def then(self, other: "Adjustment") -> "Adjustment":
        scale = np.array(other.scale)
        return Adjustment.of(scale * self.scale, scale * self.shift + other.shift)


@dataclass(frozen=True, slots=True)
class PastDecisions:
    """Decisions, with the log-odds that the level above gives them."""

    logits: Array
    agrees: Array
    accepted: Array
    centre: Array
    """The log-odds in the middle of the range, on each side. A change of scale turns about them."""

    def where(self, rows: Array) -> "PastDecisions":
        return PastDecisions(self.logits[rows], self.agrees[rows], self.accepted[rows], self.centre)

    def after(self, adjust: Adjustment) -> "PastDecisions":
        centre = adjust(self.centre, np.arange(2))
        return PastDecisions(adjust(self.logits, self.agrees), self.agrees, self.accepted, centre)


def for_deployment(evidence: PastDecisions, people: Array) -> tuple[Adjustment, Array]:
    """The average person here, and the covariance of what is still unknown. `people` numbers the makers."""
    _, pair, counts = np.unique(2 * people + evidence.agrees, return_inverse=True, return_counts=True)
    weights = 1 / (1 + LIKENESS * (counts[pair] - 1))
    means, covariances = _posterior(evidence, np.zeros(len(people), int), DEPLOYMENT_SPREAD, weights)
    scales, shifts = _scales_and_shifts(means, evidence.centre)
    return Adjustment.of(scales[0], shifts[0]), covariances[0]


def for_person(evidence: PastDecisions, spread: Array) -> Adjustment:
    scales, shifts = for_people(evidence, np.zeros(len(evidence.logits), int), spread)
    return Adjustment.of(scales[0], shifts[0])


def for_people(evidence: PastDecisions, people: Array, spread: Array) -> tuple[Array, Array]:
    """Each person's scales and shifts, averaged over what their decisions leave uncertain.

    The crowd's curve is already an average over people, so one person's starts out sharper than it.
    """
    sharpness = _blur(spread)
    evidence = evidence.after(Adjustment.of(sharpness, np.zeros(2)))
    means, covariances = _posterior(evidence, people, spread)
    scales, shifts = _scales_and_shifts(means, evidence.centre)
    blur = _blur(covariances)
    return sharpness * scales / blur, shifts / blur


def _blur(covariance: Array) -> Array:
    """Averaging a sigmoid over Gaussian shifts divides its log-odds by about this much."""
    return np.asarray(np.sqrt(1 + np.pi / 8 * covariance[..., [0, 1], [0, 1]]))


def _scales_and_shifts(departures: Array, centre: Array) -> tuple[Array, Array]:
    changes = np.maximum(departures[:, 2:], -1)
    return 1 + changes, departures[:, :2] - changes * centre


def _posterior(
    evidence: PastDecisions, groups: Array, prior: Array, weights: Array | float = 1.0
) -> tuple[Array, Array]:
    """Each group's most likely departure and its covariance, by Newton's method on all groups at once."""
    count, side = groups.max(initial=0) + 1, evidence.agrees.astype(int)
    rise = evidence.logits - evidence.centre[side]
    cell = 2 * groups + side

    def total(values: Array) -> Array:
        return np.bincount(cell, weights * values, 2 * count).reshape(count, 2)

    def diagonal(values: Array) -> Array:
        return np.asarray(total(values)[:, :, None] * np.eye(2))

    precision, means = np.linalg.inv(prior), np.zeros((count, 4))
    for _ in range(50):
        chance = sigmoid(evidence.logits + means[groups, side] + means[groups, side + 2] * rise)
        error, variance = evidence.accepted - chance, chance * (1 - chance)
        gradient = np.hstack([total(error), total(error * rise)]) - means @ precision
        flat, cross, square = (diagonal(variance * factor) for factor in (1, rise, rise * rise))
        covariances = np.linalg.inv(np.block([[flat, cross], [cross, square]]) + precision)
        step = np.einsum("gij,gj->gi", covariances, gradient)
        size = np.abs(step).max(axis=1, keepdims=True)
        means += step / np.maximum(size, 1)  # a full step overshoots where the sigmoid is flat
        if size.max() < 1e-4:
            break
    return means, covariances
