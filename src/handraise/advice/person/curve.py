"""How the log-odds of accepting advice depend on its shown confidence, on agreement and on traits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from handraise.numerics import Array

Traits = Mapping[str, object]
Layer = tuple[Array, Array]
"""Its weights and its biases."""

KNOTS = 9


def log_loss(logits: Array, happened: Array) -> Array:
    return np.asarray(np.logaddexp(0, np.where(happened, -logits, logits)))


@dataclass(frozen=True, slots=True)
class Trait:
    """One input: a standardised number, or whether the trait has this `level`. Unknown is average."""

    name: str
    level: str | None
    mean: float = 0.0
    spread: float = 1.0

    def encode(self, traits: Traits | None) -> float:
        text = str((traits or {}).get(self.name)).strip().casefold()
        if text in ("", "none", "nan"):
            return 0.0
        try:
            value = float(text) if self.level is None else float(text == self.level)
        except ValueError:
            return 0.0
        return max(-4.0, min(4.0, (value - self.mean) / self.spread)) if math.isfinite(value) else 0.0


def encode(inputs: Sequence[Trait], people: Sequence[Traits | None]) -> Array:
    return np.array([[trait.encode(person) for person in people] for trait in inputs]).T.reshape(
        len(people), len(inputs)
    )


def features(shown: Array, agrees: Array, traits: Array) -> Array:
    """The paper's inputs: confidence (rescaled so that 0.5 to 1 is −2 to 2), ±1, their product, traits."""
    confidence, sign = 8 * (shown - 0.75), np.where(agrees, 1.0, -1.0)
    return np.column_stack([confidence, sign, confidence * sign, traits])


def activations(inputs: Array, layers: Sequence[Layer]) -> list[Array]:
    """What goes into each layer, and then the log-odds that come out of the last."""
    values = [inputs]
    for depth, (weights, biases) in enumerate(layers, 1):
        sums = values[-1] @ weights + biases
        values.append(np.maximum(sums, 0) if depth < len(layers) else sums)
    return values


@dataclass(frozen=True, slots=True)
class Curve:
    """A network with ReLU between its layers. With one layer it is a logistic regression."""

    weights: list[list[list[float]]]
    biases: list[list[float]]
    traits: list[Trait]
    lowest: float
    highest: float
    """The range of shown confidence in the data, within 0.5 to 1."""

    def raw_logits(self, shown: Array, agrees: Array, traits: Array) -> Array:
        """As fitted: free to fall, and to extrapolate."""
        layers = [*zip(map(np.array, self.weights), map(np.array, self.biases), strict=True)]
        return activations(features(shown, agrees, traits), layers)[-1][:, 0]

    def logits(self, shown: Array, agrees: Array, traits: Array) -> Array:
        """Never falling as `shown` rises, and level beyond the range of the data.

        Showing 0.3 for one of two options is showing 0.7 for the other. So below one half, to accept is to
        overrule the opposite advice, with which the person agrees just when they disagree with this one.
        """
        knots = np.linspace(self.lowest, self.highest, KNOTS)

        def at(knot: float, agrees: Array) -> Array:
            return self.raw_logits(np.full(len(shown), knot), agrees, traits)

        heights = [-at(knot, ~agrees) for knot in knots[::-1]] + [at(knot, agrees) for knot in knots]
        rises = np.diff(np.maximum.accumulate(heights), axis=0)
        places = np.concatenate([1 - knots[::-1], knots])[:, None]
        climbed = np.clip((shown - places[:-1]) / np.maximum(np.diff(places, axis=0), 1e-9), 0, 1)
        return np.asarray(heights[0] + (rises * climbed).sum(axis=0))
