"""What the experts' answers say of a policy's confidence, and how sure that finding is.

A Bayesian logistic regression shifts, tilts and bends the confidence's logit. Its prior leaves the confidence
as it is, so with no evidence nothing changes but the doubt, which is what makes a target ask for audits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The prior's standard deviations, in logits.
SHIFT, TILT = 0.8, 0.15
STEADY, CHANGED = 0.3, 2.5  # of the present's own offset
SUPPLE, STIFF = 0.6, 0.25

# Standard deviations kept between the expected accuracy and a target. One look needs 1.65 to be right
# 19 times in 20, but the gate looks again after every wave. A student makes up for that, since the evidence
# is of its earlier, weaker selves, and so in part does a correction, which keeps some doubt of its own.
SAFETY, CORRECTED_SAFETY, STUDENT_SAFETY = 2.0, 1.75, 1.65


class ConfidenceScale(NamedTuple):
    knots: tuple[float, ...]
    """Logits at which the curve may bend, so that unsure questions do not speak for sure ones."""
    surest: float


USUAL = ConfidenceScale(knots=(-2.0, 0.0, 1.5, 3.0, 5.0), surest=0.999)


@dataclass(frozen=True, slots=True)
class Evidence:
    """Held-out confidences with their outcomes."""

    confidence: Floats
    right: NDArray[np.bool_]
    weight: Floats | float = 1.0
    recent: Sequence[NDArray[np.bool_]] = ()
    """Each mask marks the evidence that shares something with the present: its file, or its time."""


class Calibration:
    def __init__(
        self,
        evidence: Evidence,
        bend: float = SUPPLE,
        safety: float = SAFETY,
        offset: float = STEADY,
        scale: ConfidenceScale = USUAL,
    ) -> None:
        self.safety, self._scale = safety, scale
        self._periods = len(evidence.recent)
        logit, basis = self._features(evidence.confidence)
        for period, mask in enumerate(evidence.recent):
            first = 2 + len(scale.knots) + 2 * period
            basis[~mask, first : first + 2] = 0
        spreads = np.array([SHIFT, TILT, *[bend] * len(scale.knots), *[offset] * 2 * self._periods])
        prior, weights = np.diag(spreads**-2), np.zeros(len(spreads))
        for _ in range(50):  # Newton's method, with steps short enough not to overshoot
            chance = _sigmoid(logit + basis @ weights)
            self.precision: Floats = prior + information(basis, chance, evidence.weight)
            pull = basis.T @ (evidence.weight * (evidence.right - chance)) - prior @ weights
            step = np.linalg.solve(self.precision, pull)
            weights += step / max(1.0, size := float(np.abs(step).max()))
            if size < 1e-4:
                break
        self._weights = weights
        fit = np.sum(evidence.weight * np.log(np.where(evidence.right, chance, 1 - chance)))
        complexity = weights @ prior @ weights + np.linalg.slogdet(self.precision * spreads**2)[1]
        self.plausibility = float(fit - complexity / 2)
        """The log of the evidence's marginal likelihood, by Laplace's approximation."""

    def apply(self, confidence: Floats) -> tuple[Floats, Floats]:
        """The calibrated confidences, and the features through which each depends on the weights."""
        logit, basis = self._features(confidence)
        return np.where(confidence > 0, _sigmoid(logit + basis @ self._weights), 0.0), basis

    def _features(self, confidence: Floats) -> tuple[Floats, Floats]:
        bounded, knots = np.clip(confidence, 0.002, self._scale.surest), self._scale.knots
        logit = np.log(bounded / (1 - bounded))
        hats = [np.interp(logit, knots, peak) for peak in np.eye(len(knots))]
        periods = [bounded, 1 - bounded] * self._periods
        basis = np.column_stack([np.ones_like(logit), (logit - 1) / 2, *hats, *periods])
        return logit, basis * (confidence > 0)[:, None]


class SideBySide:
    """Two calibrations as one. The second is for the confidences that `is_second` marks."""

    def __init__(self, first: Calibration, second: Calibration, is_second: NDArray[np.bool_]) -> None:
        self._parts, self._is_second = (first, second), is_second
        self.safety = second.safety if is_second.mean() > 0.5 else first.safety
        between = np.zeros((len(first.precision), len(second.precision)))
        self.precision: Floats = np.block([[first.precision, between], [between.T, second.precision]])

    def apply(self, confidence: Floats) -> tuple[Floats, Floats]:
        shares = (confidence * ~self._is_second, confidence * self._is_second)
        first, second = (part.apply(share) for part, share in zip(self._parts, shares, strict=True))
        return first[0] + second[0], np.hstack([first[1], second[1]])


def calibrate(evidence: Evidence, *, of_student: bool = False, is_corrected: bool = False) -> Calibration:
    """The most plausible fit. The past speaks for the present until the present's own evidence is worse.

    The student's confidence has about the right shape, so it keeps that until the evidence objects.
    """
    bends = (STIFF, SUPPLE) if of_student else (SUPPLE,)
    safety = STUDENT_SAFETY if of_student else CORRECTED_SAFETY if is_corrected else SAFETY
    bend, steady = max(
        ((b, Calibration(evidence, b, safety)) for b in bends), key=lambda pair: pair[1].plausibility
    )
    expected, _ = steady.apply(evidence.confidence)
    shortfall = evidence.weight * (expected - evidence.right)
    if not any(shortfall[mask].sum() > 0.5 and not mask.all() for mask in evidence.recent):
        return steady
    return max(steady, Calibration(evidence, bend, safety, CHANGED), key=lambda fit: fit.plausibility)


def information(basis: Floats, chance: Floats, weight: Floats | float) -> Floats:
    """What grading these questions adds to the weights' precision."""
    return (basis * (weight * chance * (1 - chance))[:, None]).T @ basis


def _sigmoid(logit: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logit)))
