"""Kernel ridge regression on unit vectors, with each example's leave-one-out prediction."""

import numpy as np
from scipy import linalg

from handraise.memory.features import Matrix, blocks

SHARPNESS = 1.5
RIDGE = 0.12
MOST_CENTRES = 3_000


class KernelRidge:
    """Exact up to MOST_CENTRES examples. Past that all still count, through a sample of centres
    (the Nyström method), so the cost grows linearly."""

    def __init__(self, vectors: Matrix, targets: Matrix) -> None:
        if len(vectors) <= MOST_CENTRES:
            self.centres = vectors
            inverse = _ridge_inverse(self._kernel(vectors))
            self._weights = inverse @ targets
            self.left_out: Matrix = targets - self._weights / inverse.diagonal()[:, None]
        else:
            self.centres = vectors[np.random.default_rng(0).choice(len(vectors), MOST_CENTRES, replace=False)]
            self._fit_through_centres(vectors, targets)

    def predict(self, vectors: Matrix) -> tuple[Matrix, Matrix]:
        """The predicted targets, and each vector's similarity to the nearest centre."""
        scores = np.empty((len(vectors), self._weights.shape[1]), np.float32)
        nearest = np.empty(len(vectors), np.float32)
        for block in blocks(len(vectors)):
            kernel = self._kernel(vectors[block])
            scores[block] = kernel @ self._weights
            nearest[block] = 1 + np.log(kernel.max(axis=1)) / SHARPNESS
        return scores, nearest

    def _kernel(self, vectors: Matrix) -> Matrix:
        kernel: Matrix = vectors @ self.centres.T
        kernel -= 1
        kernel *= SHARPNESS
        return np.exp(kernel, out=kernel)

    def _fit_through_centres(self, vectors: Matrix, targets: Matrix) -> None:
        jitter = 0.01 * np.eye(len(self.centres), dtype=np.float32)  # centres may repeat
        whiten = linalg.inv(linalg.cholesky(self._kernel(self.centres) + jitter))
        mapped = np.empty((len(vectors), len(self.centres)), np.float32)
        for block in blocks(len(vectors)):
            mapped[block] = self._kernel(vectors[block]) @ whiten
        inverse = _ridge_inverse(mapped.T @ mapped)
        weights = inverse @ (mapped.T @ targets)
        self._weights = whiten @ weights
        leverage = np.concatenate(
            [(mapped[b] @ inverse * mapped[b]).sum(axis=1) for b in blocks(len(mapped))]
        )
        self.left_out = targets - (targets - mapped @ weights) / (1 - leverage)[:, None]


def _ridge_inverse(gram: Matrix) -> Matrix:
    gram[np.diag_indices_from(gram)] += RIDGE
    return np.asarray(linalg.cho_solve(linalg.cho_factor(gram), np.eye(len(gram), dtype=np.float32)))
