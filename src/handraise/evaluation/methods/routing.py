"""Methods that rank the questions and send the most urgent to the expert."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from handraise.evaluation.choosing import Unsupported
from handraise.evaluation.context import EvalContext
from handraise.evaluation.methods.trained import handraise
from handraise.evaluation.methods.unaided import need_team, single, vote
from handraise.evaluation.metrics import deferral_curve, most_urgent
from handraise.evaluation.outcome import MethodOutcome
from handraise.policy.state import Draft


async def expert_only(context: EvalContext) -> MethodOutcome:
    context.need_expert()
    count = len(context.rows)
    return MethodOutcome.unaided([None] * count, [False] * count).deferring(np.ones(count), context.verdicts)


async def random(context: EvalContext) -> MethodOutcome:
    context.need_expert()
    return await ranked(
        context, replace(await context.once(vote), forecasts=None), np.zeros(len(context.rows))
    )


async def confidence(context: EvalContext) -> MethodOutcome:
    context.need_expert()
    team = await context.once(single)
    stated = [_confidence(state.drafts[0]) if state.drafts else None for state in team.states]
    if not any(stated):
        raise Unsupported("the drafts have no log-probabilities")
    sure = np.array([value or 0.0 for value in stated])
    return await ranked(context, replace(team, forecasts=(sure, team.right)), -sure)


async def margin(context: EvalContext) -> MethodOutcome:
    context.need_expert()
    need_team(context)
    team = await context.once(vote)
    return await ranked(context, team, [-state.margin for state in team.states])


async def oracle(context: EvalContext) -> MethodOutcome:
    context.need_expert()
    team = await context.once(vote)
    gain = context.expert_right - team.right
    asks = min(await matched_asks(context), (gain > 0).sum())
    return await ranked(context, replace(team, forecasts=None), gain, asks)


async def own_policy(context: EvalContext) -> MethodOutcome:
    """At a cost it asks where its own gain is higher, as in a run. One that plays DEFER has asked already."""
    if (policy := context.models.roster.policy) is None:
        raise Unsupported("name one with --policy")
    context.need_drafts()
    team, cost = await context.play(policy.name, policy), context.aim.defer_cost
    if not context.expert or team.asked.any():
        return team
    asks = None if cost is None else min((team.gains > cost).sum(), context.most_asks)
    return await ranked(context, team, team.gains, asks)


async def matched_asks(context: EvalContext) -> float:
    """As many as Handraise makes. Where it cannot run, the budget or else half."""
    try:
        return float((await context.once(handraise)).asked.sum())
    except Unsupported:
        return len(context.rows) / 2 if context.aim.budget is None else context.most_asks


async def ranked(
    context: EvalContext, team: MethodOutcome, urgency: ArrayLike, asks: float | None = None
) -> MethodOutcome:
    asked = most_urgent(urgency, await matched_asks(context) if asks is None else asks)
    return team.deferring(asked, context.verdicts, deferral_curve(urgency, team.right, context.expert_right))


def _confidence(draft: Draft) -> float | None:
    """The member's own, or else the geometric mean of its tokens' probabilities."""
    if draft.answer is None or draft.confidence is not None:
        return draft.confidence if draft.answer else None
    return math.exp(sum(draft.logprobs) / len(draft.logprobs)) if draft.logprobs else None
