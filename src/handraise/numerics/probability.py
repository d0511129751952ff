"""Chances, and how well they are known."""

import math

import numpy as np

from handraise.numerics import Array


def sigmoid(score: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-score)))


def log_softmax(scores: Array) -> Array:
    """Of each row."""
    below_top = scores - scores.max(axis=1, keepdims=True)
    return np.asarray(below_top - np.log(np.exp(below_top).sum(axis=1, keepdims=True)))


def auc(scores: Array, is_positive: Array) -> float:
    """The chance that a positive scores above a negative. A tie counts half."""
    negatives, positives = np.sort(scores[~is_positive]), scores[is_positive]
    below, up_to = np.searchsorted(negatives, positives), np.searchsorted(negatives, positives, "right")
    return float((below + up_to).mean() / (2 * len(negatives)))


def wilson_interval(share: float, count: float) -> tuple[float, float]:
    """The 95% interval of a share that was seen in `count` trials."""
    pull = 1.96**2 / count
    centre, half = share + pull / 2, math.sqrt(max(0, pull * share * (1 - share)) + pull**2 / 4)
    return max(0.0, (centre - half) / (1 + pull)), min(1.0, (centre + half) / (1 + pull))


def chance_below(rate: float, successes: int, trials: int) -> float:
    """That the true rate of success is below `rate`, from a uniform prior. For up to 1,000 trials."""
    draws = trials + 1  # the beta distribution's tail is a binomial one
    return sum(
        math.comb(draws, hits) * rate**hits * (1 - rate) ** (draws - hits)
        for hits in range(successes + 1, draws + 1)
    )
