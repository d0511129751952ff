"""Similarity caches: a question takes the expert's answer to the nearest other one, if that is near enough.

Each has as much history as the method that it is set against: `handraise` or `handraise-cold`.
"""

from string import ascii_uppercase

import numpy as np

from handraise.evaluation.choosing import Unsupported
from handraise.evaluation.context import EvalContext
from handraise.evaluation.methods.cold import first_day
from handraise.evaluation.methods.routing import ranked
from handraise.evaluation.methods.trained import FOLDS, folds_of
from handraise.evaluation.outcome import MethodOutcome
from handraise.numerics.clustering import nearest
from handraise.policy.vocabulary import Array

THRESHOLDS = np.r_[-1.0, np.arange(0.1, 0.5, 0.1), np.arange(0.5, 1, 0.025), 0.999, 2.0]
BLOCK = 256


async def filled(context: EvalContext) -> MethodOutcome:
    """It holds the answers of the other folds, and asks where the nearest of them is furthest."""
    vectors, folds = _vectors(context), folds_of(context, FOLDS)
    answered = np.array([verdict.answer is not None for verdict in context.verdicts])
    answers: list[str | None] = [None] * len(folds)
    distance = np.full(len(folds), np.inf)
    for fold in np.unique(folds):
        held, known = np.flatnonzero(folds == fold), np.flatnonzero((folds != fold) & answered)
        if len(known):
            closest, similarity = nearest(vectors[held], vectors[known])
            distance[held] = 1 - similarity
            for place, source in zip(held.tolist(), known[closest].tolist(), strict=True):
                answers[place] = _reused(context, source, place)
    team = MethodOutcome.unaided(
        answers, [right for (right,) in await context.grade([[each] for each in answers])]
    )
    return await ranked(context, team, np.where(team.unparsed, np.inf, distance))


def sources(vectors: Array, thresholds: Array) -> Array:
    """By threshold and question: the earlier one whose answer it takes, or itself if it asks."""
    count = len(vectors)
    taken = np.tile(np.arange(count), (len(thresholds), 1))
    barred = np.zeros(taken.shape, np.float32)
    for start in range(1, count, BLOCK):
        for place, similarity in enumerate(
            vectors[start : start + BLOCK] @ vectors[: start + BLOCK].T, start
        ):
            nearest = (similarity[:place] - barred[:, :place]).argmax(axis=1)
            hit = similarity[nearest] >= thresholds
            taken[hit, place], barred[hit, place] = nearest[hit], np.inf
    return taken


async def from_empty(context: EvalContext) -> MethodOutcome:
    """It meets the questions in the file's order, and holds only what it has asked."""
    vectors, wanted = _vectors(context), (await context.once(first_day)).asked.sum()
    taken, count = sources(vectors, THRESHOLDS), len(context.rows)
    reused = [{j: _reused(context, j, i) for j in set(column.tolist())} for i, column in enumerate(taken.T)]
    grades = await context.grade([list(answers.values()) for answers in reused])
    graded = [dict(zip(answers, row, strict=True)) for answers, row in zip(reused, grades, strict=True)]
    asked = taken == np.arange(count)
    right = np.where(
        asked, context.expert_right, [[graded[i][j] for i, j in enumerate(t)] for t in taken.tolist()]
    )
    unparsed = np.array([[reused[i][j] is None for i, j in enumerate(t)] for t in taken.tolist()])

    # Between two thresholds, the cache is the mix of both that asks as many as `handraise-cold` did.
    asks, tried = np.unique(asked.sum(axis=1), return_index=True)
    mix = np.array([np.interp(wanted, asks, one) for one in np.eye(len(asks))])
    return MethodOutcome(
        [reused[i][j] for i, j in enumerate(taken[tried[mix.argmax()]].tolist())],
        right=mix @ right[tried],
        asked=(share := mix @ asked[tried]),
        unparsed=mix @ unparsed[tried],
        actions={"eval": count - share.sum(), "defer": share.sum()},
        curve=np.interp(np.arange(count + 1), [0, *asks], [0, *right[tried].mean(axis=1)]),
        details={"similarity": float(THRESHOLDS[tried[mix.argmax()]])},
    )


def _vectors(context: EvalContext) -> Array:
    context.need_expert()
    if any(task.kind in ("math", "code") for task in context.exam.tasks.values()):
        raise Unsupported("the answer to one problem in mathematics or code does not carry to another")
    if context.vectors is None:
        raise Unsupported("an encoder is needed")
    return context.vectors


def _reused(context: EvalContext, source: int, place: int) -> str | None:
    """A choice carries over by its text, not by its letter."""
    answer, old, new = (
        context.verdicts[source].answer,
        context.rows[source].question,
        context.rows[place].question,
    )
    if source == place or old.kind != "choice" or answer is None:
        return answer if old.kind == new.kind else None
    chosen = dict(zip(ascii_uppercase, old.choices, strict=False)).get(answer)
    return ascii_uppercase[new.choices.index(chosen)] if chosen in new.choices else None
