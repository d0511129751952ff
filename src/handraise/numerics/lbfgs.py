"""Minimises a smooth function by L-BFGS (Nocedal and Wright, Numerical Optimization, chapter 7)."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from handraise.numerics import Array

Loss = Callable[[Array], tuple[float, Array]]
"""From a point to the value and the gradient there."""
Bounds = tuple[Array | float, Array | float]

ENOUGH_DECREASE, ENOUGH_FLATTENING = 1e-4, 0.9
"""The Wolfe conditions, as shares of the slope at the start of a step."""
MOST_TRIALS = 20
DIFFERENCE = 1e-7


class Probe(NamedTuple):
    point: Array
    value: float
    gradient: Array


class Secant(NamedTuple):
    """What one step showed of the curvature."""

    step: Array
    gradient_change: Array
    product: float


def minimize(
    loss: Loss,
    start: Array,
    steps: int,
    tolerance: float = 1e-5,
    memory: int = 10,
    bounds: Bounds | None = None,
) -> Array:
    """It stops once no part of the gradient is above `tolerance`, or no step lowers the loss."""
    here, secants = Probe(start, *loss(start)), deque[Secant](maxlen=memory)
    for _ in range(steps):
        gradient = _unblocked(here.gradient, here, bounds)
        if np.abs(gradient).max(initial=0) <= tolerance:
            break
        there = _line_search(loss, here, _unblocked(_direction(gradient, secants), here, bounds), bounds)
        if not there.value < here.value:
            break
        step, change = there.point - here.point, _unblocked(there.gradient - here.gradient, here, bounds)
        if (product := step @ change) > 0:
            secants.append(Secant(step, change, product))
        here = there
    return here.point


def with_gradient(function: Callable[[Array], float]) -> Loss:
    """By forward differences, so for a few dimensions only."""

    def loss(point: Array) -> tuple[float, Array]:
        value, nudged = function(point), point + DIFFERENCE * np.eye(len(point))
        return value, (np.array([*map(function, nudged)]) - value) / DIFFERENCE

    return loss


def _unblocked(vector: Array, here: Probe, bounds: Bounds | None) -> Array:
    """With 0 for each coordinate that the descent presses against a bound."""
    if bounds is None:
        return vector
    return np.where(np.where(here.gradient > 0, here.point > bounds[0], here.point < bounds[1]), vector, 0)


def _direction(gradient: Array, secants: Sequence[Secant]) -> Array:
    """Newton's step under the curvature that the secants show: the two-loop recursion."""
    if not secants:
        return -gradient / max(1.0, float(np.linalg.norm(gradient)))
    direction, shares = -gradient, []
    for step, change, product in reversed(secants):
        shares.append(step @ direction / product)
        direction -= shares[-1] * change
    _, change, product = secants[-1]
    direction *= product / (change @ change)
    for (step, change, product), share in zip(secants, reversed(shares), strict=True):
        direction += (share - change @ direction / product) * step
    return direction


def _line_search(loss: Loss, here: Probe, direction: Array, bounds: Bounds | None) -> Probe:
    """Doubles or bisects the length until the Wolfe conditions hold. Gives `here` if nothing is lower."""
    best, length, too_short, too_long = here, 1.0, 0.0, np.inf
    for _ in range(MOST_TRIALS):
        point = here.point + length * direction
        point = point if bounds is None else point.clip(*bounds)
        trial, step = Probe(point, *loss(point)), point - here.point
        slope = float(here.gradient @ step)
        if not trial.value < min(best.value, here.value + ENOUGH_DECREASE * slope):
            too_long = length
        elif trial.gradient @ step < ENOUGH_FLATTENING * slope:
            best, too_short = trial, length
        else:
            return trial
        length = min(2 * length, (too_short + too_long) / 2)
    return best
