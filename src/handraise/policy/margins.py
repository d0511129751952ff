"""The arithmetic of a margin of safety, over verdicts in the order in which they would be asked."""

import numpy as np

from handraise.policy.calibration import Floats


def heads(values: Floats) -> Floats:
    """The sum of the first k values, for k from 0 to all."""
    return np.concatenate([np.zeros((1, *values.shape[1:])), np.cumsum(values, axis=0)])


def tails(values: Floats) -> Floats:
    """The sum of all but the first k values."""
    sums = heads(values)
    return np.asarray(np.maximum(sums[-1] - sums, 0))


def doubt_of(slopes: Floats, precision: Floats) -> Floats:
    """The standard errors of sums that depend on a calibration's weights by these rows of slopes."""
    return np.asarray(np.sqrt(np.maximum(((slopes @ np.linalg.inv(precision)) * slopes).sum(axis=1), 0)))


def at_most(errors: Floats | float, variance: Floats | float, deviations: float) -> Floats:
    """The count of errors so many standard deviations from the expected one, on a logarithmic scale."""
    return np.asarray((errors + 1) * np.exp(deviations * np.sqrt(variance) / (errors + 1)) - 1)
