"""Logistic regression that starts from a prior: an offset for each row, and a penalty for each column."""

import numpy as np

from handraise.policy.panel import Array, sigmoid


def fit_logistic(
    columns: Array, right: Array, offset: Array, weight: Array, penalty: Array, start: Array | None = None
) -> Array:
    """Newton's method."""
    fitted = np.zeros(columns.shape[1]) if start is None else start
    for _ in range(30):
        chance = sigmoid(offset + columns @ fitted)
        slope = columns.T @ (weight * (chance - right)) + penalty * fitted
        curve = (columns.T * (weight * np.maximum(chance * (1 - chance), 0.05))) @ columns + np.diag(penalty)
        step = np.linalg.solve(curve, slope)
        fitted = fitted - step
        if slope @ step < 1e-2:
            break
    return fitted
