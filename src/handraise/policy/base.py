"""The protocol of a policy. Subclass it to inherit the defaults."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from handraise.policy.state import Draft, Move, State


@dataclass(frozen=True, slots=True)
class Plan:
    """The next moves or, with none, the team's verdict, from which the gate decides whether to ask."""

    moves: tuple[Move, ...] = ()
    take: int | None = None
    """The best draft; None if no draft has an answer."""
    confidence: float = 0.0
    """The chance that it is right."""
    gain: float = 1.0
    """How much more often asking would end right."""
    expert: float = 1.0
    """The chance that the expert is right."""
    tokens: int = 0
    """Spent on deciding."""
    correction: str | None = None
    """A listed answer that no draft gave. It takes the best draft's place, and `confidence` is in it."""
    chances: Mapping[str, float] = field(default_factory=dict)
    """Of the likeliest listed answers."""

    def taken(self, state: State) -> Draft | None:
        if self.correction:
            return state.draft_for(self.correction)
        return None if self.take is None else state.drafts[self.take]


@dataclass(frozen=True, slots=True)
class Odds:
    """One agent's distribution over its moves."""

    moves: Mapping[Move, float]
    tokens: int = 0


class Policy(Protocol):
    name: str

    async def plan(self, state: State, price: float) -> Plan:
        """What the team does next. `price` is the present cost of one ask, in wrong answers."""
        ...

    async def plan_all(self, states: Sequence[State], price: float) -> list[Plan]:
        return list(await asyncio.gather(*(self.plan(state, price) for state in states)))

    async def weigh(self, state: State, agent: int, price: float) -> Odds:
        """One agent's choice under the paper's protocol. By default it follows the team's plan."""
        plan = await self.plan(state, price)
        if plan.moves and state.can_create(agent):
            move = Move(agent, "create")
        elif plan.gain > price:
            move = Move(agent, "defer")
        else:
            move = Move(agent, "eval", state.standing[agent] if plan.take is None else plan.take)
        return Odds({move: 1.0}, plan.tokens)


def options(state: State, agent: int) -> list[Move]:
    """An agent's actions after the first round: EVAL of each agent's standing draft, CREATE and DEFER."""
    endorse = [Move(agent, "eval", draft) for draft in sorted(set(state.standing.values()))]
    return [*endorse, *state.create([agent]), Move(agent, "defer")]
