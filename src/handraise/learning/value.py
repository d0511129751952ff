"""Fits the value policy to graded episodes."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from handraise.learning.correction import CorrectionCase, fit_correction
from handraise.learning.lesson import Lesson
from handraise.learning.logistic import Logistic
from handraise.learning.views import Views, views_of
from handraise.learning.vocabulary import vocabulary_of
from handraise.numerics.probability import sigmoid
from handraise.policy.base import Plan
from handraise.policy.correction import UNLISTED, Chances, ListedAnswers, best_of
from handraise.policy.features import SIGNAL
from handraise.policy.panel import Answers, Panel, answers
from handraise.policy.solution import DOUBT
from handraise.policy.value_model import (
    EXPERT_BLOCKS,
    EXPERT_PRIOR,
    TEAM_BLOCKS,
    Estimates,
    ValueModel,
    can_correct,
    estimates,
    verdict,
)
from handraise.policy.vocabulary import Array
from handraise.policy.worth import FIRST_DRAFT, NOTHING, nearness, regret

FOLDS = 5
MOST_LESSONS = 8_000
MOST_DRAFT_PAIRS = 80_000
"""Only the latest lessons within both limits are fitted to, which bounds time and memory."""

PENALTIES = {"bias": 1, "prior": 10, "votes": 4, "stated": 10, "members": 4, "cues": 30, "member cues": 300}
PENALTIES |= {"overlap": 10, "problem": 200, "topic": 20, "embedding": 200}
"""The precision of each weight's normal prior around 0."""
TRUSTED_PENALTY = 10
"""The same for the few cues that are expected to matter: members' signals, and the sum of doubts."""
EXPERT_PENALTIES = {"bias": 1, "prior": 20, "own cues": 300, "overlap": 10, "problem": 150, "topic": 8}
EXPERT_PENALTIES |= {"embedding": 100}

CAUTION = 250
"""With fewer lessons than this, all but the bias is held close to the prior, which ranks as the vote does."""

DRIFT = 4.5
"""In standard errors, the change in a member's reliability that marks a drift."""
FEWEST_SINCE_DRIFT = 10
BEFORE_DRIFT = 20
"""All the lessons before a drift together count as this many."""
LEAST_TO_CORRECT = 10
WORTH_PRIOR = 3
"""How many lessons the prior counts as, in each row of a table of worth."""


@dataclass(frozen=True, slots=True, eq=False)
class Forecasts:
    """For each lesson, the confidence in the draft that the policy would take, and whether that was right."""

    confidence: Array
    right: Array
    chances: Sequence[Mapping[str, float]] = ()
    """Of the likeliest listed answers."""

    @classmethod
    def of(cls, lessons: Sequence[Lesson], plans: Sequence[Plan]) -> "Forecasts":
        return cls(
            np.array([plan.confidence for plan in plans], float),
            np.array([lesson.confirms(plan) for lesson, plan in zip(lessons, plans, strict=True)], bool),
            [plan.chances for plan in plans],
        )


def forecast(model: ValueModel, lessons: Sequence[Lesson]) -> Forecasts:
    return Forecasts.of(lessons, _verdicts(model, lessons))


def _verdicts(model: ValueModel, lessons: Sequence[Lesson]) -> list[Plan]:
    states = [lesson.state.after(lesson.decided_at) for lesson in lessons]
    return [plan for start in range(0, len(states), 2048) for plan in model.verdicts(states[start:][:2048])]


def fit_value(lessons: Sequence[Lesson]) -> tuple[ValueModel, Forecasts]:
    """A model fitted to the lessons, which come oldest first, and its out-of-fold forecasts for them."""
    if not lessons:
        return ValueModel.prior(), forecast(ValueModel.prior(), lessons)
    pairs = np.cumsum([len(lesson.state.drafts) ** 2 for lesson in reversed(lessons[-MOST_LESSONS:])])
    recent = max(1, int((pairs <= MOST_DRAFT_PAIRS).sum()))
    model, held_out = _fit(lessons[-recent:])
    return model, Forecasts.of(lessons, _verdicts(model, lessons[:-recent]) + held_out)


