"""The HILA loop: the policy chooses moves and the agents play them, until it gives a verdict."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from handraise.errors import QuestionError
from handraise.gathering import gathered
from handraise.learning.learner import Snapshot
from handraise.policy.base import Plan, Policy
from handraise.policy.bounded import Bounded
from handraise.policy.paper import PaperProtocol
from handraise.policy.state import State
from handraise.policy.together import Together
from handraise.policy.value import ValueModel, ValuePolicy
from handraise.run.agents import Agents
from handraise.run.apprentice import with_apprentice
from handraise.run.config import RunConfig
from handraise.run.episode import Episode
from handraise.run.events import Drafted, Failed, Judged
from handraise.run.records import with_field_chances
from handraise.run.student import STUDENT, with_guesses
from handraise.run.transitions import transition

if TYPE_CHECKING:
    from handraise.learning.memory.student import Pool

FEW = 64
"""So many states are judged sooner than a thread could take them over."""


@lru_cache(16)
def _value_policy(model: ValueModel) -> Policy:
    """One for each model, so that the questions of a service share its calls."""
    return Together(ValuePolicy(model))


def policy_for(config: RunConfig, snapshot: Snapshot, given: Policy | None) -> Policy:
    """The value policy is not `given`, since it is whatever has been learned."""
    policy = given or _value_policy(snapshot.learned.model)
    return PaperProtocol(policy, config.seed) if config.paper else Bounded(policy, config.tool_rules)


async def draft(
    episode: Episode, agents: Agents, policy: Policy, price: float, expert: str | None = None
) -> AsyncIterator[Drafted | Judged]:
    """Yields each step, and then the verdict or a round that needs the expert, whose answer is `expert`."""
    state, plan = episode.state, episode.plan
    can_defer = expert is not None or episode.reason in ("budget_spent", "no_expert")
    if plan is None or not plan.moves:
        state, plan = await _consult(policy, state, price)
    while plan.moves and (can_defer or all(move.action != "defer" for move in plan.moves)):
        state = await agents.step(state, plan.moves, expert)
        yield Drafted(state, frozenset(agents.recalled))
        state, plan = await _consult(policy, state, price)
    yield Judged(state, plan)


async def drafted(
    episode: Episode, agents: Agents, policy: Policy, price: float, expert: str | None = None
) -> Episode:
    """For an episode that is not stored. It ends held, or failed."""
    try:
        async for event in draft(episode, agents, policy, price, expert):
            episode = transition(episode, event)
    except QuestionError as error:
        return transition(episode, Failed(str(error)))
    return episode


async def plan_again(
    episodes: Sequence[Episode],
    config: RunConfig,
    snapshot: Snapshot,
    price: float,
    pool: "Pool | None" = None,
) -> list[tuple[State, Plan]]:
    """The student and the value policy cost nothing, so they look again whenever they have learned."""
    states: Sequence[State] = [episode.state for episode in episodes]
    if not states:
        return []
    if snapshot.field_models or any(STUDENT in state.seats for state in states):
        may_block = any(snapshot.kinds[task].slow for task in snapshot.students)
        if may_block or len(states) > FEW:
            states = await asyncio.to_thread(_looked_at, states, snapshot, pool)
        else:
            learned = (*snapshot.students.values(), *snapshot.field_models.values(), snapshot.library)
            key = tuple(map(id, (*learned, *snapshot.kinds.values(), pool)))
            states = await gathered(key, partial(_looked_at_now, snapshot, pool), states)
    policy = Bounded(_value_policy(snapshot.learned.model), config.tool_rules)
    planned = zip(states, await policy.plan_all(states, price), strict=True)
    return [(state, with_apprentice(state, plan, price)) for state, plan in planned]


def _looked_at(states: Sequence[State], snapshot: Snapshot, pool: "Pool | None") -> list[State]:
    return with_field_chances(with_guesses(states, snapshot, pool), snapshot)


async def _looked_at_now(snapshot: Snapshot, pool: "Pool | None", states: Sequence[State]) -> list[State]:
    return _looked_at(states, snapshot, pool)


async def _consult(policy: Policy, state: State, price: float) -> tuple[State, Plan]:
    plan = with_apprentice(state, await policy.plan(state, price), price)
    if plan.take is not None and plan.take not in range(len(state.drafts)):
        raise QuestionError(f"the policy took draft {plan.take} of {len(state.drafts)}")
    return replace(state, tokens=state.tokens + plan.tokens) if plan.tokens else state, plan
