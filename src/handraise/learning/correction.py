"""Fits the weights that correct listed answers: a multinomial regression that shrinks to no correction."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from handraise.numerics.lbfgs import minimize
from handraise.numerics.sparse import Sparse
from handraise.policy.correction import Chances, Feature, ListedAnswers
from handraise.policy.vocabulary import Array, code, empty

SPREADS = {"policy": 0.3, "said": 1.0, "surprise": 0.1, "log surprise": 1.0, "confused": 0.7}
"""The standard deviation of each sort of weight's normal prior around 0."""
LEANING = 2.5
"""Over the root of the number of labels, the same for a label's own weight."""


class CorrectionCase(NamedTuple):
    candidates: ListedAnswers
    right: str
    importance: float
    fold: int


class Fitted(NamedTuple):
    codes: Array
    weights: Array
    without_fold: list[dict[int, float]]
    held_out: list[Chances]
    """For each case."""


def fit_correction(cases: Sequence[CorrectionCase], folds: int) -> Fitted:
    if not cases:
        return Fitted(empty(), empty(), [{}] * folds, [])

    column: dict[Feature, int] = {}
    rows = [case.candidates.features(label) for case in cases for label in case.candidates.chances]
    table = Sparse(
        np.array([value for row in rows for value in row.values()]),
        np.array([column.setdefault(feature, len(column)) for row in rows for feature in row]),
        np.cumsum([0, *map(len, rows)]),
        len(column),
    )
    sizes = np.array([len(case.candidates.chances) for case in cases])
    starts, prior = np.cumsum(sizes) - sizes, np.array([row["policy",] for row in rows])
    right = np.array([label == case.right for case in cases for label in case.candidates.chances])
    labels = sum(feature[0] == "label" for feature in column)
    penalty = np.array([SPREADS.get(feature[0], LEANING / labels**0.5) for feature in column]) ** -2.0
    importance, fold = np.array([(case.importance, case.fold) for case in cases]).T
    # Steps in units of about each weight's standard error, or the search takes ten times as long.
    squares = replace(table.T, values=table.T.values**2)
    unit = (penalty + 0.1 * (squares @ np.repeat(importance / sizes, sizes))) ** -0.5

    def loss(steps: Array, importance: Array) -> tuple[float, Array]:
        weights = steps * unit
        scores = prior + table @ weights
        totals = np.logaddexp.reduceat(scores, starts)
        errors = (np.exp(scores - np.repeat(totals, sizes)) - right) * np.repeat(importance, sizes)
        pull = penalty * weights
        return importance @ (totals - scores[right]) + pull @ weights / 2, (table.T @ errors + pull) * unit

    def fit(importance: Array, start: Array) -> Array:
        return minimize(partial(loss, importance=importance), start, steps=200, tolerance=0.01)

    steps, codes = fit(importance, np.zeros(len(column))), [code(*feature) for feature in column]
    without = [fit(importance * (fold != held), steps) * unit for held in range(folds)]
    scores = prior + np.choose(np.repeat(fold.astype(int), sizes), [table @ weights for weights in without])
    chances = np.split(np.exp(scores - np.repeat(np.logaddexp.reduceat(scores, starts), sizes)), starts[1:])
    return Fitted(
        np.array(codes, np.int64),
        steps * unit,
        [dict(zip(codes, weights.tolist(), strict=True)) for weights in without],
        [
            dict(zip(case.candidates.chances, each.tolist(), strict=True))
            for case, each in zip(cases, chances, strict=True)
        ],
    )