def _fit(lessons: Sequence[Lesson]) -> tuple[ValueModel, list[Plan]]:
    states = [lesson.state for lesson in lessons]
    known, cue_names = vocabulary_of(states)
    panel = Panel(states, known)
    views = views_of(lessons, panel.team.shape[1])
    rows = answers(panel, views.lesson, views.seen)
    right = panel.pad([right for lesson in lessons for right in lesson.right], False)
    owner = views.lesson[rows.view]
    gold = np.array([lesson.by_gold for lesson in lessons])
    by_gold = bool(gold.mean() >= 0.5)

    # Lessons graded by the other standard get an offset of their own, which the model then leaves out.
    trusted = [name == DOUBT or name.startswith(SIGNAL) for name in cue_names]
    cue_penalties = np.where(trusted, TRUSTED_PENALTY, PENALTIES["cues"])
    columns = np.column_stack([rows.columns(TEAM_BLOCKS), (gold != by_gold)[owner]])
    penalty = np.r_[_by_column(rows, TEAM_BLOCKS, {**PENALTIES, "cues": cue_penalties}), 1]
    penalty[1:] *= 1 + (CAUTION / len(lessons)) ** 1.5
    team = Logistic(columns, right[owner, rows.draft], rows.prior, penalty)

    importance = views.importance
    weights = team.fit(importance[rows.view])
    if drift := _last_drift(team, weights, rows, views):
        importance = importance * np.where(views.lesson < drift, min(1, BEFORE_DRIFT / drift), 1)
        weights = team.fit(importance[rows.view])

    fold, by_row = owner % FOLDS, importance[rows.view]
    folds = team.refit([by_row * (fold != held) for held in range(FOLDS)], by_row, weights)
    scores = np.choose(fold, [team.scores(np.r_[fitted[:-1], 0]) for fitted in folds])
    held_out = estimates(rows, scores, views.seen.shape)
    cases = _cases_to_correct(lessons, views, importance, held_out)
    correction = fit_correction([*cases.values()], FOLDS)
    corrected = dict(zip(cases, correction.held_out, strict=True))

    expert = np.array([lesson.expert_right if by_gold else None for lesson in lessons], float)[owner]
    taken = (rows.draft == held_out.take[rows.view]) & ~np.isnan(expert)
    model = ValueModel(
        by_gold,
        known,
        weights[:-1].astype(np.float32),
        _fit_expert(rows, taken, team.right[taken], expert[taken], by_row[taken]),
        *_fit_worth(
            views, importance, partial(_before_and_after, lessons, views, held_out, panel.group, corrected)
        ),
        correction.codes,
        correction.weights,
    )
    return model, [
        verdict(lesson.state.after(lesson.decided_at), judged, correction.without_fold[place % FOLDS])
        for place, (lesson, judged) in enumerate(
            zip(lessons, held_out.chances[views.verdict].tolist(), strict=True)
        )
    ]


def _cases_to_correct(
    lessons: Sequence[Lesson], views: Views, importance: Array, team: Estimates
) -> dict[int, CorrectionCase]:
    """By view. They build on chances that are held out, as those of new questions will be."""
    correctable = np.array([bool(x.label) and can_correct(x.state, x.state.drafts) for x in lessons])
    correctable &= correctable.sum() >= LEAST_TO_CORRECT
    cases = {}
    for view in np.flatnonzero(correctable[views.lesson] & (importance > 0) & (team.take >= 0)).tolist():
        lesson, seen = lessons[place := views.lesson[view]], np.flatnonzero(views.seen[view])
        if can_correct(lesson.state, drafts := [lesson.state.drafts[i] for i in seen]):
            candidates = ListedAnswers.of(drafts, team.chances[view, seen].tolist())
            right = lesson.label if lesson.label in candidates.chances else UNLISTED
            if right in candidates.chances:  # or else the expert has added a label
                cases[view] = CorrectionCase(candidates, right, importance[view], place % FOLDS)
    return cases


