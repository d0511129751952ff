"""The default policy: it estimates how often each action ends right, and takes the best after costs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from handraise.policy.base import Odds, Plan, Policy, options
from handraise.policy.rewards import TEMPERATURE, Costs
from handraise.policy.state import EXPERT, Move, State
from handraise.policy.value_model import ValueModel
from handraise.policy.vocabulary import Array
from handraise.policy.worth import FIRST_DRAFT, NOTHING, after, look_up, revising

__all__ = ["ValueModel", "ValuePolicy"]

FIRST_DRAFT_SHARE = 0.25
"""Of the cost of CREATE, what an agent's first draft costs: its prompt holds no other solutions."""
DEAREST_CREATE = 1 / 3
"""CREATE costs at most this share of an ask, so that drafting stays the cheaper when the price falls."""
LEAST_COST = 0.004
STATES_AT_ONCE = 2048


class ValuePolicy(Policy):
    name = "value"

    def __init__(self, model: ValueModel | None = None, costs: Costs | None = None) -> None:
        self.model = model or ValueModel.prior()
        self.costs = costs or Costs()

    async def plan(self, state: State, price: float) -> Plan:
        return self._plans([state], price)[0]

    async def plan_all(self, states: Sequence[State], price: float) -> list[Plan]:
        batches = (states[start : start + STATES_AT_ONCE] for start in range(0, len(states), STATES_AT_ONCE))
        return [plan for batch in batches for plan in self._plans(batch, price)]

    async def weigh(self, state: State, agent: int, price: float) -> Odds:
        team, expert = self.model.assess([state])
        chance = {d.group: team.chances[0, i] for i, d in enumerate(state.drafts) if team.chances[0, i]}
        chance |= {d.group: expert[0] for d in state.drafts if d.member == EXPERT and d.group is not None}

        def right(move: Move) -> float:
            if move.draft is not None:
                return float(chance.get(state.drafts[move.draft].group, 0.0))
            if move.action == "defer":
                return float(expert[0])
            if not chance:
                return 0.5
            worth = look_up(self._table(state, agent), team.confidence, _bar(expert, price))
            return min(1.0, float(team.confidence[0] + worth[0]))

        costs, moves = Costs(price if price < 1 else np.inf, self.costs.create), options(state, agent)
        rewards = np.array([costs.reward(move.action, right(move)) for move in moves])
        shares = np.exp((rewards - rewards.max()) / TEMPERATURE)
        return Odds(dict(zip(moves, (shares / shares.sum()).tolist(), strict=True)))

    def _plans(self, states: Sequence[State], price: float) -> list[Plan]:
        plans = self.model.verdicts(states)
        confidence, expert = np.array([(plan.confidence, plan.expert) for plan in plans]).T
        alike = defaultdict(list)
        for place, state in enumerate(states):
            alike[state.seats, state.rounds, state.history, state.needless].append(place)
        for places in alike.values():
            chosen = self._next(states[places[0]], confidence[places], expert[places], price)
            for place, moves in zip(places, chosen, strict=False):
                plans[place] = replace(plans[place], moves=moves) if moves else plans[place]
        return plans

    def _next(self, state: State, confidence: Array, expert: Array, price: float) -> list[tuple[Move, ...]]:
        """Who drafts next, if anyone, in each of the states that share this one's seats and history."""
        moves = tuple(move for move in state.create() if move.agent not in state.needless)
        if not moves:
            return []
        bar = _bar(expert, price)
        tables = np.array([self._table(state, move.agent) for move in moves])
        first = np.array([move.agent not in state.standing for move in moves])
        create = max(min(self.costs.create, price * DEAREST_CREATE), LEAST_COST)
        cost = create * np.where(first, FIRST_DRAFT_SHARE, 1)
        profit = look_up(tables, confidence, bar) - cost[:, None]
        # Where no single draft would lift an answer over the bar, the rest of the round together may.
        rest = look_up(self.model.table(after(_drafted(state), None), NOTHING), confidence, bar)
        wanted = (profit > 0) | (first[:, None] & (rest > cost[first].sum()))
        wanted |= (confidence == 0) & (first if first.any() else ~first)[:, None]
        merit = profit + look_up(tables, confidence, np.zeros_like(bar))
        choice = np.where(wanted.any(axis=0), np.where(wanted, merit, -np.inf).argmax(axis=0), -1)
        steps: list[tuple[Move, ...]] = [*((move,) for move in moves), ()]
        return [steps[index] for index in choice.tolist()]

    def _table(self, state: State, agent: int) -> Array:
        member = state.seats[agent].member
        if agent in state.standing:
            return self.model.table(revising(member), NOTHING)
        return self.model.table(after(_drafted(state), member), FIRST_DRAFT)


def _drafted(state: State) -> list[str]:
    return [state.seats[agent].member for agent in state.standing]


def _bar(expert: Array, price: float) -> Array:
    """What asking yields. At a price of 1 that is nothing, as with no expert."""
    return np.asarray(np.maximum(expert - price, 0))
