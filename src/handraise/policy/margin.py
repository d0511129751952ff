"""Every agent drafts once, and the team asks where the vote is split."""

from handraise.policy.base import Plan, Policy
from handraise.policy.state import State


def by_vote(state: State) -> Plan:
    """The vote's winner, with a confidence that falls below 0.7 at any dissent or missing answer."""
    if state.leader is None:
        return Plan()
    voters = len(state.standing)
    confidence = 1 - 1 / (2 * voters + 2) if state.margin == 1 else 0.35 + 0.35 * state.margin
    return Plan(take=state.leader, confidence=confidence, gain=1 - confidence)


class MarginPolicy(Policy):
    name = "margin"

    async def plan(self, state: State, price: float) -> Plan:
        first_round = state.create(state.undrafted)
        return Plan(first_round) if first_round else by_vote(state)
