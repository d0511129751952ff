"""What the experts' answers say of a policy's confidence, and how sure that finding is.

A Bayesian logistic regression bends the confidence's logit. Its prior leaves the confidence as it is, so
with no evidence nothing changes but the doubt, which is what makes a target ask for audits.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
KNOTS = np.array([-2.0, 0.0, 1.5, 3.0, 5.0])
"""Logits between which the curve is straight, so that unsure questions do not speak for sure ones."""
SHIFT_SPREAD, KNOT_SPREAD, RECENT_SPREAD = 0.8, 0.6, 0.3


@dataclass(frozen=True, slots=True)
class Evidence:
    """Held-out confidences with their outcomes, oldest first."""

    confidence: Floats
    right: NDArray[np.bool_]
    recent: Sequence[NDArray[np.bool_]] = ()
    """Each mask marks the evidence that shares something with the present: its file, or its time."""


class Calibration:
    def __init__(self, evidence: Evidence) -> None:
        self._periods = len(evidence.recent)
        logit, basis = self._features(evidence.confidence)
        for period, mask in enumerate(evidence.recent):
            first = 1 + len(KNOTS) + 2 * period
            basis[~mask, first : first + 2] = 0
        spreads = [SHIFT_SPREAD, *[KNOT_SPREAD] * len(KNOTS), *[RECENT_SPREAD] * 2 * self._periods]
        prior = np.diag(1 / np.square(spreads))
        self._weights = np.zeros(len(prior))
        for _ in range(50):  # Newton's method, with steps short enough not to overshoot
            chance = _sigmoid(logit + basis @ self._weights)
            self.precision: Floats = prior + information(basis, chance, 1.0)
            step = np.linalg.solve(
                self.precision, basis.T @ (evidence.right - chance) - prior @ self._weights
            )
            size = float(np.abs(step).max())
            self._weights += step / max(1.0, size)
            if size < 1e-4:
                break

    def apply(self, confidence: Floats) -> tuple[Floats, Floats]:
        """The calibrated confidences, and the features through which each depends on the weights."""
        logit, basis = self._features(confidence)
        return np.where(confidence > 0, _sigmoid(logit + basis @ self._weights), 0.0), basis

    def _features(self, confidence: Floats) -> tuple[Floats, Floats]:
        bounded = np.clip(confidence, 0.002, 0.999)
        logit = np.log(bounded / (1 - bounded))
        hats = [np.interp(logit, KNOTS, peak) for peak in np.eye(len(KNOTS))]
        basis = np.column_stack([np.ones_like(logit), *hats, *[bounded, 1 - bounded] * self._periods])
        return logit, basis * (confidence > 0)[:, None]


def information(basis: Floats, chance: Floats, weight: Floats | float) -> Floats:
    """What grading these questions adds to the weights' precision."""
    return (basis * (weight * chance * (1 - chance))[:, None]).T @ basis


def _sigmoid(logit: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logit)))
