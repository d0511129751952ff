"""Lets the episodes that want a plan at the same moment share one vectorised call."""

import asyncio
from collections.abc import Sequence

from handraise.policy.base import Odds, Plan, Policy
from handraise.policy.state import State


class Together(Policy):
    def __init__(self, policy: Policy) -> None:
        self.name, self._policy = policy.name, policy
        self._gathering: dict[float, tuple[list[State], asyncio.Task[list[Plan]]]] = {}

    async def plan(self, state: State, price: float) -> Plan:
        if price not in self._gathering:
            self._gathering[price] = ([], asyncio.create_task(self._plan_gathered(price)))
        states, plans = self._gathering[price]
        states.append(state)
        place = len(states) - 1
        return (await plans)[place]

    async def _plan_gathered(self, price: float) -> list[Plan]:
        """A new task starts after those that are ready, so by now they have all joined."""
        return await self._policy.plan_all(self._gathering.pop(price)[0], price)

    async def plan_all(self, states: Sequence[State], price: float) -> list[Plan]:
        return await self._policy.plan_all(states, price)

    async def weigh(self, state: State, agent: int, price: float) -> Odds:
        return await self._policy.weigh(state, agent, price)
