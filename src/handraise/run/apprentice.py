"""The apprentice's seat. It drafts before any other model, and again when it has a new adapter."""

from dataclasses import replace

from handraise.policy.base import Plan
from handraise.policy.state import EXPERT, Move, State

APPRENTICE = "apprentice"
SURE_ALONE = 0.95
"""Below this, another member must draft too. The policy would credit it with its team's good record."""


def with_apprentice(state: State, plan: Plan, price: float) -> Plan:
    """Its draft is the cheapest, so it is tried before another model's or a person's."""
    last = len(state.seats) - 1
    if last < 0 or not state.seats[last].is_apprentice:
        return plan
    if last not in state.standing:
        is_sure = not plan.moves and plan.take is not None and plan.gain <= price
        return plan if is_sure else replace(plan, moves=state.create([last]))
    if plan.moves or plan.take is None:
        return plan
    own, group = state.drafts[state.standing[last]], state.drafts[plan.take].group
    is_alone = all(draft is own for draft in state.drafts if draft.group == group)
    if is_alone and (own.confidence or 0) < SURE_ALONE:
        return replace(plan, moves=state.create(state.undrafted[:1]))
    return plan


def reseated(state: State, first: State) -> State:
    """`first`, with the first drafts of those agents whom a new adapter has left as they were."""
    if all(seat.adapter is None for seat in (*state.seats, *first.seats)):
        return first
    same = {
        agent for agent, (old, new) in enumerate(zip(state.seats, first.seats, strict=False)) if old == new
    }
    kept = tuple(d for d in state.drafts if d.agent in same and not d.revision and d.member != EXPERT)
    if not kept:
        return replace(first, tokens=state.tokens)
    history = tuple((Move(draft.agent, "create", place),) for place, draft in enumerate(kept))
    return replace(first, drafts=kept, history=history, tokens=state.tokens, passages=state.passages)
