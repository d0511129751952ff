"""Logistic regression that shrinks to a prior: an offset for each row, and a penalty for each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from handraise.numerics.lbfgs import minimize
from handraise.numerics.probability import sigmoid
from handraise.policy.vocabulary import Array

TOLERANCE = 0.01
"""In standard errors of the weights."""


@dataclass(frozen=True, slots=True)
class Logistic:
    columns: Array
    right: Array
    offset: Array
    penalty: Array

    def scores(self, weights: Array) -> Array:
        return np.asarray(self.offset + self.columns @ weights.astype(np.float32))

    def fit(self, importance: Array) -> Array:
        return self.refit([importance], importance, np.zeros(len(self.penalty)))[0]

    def refit(self, variants: Sequence[Array], importance: Array, start: Array) -> list[Array]:
        """One fit for each variant of the rows' importance. The curvature at `start` speeds up all."""
        chance = sigmoid(self.scores(start))
        scaled = self.columns * np.sqrt(importance * chance * (1 - chance)).astype(np.float32)[:, None]
        basis = np.linalg.inv(np.linalg.cholesky(scaled.T @ scaled + np.diag(self.penalty), upper=True))

        def loss(step: Array, importance: Array) -> tuple[float, Array]:
            weights = start + basis @ step
            scores = self.scores(weights)
            errors = (importance * (sigmoid(scores) - self.right)).astype(np.float32)
            misfit = importance @ (np.logaddexp(0, scores) - self.right * scores)
            pull = self.penalty * weights
            return misfit + pull @ weights / 2, (errors @ self.columns + pull) @ basis

        losses = (partial(loss, importance=variant) for variant in variants)
        return [start + basis @ minimize(each, 0 * start, steps=100, tolerance=TOLERANCE) for each in losses]
