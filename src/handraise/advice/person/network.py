"""Fits the layers of an acceptance curve, at most likelihood under a normal prior on their weights."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from handraise.advice.person.curve import Layer, activations, log_loss
from handraise.numerics import Array
from handraise.numerics.lbfgs import minimize
from handraise.numerics.probability import sigmoid

HIDDEN = (24, 12)
"""As in HCRA."""
NETWORK_PENALTY, NETWORK_STEPS = 5e-4, 30
"""The first is for each decision. Stopping early keeps the network from learning people by their traits."""


def fit_logistic(columns: Array, accepted: Array) -> list[Layer]:
    return _fit(columns, accepted, hidden=(), penalty=1.0, steps=200)


def fit_network(columns: Array, accepted: Array) -> list[Layer]:
    return _fit(columns, accepted, HIDDEN, NETWORK_PENALTY * len(columns), NETWORK_STEPS)


def _fit(columns: Array, accepted: Array, hidden: Sequence[int], penalty: float, steps: int) -> list[Layer]:
    shapes = [*pairwise([columns.shape[1], *hidden, 1])]
    sizes = [(inputs + 1) * outputs for inputs, outputs in shapes]

    def layers_of(point: Array) -> list[Layer]:
        parts = zip(np.split(point, np.cumsum(sizes)[:-1]), shapes, strict=True)
        return [(part[: -shape[1]].reshape(shape), part[-shape[1] :]) for part, shape in parts]

    def loss(point: Array) -> tuple[float, Array]:
        layers = layers_of(point)
        *inputs, logits = activations(columns, layers)
        errors, gradient = sigmoid(logits) - accepted[:, None], np.zeros(0)
        for (weights, _), given in zip(reversed(layers), reversed(inputs), strict=True):
            gradient = np.r_[(given.T @ errors + penalty * weights).ravel(), errors.sum(axis=0), gradient]
            errors = errors @ weights.T * (given > 0)
        prior = penalty / 2 * sum(np.sum(weights**2) for weights, _ in layers)
        return log_loss(logits[:, 0], accepted).sum() + prior, gradient

    glorot = np.repeat([np.sqrt(6 / sum(shape)) for shape in shapes], sizes)
    return layers_of(minimize(loss, np.random.default_rng(0).uniform(-glorot, glorot), steps, tolerance=1e-4))
