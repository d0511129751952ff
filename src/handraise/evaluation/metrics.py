"""The measures of deferral, calibration and uncertainty. Arrays have one entry for each question."""

import numpy as np
from numpy.typing import ArrayLike

from handraise.policy.vocabulary import Array

BINS = 10
RESAMPLES = 2000
_ROUNDING = 1e-9


def deferral_curve(urgency: ArrayLike, team: ArrayLike, expert: ArrayLike) -> Array:
    """Accuracy after asking the 0, 1, 2... most urgent questions. Ties count as their mean."""
    own = np.asarray(team, float)
    gain = np.asarray(expert, float) - own
    _, rank, tied = np.unique(-np.asarray(urgency, float), return_inverse=True, return_counts=True)
    return np.asarray(
        own.mean() + np.r_[0, np.repeat(np.bincount(rank, gain) / tied, tied).cumsum()] / len(own)
    )


def most_urgent(urgency: ArrayLike, count: float) -> Array:
    """Each question's chance of being among the `count` most urgent. Those that tie share what is left."""
    _, rank, tied = np.unique(-np.asarray(urgency, float), return_inverse=True, return_counts=True)
    return np.asarray(np.clip((count - (tied.cumsum() - tied)) / tied, 0, 1)[rank])


def share_for(curve: Array, accuracy: float) -> float | None:
    """The least share asked that reaches this accuracy."""
    reached = curve >= accuracy - _ROUNDING
    return float(reached.argmax() / (len(curve) - 1)) if reached.any() else None


def apgr(curve: Array, weak: float, strong: float) -> float:
    """The area under the share of the gap recovered (Ong et al. 2024)."""
    return float(np.trapezoid((curve - weak) / (strong - weak)) / (len(curve) - 1))


def cpt(curve: Array, weak: float, strong: float, recovered: float = 0.5) -> float | None:
    """The share asked that recovers this much of the gap."""
    return share_for(curve, weak + recovered * (strong - weak))


def reliability(confidence: Array, right: ArrayLike) -> list[dict[str, float]]:
    """For each bin that is not empty: its questions, their mean confidence and their accuracy."""
    bins, grades = np.minimum((confidence * BINS).astype(int), BINS - 1), np.asarray(right, float)
    return [
        {"questions": int(held.sum()), "confidence": confidence[held].mean(), "accuracy": grades[held].mean()}
        for held in (bins == each for each in np.unique(bins))
    ]


def calibration_error(confidence: Array, right: ArrayLike) -> float:
    bins = reliability(confidence, right)
    return float(sum(b["questions"] * abs(b["confidence"] - b["accuracy"]) for b in bins) / len(confidence))


def brier(confidence: Array, right: ArrayLike) -> float:
    return float(np.mean((confidence - np.asarray(right, float)) ** 2))


def interval(scores: ArrayLike, seed: int = 0) -> tuple[float, float]:
    """The 95% bootstrap interval of a mean. For a paired one, give the differences question by question."""
    values, counts = np.unique(np.asarray(scores, float), return_counts=True)
    total = counts.sum()
    means = np.random.default_rng(seed).multinomial(total, counts / total, RESAMPLES) @ values / total
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def accuracy_interval(scores: ArrayLike, seed: int = 0) -> tuple[float, float]:
    """Where all are right or all wrong, resampling shows no doubt, so the exact binomial bound stands in."""
    grades = np.asarray(scores, float)
    bound = 0.025 ** (1 / len(grades))
    if grades.min() == 1:
        return bound, 1.0
    return interval(grades, seed) if grades.any() else (0.0, 1 - bound)
