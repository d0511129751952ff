"""HILA's protocol as published: every agent samples an action each round, and a vote decides."""

import asyncio
import random
from dataclasses import replace

from handraise.policy.base import Plan, Policy
from handraise.policy.margin import by_vote
from handraise.policy.state import State
from handraise.questions.types import digest


class PaperProtocol(Policy):
    def __init__(self, policy: Policy, seed: int = 0) -> None:
        self.policy = policy
        self.seed = seed
        self.name = f"{policy.name} (paper)"

    async def plan(self, state: State, price: float) -> Plan:
        if first_round := state.create(state.undrafted):
            return Plan(first_round)
        if state.round >= state.rounds or not state.seats:
            return replace(by_vote(state), gain=0.0)
        choices = await asyncio.gather(*(self.policy.weigh(state, a, price) for a in range(len(state.seats))))
        dice = random.Random(digest(self.seed, state.question.key, state.round))
        moves = tuple(dice.choices(list(odds.moves), list(odds.moves.values()))[0] for odds in choices)
        return Plan(moves, tokens=sum(odds.tokens for odds in choices))
