"""What holds under any policy: a caller's own answer is the only one to take, and some tools need no vote."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from handraise.policy.base import Odds, Plan, Policy
from handraise.policy.state import Move, State
from handraise.policy.tools import ToolRules
from handraise.questions.chat import TOOL


@dataclass
class Bounded(Policy):
    policy: Policy
    rules: ToolRules

    def __post_init__(self) -> None:
        self.name = self.policy.name

    async def plan(self, state: State, price: float) -> Plan:
        return self._settled(state) or _for_proposal(state, await self.policy.plan(state, price))

    async def plan_all(self, states: Sequence[State], price: float) -> list[Plan]:
        planned = zip(states, await self.policy.plan_all(states, price), strict=True)
        return [self._settled(state) or _for_proposal(state, plan) for state, plan in planned]

    async def weigh(self, state: State, agent: int, price: float) -> Odds:
        return await self.policy.weigh(state, agent, price)

    def _settled(self, state: State) -> Plan | None:
        if (proposal := state.proposal) is not None and proposal >= len(state.drafts):
            return Plan((Move(proposal, "create"),))
        if state.question.kind != TOOL or not (self.rules.never and state.seats):
            return None
        if not state.drafts:
            return Plan((Move(0, "create"),))
        return Plan(take=0, gain=0.0) if self.rules.never_asks(state.question, state.drafts[0]) else None


def _for_proposal(state: State, plan: Plan) -> Plan:
    if (proposal := state.proposal) is None or plan.moves:
        return plan
    own = state.drafts[proposal]
    if own.answer is None:
        return Plan(expert=plan.expert, gain=plan.expert, tokens=plan.tokens)
    if plan.take is not None and state.drafts[plan.take].group == own.group:
        return replace(plan, take=proposal)
    confidence = min(plan.confidence, 1 - plan.confidence) / 2  # the policy prefers another
    return replace(plan, take=proposal, confidence=confidence, gain=plan.expert - confidence)
