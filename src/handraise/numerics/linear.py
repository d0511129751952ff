"""Linear algebra that stays in single precision. NumPy's own copies a matrix into double precision first."""

import numpy as np

from handraise.numerics import Array

BLOCK = 64
SPARE_AXES, POWER_STEPS = 32, 12


def solve_positive(matrix: Array, targets: Array) -> Array:
    """The x of `matrix @ x = targets`, by Cholesky's method. It overwrites the positive definite `matrix`."""
    blocks = [slice(start, start + BLOCK) for start in range(0, len(matrix), BLOCK)]
    # The lower triangle becomes the factor, with each block on its diagonal inverted.
    for block in blocks:
        before, onward, after = slice(block.start), slice(block.start, None), slice(block.stop, None)
        matrix[onward, block] -= matrix[onward, before] @ matrix[block, before].T
        matrix[block, block] = np.linalg.inv(np.linalg.cholesky(matrix[block, block]))
        matrix[after, block] = matrix[after, block] @ matrix[block, block].T
    x = np.array(targets, matrix.dtype, order="C")
    for block in blocks:
        x[block] = matrix[block, block] @ (x[block] - matrix[block, : block.start] @ x[: block.start])
    for block in reversed(blocks):
        x[block] = matrix[block, block].T @ (x[block] - matrix[block.stop :, block].T @ x[block.stop :])
    return x


def principal_axes(centred: Array, count: int) -> tuple[Array, Array]:
    """The rows' `count` greatest variances, the greatest last, and their axes as columns.

    Subspace iteration finds so few several times faster than a whole decomposition.
    """
    covariance = centred.T @ centred / len(centred)
    basis = np.random.default_rng(0).standard_normal((len(covariance), count + SPARE_AXES), np.float32)
    for _ in range(POWER_STEPS):
        basis = np.linalg.qr(covariance @ basis).Q
    variances, turned = np.linalg.eigh(basis.T @ covariance @ basis)
    return variances[-count:], basis @ turned[:, -count:]
