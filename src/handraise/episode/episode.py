"""One question's progress. It is plain data, so it can wait as a row and resume in any process."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from handraise.episode.agents import Agents
from handraise.errors import QuestionError
from handraise.policy.base import Plan, Policy
from handraise.policy.cues import CUE_GROUPS
from handraise.policy.state import Draft, Move, State
from handraise.questions.types import Reason, Source

Stage = Literal["drafting", "held", "waiting", "answered", "failed"]
"""A held episode has a verdict on which the gate has yet to rule; a waiting one has a ticket."""


@dataclass(slots=True, eq=False)
class Episode:
    key: str
    state: State
    row: tuple[str, str]
    """The file and id under which it first came."""
    copies: int = 1
    """How many rows of the file ask exactly this."""
    team: str = ""
    stage: Stage = "drafting"
    plan: Plan | None = None
    """The verdict or, under the paper's protocol, a round that waits for the expert."""
    confidence: float | None = None
    doubt: float = 0.0
    source: Source | None = None
    reason: Reason | None = None
    price: float | None = None
    ask_probability: float | None = None
    ticket: str | None = None
    asked: bool = False
    """It opened its ticket, where others share it."""
    error: str | None = None
    attempt: int = 0
    recalled: set[str] = field(default_factory=set)
    """The keys of the remembered cases that its prompts held."""

    async def advance(
        self, agents: Agents, policy: Policy, price: float, expert: str | None, stepped: Callable[[], None]
    ) -> None:
        """The HILA loop: play the policy's moves until it gives a verdict, or a round needs the expert."""
        refused = self.reason in ("budget_spent", "no_expert")
        plan = self.plan if self.plan and self.plan.moves else await self._consult(policy, price)
        while plan.moves and (expert is not None or refused or not defers(plan.moves)):
            self.state, self.plan = await agents.step(self.state, plan.moves, expert), None
            stepped()
            plan = await self._consult(policy, price)
        self.plan, self.stage = plan, "held"

    async def _consult(self, policy: Policy, price: float) -> Plan:
        plan = await policy.plan(self.state, price)
        drafts = self.state.drafts
        if plan.take is not None and plan.take not in range(len(drafts)):
            raise QuestionError(f"the policy took draft {plan.take} of {len(drafts)}")
        if plan.tokens:
            self.state = replace(self.state, tokens=self.state.tokens + plan.tokens)
        return plan

    @property
    def taken(self) -> Draft | None:
        """The team's best draft that has an answer."""
        take = self.state.leader if self.plan is None or self.plan.moves else self.plan.take
        return None if take is None or self.state.drafts[take].answer is None else self.state.drafts[take]

    def trace(self) -> list[dict[str, Any]]:
        """Every step's moves with their drafts and cues, then the verdict and the gate's ruling."""
        events: list[dict[str, Any]] = []
        for number, moves in enumerate(self.state.history, 1):
            state = self.state.after(number)
            for move in moves:
                assert move.draft is not None
                draft = state.drafts[move.draft]
                cues = {name: group(state, move.draft) for name, group in CUE_GROUPS.items()}
                events.append(
                    {"event": "move", "step": number, **asdict(draft), **asdict(move), "cues": cues}
                )
        if self.plan and not self.plan.moves:
            events.append(
                {
                    "event": "verdict",
                    "take": self.plan.take,
                    "confidence": self.plan.confidence,
                    "gain": self.plan.gain,
                }
            )
        if self.reason:
            ruling = {"reason": self.reason, "price": self.price, "ask_probability": self.ask_probability}
            events.append({"event": "gate", **ruling, "ticket": self.ticket})
        return events


def defers(moves: tuple[Move, ...]) -> bool:
    return any(move.action == "defer" for move in moves)
