"""Fits g, the confidence to show, to the loss that the acceptance curve expects of an average person."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from handraise.advice.person.curve import Curve, log_loss
from handraise.advice.person.model import amplified
from handraise.numerics import Array
from handraise.numerics.lbfgs import minimize, with_gradient

SHIPPED = "bounded"
PULL = 1.0
"""The weight of (g − cf)² beside the loss: moving g by 0.1 must save 0.01 of it."""


@dataclass(frozen=True, slots=True)
class Showing:
    """One choice of g."""

    alpha: float
    beta: float
    lowest: float
    highest: float
    """What it shows for the data's least and most confident advice."""
    loss: float
    """HCRA's: −log p where the advice is right, and −log(1 − p) where it is wrong."""
    mistakes: float
    """The share of decisions that accept wrong advice or reject right advice."""


def fit_showings(curve: Curve, confidence: Array, agrees: Array, right: Array) -> dict[str, Showing]:
    """A bounded g is pulled towards cf and kept within the data's range. An unbounded one is neither."""
    cases, counts = np.unique(
        np.column_stack([confidence.round(3), agrees, right]), axis=0, return_counts=True
    )
    confidence, agrees, right = cases[:, 0], cases[:, 1] > 0, cases[:, 2] > 0
    shares, average = counts / counts.sum(), np.zeros((len(cases), len(curve.traits)))

    def outcome(point: Array, bounded: bool) -> tuple[Showing, float]:
        shown = amplified(confidence, *point)
        if bounded:
            shown = np.clip(shown, curve.lowest, curve.highest)
        losses = log_loss((curve.logits if bounded else curve.raw_logits)(shown, agrees, average), right)
        figures = [*point, shown.min(), shown.max(), shares @ losses, 1 - shares @ np.exp(-losses)]
        return Showing(*map(float, figures)), bounded * PULL * float(shares @ (shown - confidence) ** 2)

    def best(cost: Callable[[Showing], float], bounded: bool) -> Showing:
        def objective(point: Array) -> float:
            showing, penalty = outcome(point, bounded)
            return cost(showing) + penalty

        starts = np.array([(1.0, 0.0), (0.1, 0.5), (3.0, 1.0)])
        fits = [minimize(with_gradient(objective), start, steps=100, bounds=(0, np.inf)) for start in starts]
        return outcome(min(fits, key=objective).round(2), bounded)[0]

    return {
        "cf itself": outcome(np.array([1.0, 0.0]), bounded=True)[0],
        SHIPPED: best(lambda showing: showing.loss, bounded=True),
        "unbounded": best(lambda showing: showing.loss, bounded=False),
        "bounded, to mistakes": best(lambda showing: showing.mistakes, bounded=True),
        "unbounded, to mistakes": best(lambda showing: showing.mistakes, bounded=False),
    }
