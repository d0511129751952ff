"""One question's progress. It is plain data, so it can wait as a row and resume in any process."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from pydantic import TypeAdapter

from handraise.policy.base import Plan
from handraise.policy.cues import CUE_GROUPS
from handraise.policy.rationale import Rationale
from handraise.policy.state import EXPERT, Draft, State
from handraise.policy.tools import MustAsk
from handraise.questions.types import Question, Reason, Source, wording_of
from handraise.run.explaining import explain

Stage = Literal["drafting", "held", "waiting", "answered", "failed", "superseded"]
"""A held episode has a verdict on which the gate has yet to rule, and a waiting one has a ticket.
A superseded one was unfinished when a run with other settings took its question over."""


@dataclass(frozen=True, slots=True, eq=False)
class Episode:
    """Only `transition` gives it another stage."""

    key: str
    state: State
    row: tuple[str, str] = ("", "")
    """The file and id under which it first came."""
    copies: int = 1
    """How many rows of the file ask exactly this."""
    team: str = ""
    last_answer: int = 0
    """The id of the home's last answer when it came. A later one was given with this episode in view."""
    stage: Stage = "drafting"
    plan: Plan | None = None
    """The verdict, or the moves that are to be played next."""
    confidence: float | None = None
    doubt: float = 0.0
    source: Source | None = None
    reason: Reason | None = None
    price: float | None = None
    ask_probability: float | None = None
    shift: float = 0.0
    support: float = 0.0
    must_ask: MustAsk | None = None
    """Why its call of a tool may not go out unseen, whatever the caps or the deadline."""
    chances: Mapping[str, float] = field(default_factory=dict)
    cheapest: str | None = None
    rationale: Rationale | None = None
    """All three as in `Assessment`."""
    ticket: str | None = None
    asked: bool = False
    """It opened its ticket, where others share it."""
    asked_again: int = 0
    was_answered: bool = False
    """An expert answered this very row under other settings, so here the answer is no repeat."""
    error: str | None = None
    attempt: int = 0
    recalled: frozenset[str] = frozenset()
    """The keys of the remembered cases that its prompts held."""
    repeated: str | None = None
    """The wording of the free-text answer that it got from memory."""

    @property
    def question(self) -> Question:
        return self.state.question

    @property
    def is_undecided(self) -> bool:
        return self.stage in ("drafting", "held")

    @property
    def can_restart(self) -> bool:
        """Nothing has been given out or asked, so other agents may begin it anew."""
        return self.stage not in ("waiting", "answered")

    @property
    def verdict(self) -> Plan | None:
        return self.plan if self.plan and not self.plan.moves else None

    @property
    def taken(self) -> Draft | None:
        """The team's best answer, as a draft."""
        if self.cheapest and self.verdict:
            return self.state.draft_for(self.cheapest)
        taken = (self.verdict or Plan(take=self.state.leader)).taken(self.state)
        return taken if taken and taken.answer is not None else None

    @property
    def wording(self) -> str | None:
        """Of the approved answer that it gives, or would."""
        if self.source == "memory":
            return self.repeated
        return wording_of(taken.answer or "") if (taken := self.taken) and taken.approved else None

    @property
    def delivered(self) -> Draft | None:
        """The best draft as it goes out. An approved answer is as written, unless a draft has fitted it."""
        if (taken := self.taken) is None or not taken.approved:
            return taken
        fitted = next((d for d in self.state.drafts if d.fitted and d.answer == taken.answer), None)
        text = (fitted.text if fitted else taken.answer or "").strip()
        return replace(taken, text=text, answer=text)

    @property
    def expert_draft(self) -> Draft | None:
        """Under the paper's protocol, the expert's answer as an agent's output."""
        return next((draft for draft in self.state.drafts if draft.member == EXPERT), None)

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
        if verdict := self.verdict:
            events.append(
                {
                    "event": "verdict",
                    "take": verdict.take,
                    "confidence": verdict.confidence,
                    "gain": verdict.gain,
                }
                | ({"correction": verdict.correction} if verdict.correction else {})
            )
        if self.reason or self.rationale:
            reason = self.reason or "unsure"  # as a held one's result has it
            ruling = {"reason": reason, "price": self.price, "ask_probability": self.ask_probability}
            forced = {"must_ask": self.must_ask} if self.must_ask else {}
            cheapest = {"cheapest": self.cheapest} if self.cheapest else {}
            said = {"why": explain(self), "ticket": self.ticket}
            events.append({"event": "gate", **ruling, **said, **forced, **cheapest})
        return events


EPISODE = TypeAdapter(Episode)
