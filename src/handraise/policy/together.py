"""Lets the episodes that want a plan at the same moment share one vectorised call."""

from collections.abc import Sequence
from functools import partial

from handraise.gathering import gathered
from handraise.policy.base import Odds, Plan, Policy
from handraise.policy.state import State


class Together(Policy):
    def __init__(self, policy: Policy) -> None:
        self.name, self._policy = policy.name, policy

    async def plan(self, state: State, price: float) -> Plan:
        return (await self.plan_all([state], price))[0]

    async def plan_all(self, states: Sequence[State], price: float) -> list[Plan]:
        return [*await gathered((self, price), partial(self._policy.plan_all, price=price), states)]

    async def weigh(self, state: State, agent: int, price: float) -> Odds:
        return await self._policy.weigh(state, agent, price)
