"""Methods that rank the questions and send the most urgent to the expert."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from handraise.evaluation.bench import Bench
from handraise.evaluation.choosing import Unsupported
from handraise.evaluation.methods.trained import handraise
from handraise.evaluation.methods.unaided import need_team, single, vote
from handraise.evaluation.metrics import deferral_curve, most_urgent
from handraise.evaluation.outcome import Outcome
from handraise.policy.state import Draft


async def expert_only(bench: Bench) -> Outcome:
    bench.need_expert()
    count = len(bench.rows)
    return Outcome.unaided([None] * count, [False] * count).deferring(np.ones(count), bench.verdicts)


async def random(bench: Bench) -> Outcome:
    bench.need_expert()
    return await ranked(bench, replace(await bench.once(vote), forecasts=None), np.zeros(len(bench.rows)))


async def confidence(bench: Bench) -> Outcome:
    bench.need_expert()
    team = await bench.once(single)
    stated = [_confidence(state.drafts[0]) if state.drafts else None for state in team.states]
    if not any(stated):
        raise Unsupported("the drafts have no log-probabilities")
    sure = np.array([value or 0.0 for value in stated])
    return await ranked(bench, replace(team, forecasts=(sure, team.right)), -sure)


async def margin(bench: Bench) -> Outcome:
    bench.need_expert()
    need_team(bench)
    team = await bench.once(vote)
    return await ranked(bench, team, [-state.margin for state in team.states])


async def oracle(bench: Bench) -> Outcome:
    bench.need_expert()
    team = await bench.once(vote)
    gain = bench.expert_right - team.right
    asks = min(await matched_asks(bench), (gain > 0).sum())
    return await ranked(bench, replace(team, forecasts=None), gain, asks)


async def own_policy(bench: Bench) -> Outcome:
    """At a cost it asks where its own gain is higher, as in a run. One that plays DEFER has asked already."""
    if (policy := bench.cast.roster.policy) is None:
        raise Unsupported("name one with --policy")
    bench.need_drafts()
    team, cost = await bench.play(policy.name, policy), bench.aim.defer_cost
    if not bench.expert or team.asked.any():
        return team
    asks = None if cost is None else min((team.gains > cost).sum(), bench.most_asks)
    return await ranked(bench, team, team.gains, asks)


async def matched_asks(bench: Bench) -> float:
    """As many as Handraise makes. Where it cannot run, the budget or else half."""
    try:
        return float((await bench.once(handraise)).asked.sum())
    except Unsupported:
        return len(bench.rows) / 2 if bench.aim.budget is None else bench.most_asks


async def ranked(bench: Bench, team: Outcome, urgency: ArrayLike, asks: float | None = None) -> Outcome:
    asked = most_urgent(urgency, await matched_asks(bench) if asks is None else asks)
    return team.deferring(asked, bench.verdicts, deferral_curve(urgency, team.right, bench.expert_right))


def _confidence(draft: Draft) -> float | None:
    """The member's own, or else the geometric mean of its tokens' probabilities."""
    if draft.answer is None or draft.confidence is not None:
        return draft.confidence if draft.answer else None
    return math.exp(sum(draft.logprobs) / len(draft.logprobs)) if draft.logprobs else None
