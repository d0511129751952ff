"""Logistic regression that shrinks to a prior: an offset for each row, and a penalty for each column."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from handraise.policy.panel import sigmoid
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
        from scipy.linalg import cholesky, solve_triangular  # slow to import, and most commands fit nothing
        from scipy.optimize import minimize

        chance = sigmoid(self.scores(start))
        scaled = self.columns * np.sqrt(importance * chance * (1 - chance)).astype(np.float32)[:, None]
        root = cholesky(scaled.T @ scaled + np.diag(self.penalty))
        basis = solve_triangular(root, np.eye(len(root)))

        def loss(step: Array, importance: Array) -> tuple[float, Array]:
            weights = start + basis @ step
            scores = self.scores(weights)
            errors = (importance * (sigmoid(scores) - self.right)).astype(np.float32)
            misfit = importance @ (np.logaddexp(0, scores) - self.right * scores)
            pull = self.penalty * weights
            return misfit + pull @ weights / 2, (errors @ self.columns + pull) @ basis

        options = {"gtol": TOLERANCE, "maxiter": 100}
        fits = (minimize(loss, 0 * start, (v,), "L-BFGS-B", jac=True, options=options) for v in variants)
        return [start + basis @ fit.x for fit in fits]