def _before_and_after(
    lessons: Sequence[Lesson],
    views: Views,
    team: Estimates,
    groups: Array,
    corrected: Mapping[int, Chances],
    before: Array,
    after: Array,
) -> tuple[Array, Array, Array]:
    """The confidence in each view before, then in that same answer after, and in the best answer after."""
    group = groups[views.lesson[before]]
    kept = group == group[np.arange(len(before)), team.take[before], None]
    now, same, best = (
        team.confidence[before],
        (team.chances[after] * kept).max(axis=1),
        team.confidence[after],
    )
    for i, (first, then) in enumerate(zip(before.tolist(), after.tolist(), strict=True) if corrected else ()):
        state = lessons[views.lesson[first]].state
        if then in corrected and team.take[first] >= 0 and state.proposal is None:
            answer = state.drafts[team.take[first]].answer or ""
            if first in corrected:
                now[i] = corrected[first][answer := best_of(corrected[first])]
            same[i], best[i] = corrected[then].get(answer, 0.0), corrected[then][best_of(corrected[then])]
    return now, same, best


def _by_column(rows: Answers, names: Sequence[str], penalties: Mapping[str, float | Array]) -> Array:
    return np.concatenate([np.full(rows.blocks[name].shape[1], penalties[name], float) for name in names])


def _last_drift(team: Logistic, weights: Array, rows: Answers, views: Views) -> int:
    """The first lesson after the latest break in the verdicts' errors, overall or by member; or 0."""
    lesson = views.lesson[rows.view]
    decided = np.flatnonzero(rows.view == views.verdict[lesson])
    chance = sigmoid(team.scores(weights)[decided])[:, None]
    suspects = rows.columns(("bias", "members"), decided)
    errors, variances = np.zeros((2, len(views.verdict), suspects.shape[1]))
    np.add.at(errors, lesson[decided], (team.right[decided, None] - chance) * suspects)
    np.add.at(variances, lesson[decided], chance * (1 - chance) * suspects**2)
    start = 0
    while len(errors) - start > 2 * FEWEST_SINCE_DRIFT:
        error, variance = errors[start:].cumsum(axis=0), variances[start:].cumsum(axis=0)
        share = variance / (variance[-1] + 1e-9)
        surprise = np.abs(error - share * error[-1]) / np.sqrt(variance * (1 - share) + 1)
        surprise = surprise[FEWEST_SINCE_DRIFT - 1 : -FEWEST_SINCE_DRIFT].max(axis=1)
        if surprise.max() < DRIFT:
            break
        start += FEWEST_SINCE_DRIFT + int(surprise.argmax())
    return start


def _fit_expert(rows: Answers, taken: Array, team_right: Array, right: Array, importance: Array) -> Array:
    """Where the expert fails: one fit for when the answer taken is wrong, and one for when it is right."""
    if not taken.any():
        return np.zeros(0, np.float32)
    columns, penalty = rows.columns(EXPERT_BLOCKS, taken), _by_column(rows, EXPERT_BLOCKS, EXPERT_PENALTIES)
    fits = [
        Logistic(columns[case], right[case], np.array([prior]), penalty).fit(importance[case])
        for case, prior in zip((~team_right, team_right), EXPERT_PRIOR, strict=True)
    ]
    return np.stack(fits, axis=1, dtype=np.float32)


def _fit_worth(
    views: Views, importance: Array, confidences: Callable[[Array, Array], tuple[Array, Array, Array]]
) -> tuple[Array, Array]:
    """The mean regret of not drafting on, in each situation. It shrinks to the prior, scaled to fit."""
    by_situation = defaultdict(list)
    for step in views.steps:
        by_situation[step.situation].append(step)
    tables = []
    for steps in by_situation.values():
        before, after = np.concatenate([(step.before, step.after) for step in steps], axis=1)
        now, same, best = confidences(before, after)
        weight = importance[before] * (importance[after] > 0)
        near = nearness(now).T * weight / (weight.mean() + 1e-9)
        observed, counts = near @ regret(now, same, best), near.sum(axis=1)[:, None]
        prior = FIRST_DRAFT if steps[0].first_draft else NOTHING
        allowance = WORTH_PRIOR * FIRST_DRAFT.mean(axis=0).sum()
        scale = min(1, (observed.sum() + allowance) / ((counts * prior).sum() + allowance))
        tables.append((observed + WORTH_PRIOR * scale * prior) / (counts + WORTH_PRIOR))
    return np.array(list(by_situation), np.int64), np.array(tables, np.float32)
