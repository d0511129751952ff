"""Baselines that rank the questions and send the most urgent to the expert, as many as Handraise sent."""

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
    return await _ranked(bench, replace(await bench.once(vote), forecasts=None), np.zeros(len(bench.rows)))


async def confidence(bench: Bench) -> Outcome:
    bench.need_expert()
    team = await bench.once(single)
    stated = [_confidence(state.drafts[0]) if state.drafts else None for state in team.states]
    if not any(stated):
        raise Unsupported("the drafts have no log-probabilities")
    sure = np.array([value or 0.0 for value in stated])
    return await _ranked(bench, replace(team, forecasts=(sure, team.right)), -sure)


async def margin(bench: Bench) -> Outcome:
    bench.need_expert()
    need_team(bench)
    team = await bench.once(vote)
    return await _ranked(bench, team, [-state.margin for state in team.states])


async def oracle(bench: Bench) -> Outcome:
    bench.need_expert()
    team = await bench.once(vote)
    gain = bench.expert_right - team.right
    return await _ranked(bench, replace(team, forecasts=None), gain, most=(gain > 0).sum())


async def own_policy(bench: Bench) -> Outcome:
    if (policy := bench.cast.roster.policy) is None:
        raise Unsupported("name one with --policy")
    bench.need_drafts()
    team = await bench.play(policy.name, policy)
    return await _ranked(bench, team, team.gains) if bench.expert and not team.asked.any() else team


async def matched_asks(bench: Bench) -> float:
    return float((await bench.once(handraise)).asked.sum())


async def _ranked(bench: Bench, team: Outcome, urgency: ArrayLike, most: float = math.inf) -> Outcome:
    asked = most_urgent(urgency, min(await matched_asks(bench), most))
    return team.deferring(asked, bench.verdicts, deferral_curve(urgency, team.right, bench.expert_right))


def _confidence(draft: Draft) -> float | None:
    """The member's own, or else the geometric mean of its tokens' probabilities."""
    if draft.answer is None or draft.confidence is not None:
        return draft.confidence if draft.answer else None
    return math.exp(sum(draft.logprobs) / len(draft.logprobs)) if draft.logprobs else None
