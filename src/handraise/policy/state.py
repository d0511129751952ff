"""The state of one episode. Training and inference read the same one."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from handraise.questions.types import Passage, Question

Action = Literal["eval", "create", "defer"]
EXPERT = "expert"
LEARNED = "learned"
"""The member that an answer is put down to if no draft gave it."""
AMISS = "amiss"
"""A draft's signal: code can tell that something is wrong with it, however many drafts agree."""
CONTRADICTED = "a_person_answered_otherwise"


@dataclass(frozen=True, slots=True)
class Seat:
    """One agent's place in the team."""

    member: str
    tries: int
    """How many drafts it can write for one question."""
    free: bool = False
    """It costs no tokens, so it drafts before the policy is consulted."""
    proposes: bool = False
    """It brings the answer that is to be checked. The other agents only vote on that."""
    adapter: int | None = None
    """The version that it drafts with, where a new one leaves the team the same."""
    is_apprentice: bool = False
    """It writes its likeliest answer, as it was trained to, and says how sure it is. Its seat is the last."""


@dataclass(frozen=True, slots=True)
class Draft:
    agent: int
    member: str
    text: str
    answer: str | None
    group: int | None
    """Drafts of one group agree. A draft without an answer has no group and agrees with none."""
    revision: bool = False
    """Written with the others in view, so its agreement with them is no independent evidence."""
    cut_off: bool = False
    tokens: int = 0
    logprobs: tuple[float, ...] = ()
    confidence: float | None = None
    signals: Mapping[str, float] = field(default_factory=dict)
    approved: bool = False
    """Its answer is an approved one, as written, whatever words its text has."""
    fitted: bool = False
    """Its text has been checked to say what that answer says and no more, so it may go out instead."""
    wants_vote: bool = False
    """The student's: the question has words that are new to its choice, so a model must confirm that."""
    offered: tuple[str, ...] = ()
    """The wordings of the approved answers that its writer could choose from."""
    cites: tuple[int, ...] = ()
    """Those of the state's passages that it rests on."""
    fields: Mapping[str, float] = field(default_factory=dict)
    """For a record, the chance that each field is right, going by this draft alone."""
    probabilities: Mapping[str, float] = field(default_factory=dict)
    """Where answers can be listed: its writer's probability of each, or of the likeliest."""
    scored: bool = False
    """Those are a model's own, of labels. More samples from that model would tell nothing new."""


@dataclass(frozen=True, slots=True)
class Move:
    agent: int
    action: Action
    draft: int | None = None
    """The draft that EVAL endorses. In `State.history`, the move's output whatever its action."""


@dataclass(frozen=True, slots=True)
class State:
    question: Question
    seats: tuple[Seat, ...]
    rounds: int
    """The most moves that one agent may make."""
    drafts: tuple[Draft, ...] = ()
    history: tuple[tuple[Move, ...], ...] = ()
    """The steps so far. The moves of one step are simultaneous."""
    tokens: int = 0
    passages: tuple[Passage, ...] | None = None
    """What the documents say about the question, the most relevant first. None until they are searched."""
    embedding: Annotated[Any, Field(exclude=True)] = field(default=None, compare=False, repr=False)
    """The question's unit vector, if there is an encoder. It is stored apart."""
    memo: Annotated[Any, Field(exclude=True)] = field(
        default_factory=list, init=False, compare=False, repr=False
    )
    """Private to `features.evidence`, which reads each state once. `replace` starts it afresh."""

    def outputs(self, agent: int) -> list[int]:
        """The drafts that the agent has stood behind, one for each of its rounds."""
        return [m.draft for step in self.history for m in step if m.agent == agent and m.draft is not None]

    @property
    def standing(self) -> dict[int, int]:
        """The draft that each agent now stands behind."""
        return {m.agent: m.draft for step in self.history for m in step if m.draft is not None}

    @property
    def proposal(self) -> int | None:
        """The place of the draft that is to be checked, which is the first that is not free."""
        return next((agent for agent, seat in enumerate(self.seats[:2]) if seat.proposes), None)

    @property
    def round(self) -> int:
        """How many rounds the furthest agent has finished."""
        return max((len(self.outputs(agent)) for agent in range(len(self.seats))), default=0)

    @property
    def undrafted(self) -> list[int]:
        """The agents that have not yet drafted."""
        standing = self.standing
        return [agent for agent in range(len(self.seats)) if agent not in standing]

    @property
    def needless(self) -> frozenset[int]:
        """The agents yet to draft whose model has already given its probabilities."""
        scored = {draft.member for draft in self.drafts if draft.scored}
        return (
            frozenset(a for a in self.undrafted if self.seats[a].member in scored) if scored else frozenset()
        )

    def can_create(self, agent: int) -> bool:
        written = sum(draft.agent == agent and draft.member != EXPERT for draft in self.drafts)
        return written < self.seats[agent].tries and len(self.outputs(agent)) < self.rounds

    def create(self, agents: Iterable[int] | None = None) -> tuple[Move, ...]:
        """CREATE for each of these agents (by default all) that can still draft."""
        agents = range(len(self.seats)) if agents is None else agents
        return tuple(Move(agent, "create") for agent in agents if self.can_create(agent))

    def after(self, steps: int | None) -> "State":
        """The state as it was after its first steps."""
        if steps is None or steps >= len(self.history):
            return self
        history = self.history[:steps]
        written = max((m.draft + 1 for step in history for m in step if m.draft is not None), default=0)
        return replace(self, drafts=self.drafts[:written], history=history)

    def draft_for(self, answer: str) -> Draft:
        """The first that gives this listed answer, or else one that stands for the experts' teaching."""
        own = (draft for draft in self.drafts if draft.answer == answer and draft.member != EXPERT)
        return next(own, None) or Draft(-1, LEARNED, answer, answer, -1)

    def undrafted_again(self) -> "State":
        """As it was before any draft or search, but for what it has cost."""
        return State(self.question, self.seats, self.rounds, tokens=self.tokens)

    def votes(self) -> list[tuple[int, int]]:
        """A draft and the votes for each standing answer, most votes first; ties go to the earlier agent."""
        answered = [i for _, i in sorted(self.standing.items()) if self.drafts[i].group is not None]
        speaker = {self.drafts[i].group: i for i in reversed(answered)}
        counts = Counter(self.drafts[i].group for i in answered)
        return [(speaker[group], count) for group, count in counts.most_common()]

    @property
    def leader(self) -> int | None:
        """The draft that wins the vote, if any has an answer."""
        return next((draft for draft, _ in self.votes()), None)

    @property
    def margin(self) -> float:
        """The leader's votes less the runner-up's, as a share of the agents that have drafted."""
        first, second, *_ = [*(count for _, count in self.votes()), 0, 0]
        return (first - second) / max(1, len(self.standing))


STATE = TypeAdapter(State)
"""Reads and writes a state as JSON."""
