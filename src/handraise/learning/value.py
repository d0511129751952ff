"""Fits the value policy to graded episodes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from handraise.learning.lesson import Lesson
from handraise.learning.logistic import fit_logistic
from handraise.policy.features import evidence
from handraise.policy.panel import Array, Panel, answers, code
from handraise.policy.value_model import ValueModel, estimates

FOLDS = 5


@dataclass(frozen=True, slots=True, eq=False)
class Forecasts:
    """For each lesson, the confidence in the draft that the policy would take, and whether that was right."""

    confidence: Array
    right: Array


def forecast(model: ValueModel, lessons: Sequence[Lesson]) -> Forecasts:
    if not lessons:
        return Forecasts(np.zeros(0), np.zeros(0, bool))
    team, _ = model.assess([lesson.state.after(lesson.decided_at) for lesson in lessons])
    return _graded(lessons, team.take, team.confidence)


def _graded(lessons: Sequence[Lesson], take: Array, confidence: Array) -> Forecasts:
    right = [t >= 0 and lesson.right[t] for lesson, t in zip(lessons, take.tolist(), strict=True)]
    return Forecasts(confidence, np.array(right, bool))


def fit_value(lessons: Sequence[Lesson]) -> tuple[ValueModel, Forecasts]:
    """A model fitted to the lessons, which come oldest first, and its out-of-fold forecasts for them."""
    if not lessons:
        return ValueModel.prior(), forecast(ValueModel.prior(), lessons)
    read = [evidence(lesson.state) for lesson in lessons]
    codes = [
        np.array([code(name) for name, _ in Counter(n for c in rows for n in c).most_common(64)], np.int64)
        for rows in ([c for e in read for c in e.drafts], [e.question for e in read])
    ]
    panel = Panel([lesson.state for lesson in lessons], *codes)
    counts = [(i, k + 1) for i, lesson in enumerate(lessons) for k in range(len(lesson.state.drafts))]
    decided = [(i, len(lesson.state.after(lesson.decided_at).drafts)) for i, lesson in enumerate(lessons)]
    owner, count = np.array(decided + counts).T
    seen = np.arange(panel.team.shape[1]) < count[:, None]
    rows = answers(panel, owner, seen)
    lesson_of, columns = owner[rows.view], rows.columns
    right = np.array([lessons[i].right[d] for i, d in zip(lesson_of, rows.draft, strict=True)])
    weight = np.array([lesson.probability**-0.5 for lesson in lessons])[lesson_of] / 2
    penalty = np.r_[1, 1 + 20 * columns.var(axis=0)[1:]] if len(columns) else np.ones(columns.shape[1])
    weights = fit_logistic(columns, right, rows.prior, weight, penalty)
    scores = rows.prior.copy()
    for fold in range(FOLDS):
        held = lesson_of % FOLDS == fold
        scores[held] += columns[held] @ fit_logistic(columns, right, rows.prior, weight * ~held, penalty)
    team, n = estimates(rows, scores, seen.shape), len(lessons)
    model = ValueModel(2 * sum(lesson.by_gold for lesson in lessons) >= n, *codes, weights)
    return model, _graded(lessons, team.take[:n], team.confidence[:n])
