"""All that can happen to an episode."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from handraise.policy.base import Plan
from handraise.policy.rationale import Rationale
from handraise.policy.state import State
from handraise.policy.tools import MustAsk
from handraise.questions.types import Reason, Source
from handraise.run.episode import Episode


@dataclass(frozen=True, slots=True)
class Assessment:
    """What the gate made of a verdict."""

    confidence: float | None
    """After calibration."""
    doubt: float = 0.0
    """Its part in the standard error of the run's expected errors."""
    price: float | None = None
    ask_probability: float | None = None
    shift: float = 0.0
    support: float = 0.0
    """What the checks of similar questions said, as in `Neighbourhoods`."""
    must_ask: MustAsk | None = None
    chances: Mapping[str, float] = field(default_factory=dict)
    """Of each label that has an aim of its own, after calibration."""
    cheapest: str | None = None
    """The label to give in place of a likelier one, since missing it would cost more."""
    rationale: Rationale | None = None


@dataclass(frozen=True, slots=True)
class Resumed:
    """A run takes it up again. With a `first_state`, other agents begin it anew."""

    first_state: State | None = None


@dataclass(frozen=True, slots=True)
class Superseded:
    """A run with other settings has taken its question over."""


@dataclass(frozen=True, slots=True)
class Drafted:
    """Its state has grown. While it waits, that only adds to what its ticket and its lesson show."""

    state: State
    recalled: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Judged:
    """The policy has given its verdict or, under the paper's protocol, a round that needs the expert."""

    state: State
    plan: Plan


@dataclass(frozen=True, slots=True)
class SentBack:
    """The policy wants these moves. They are played even if the price changes first, so that every trip back
    buys a draft and a run must end."""

    state: State
    plan: Plan


@dataclass(frozen=True, slots=True)
class Failed:
    """If it is the expert who has failed, the ticket stands."""

    error: str


@dataclass(frozen=True, slots=True)
class Held:
    """The gate keeps it for a later wave."""

    assessment: Assessment
    reason: Reason | None = None


@dataclass(frozen=True, slots=True)
class Released:
    """The team's answer goes out. With none to give, the episode fails."""

    reason: Reason
    assessment: Assessment | None = None


@dataclass(frozen=True, slots=True)
class Refused:
    """Under the paper's protocol, agents that defer cannot have the expert, and keep their own solutions."""

    reason: Reason


@dataclass(frozen=True, slots=True)
class Asked:
    """It waits on a ticket, which it has `opened` or shares."""

    ticket: str
    reason: Reason = "unsure"
    assessment: Assessment | None = None
    opened: bool = False


@dataclass(frozen=True, slots=True)
class AskedAgain:
    """Its expert may have slipped, so its ticket is open again. The answer stands meanwhile."""


@dataclass(frozen=True, slots=True)
class Followed:
    """It takes the drafts and the verdict of another episode that asks the same, and keeps its own costs."""

    lead: Episode
    tokens: int = 0
    """Of the lead's, those that it pays for."""


@dataclass(frozen=True, slots=True)
class Answered:
    """An expert's answer is its result."""

    source: Source
    wording: str | None = None
    """Of a free-text answer."""


@dataclass(frozen=True, slots=True)
class Outdated:
    """Its drafts rest on an approved answer or an article that has changed, or lack newer cases."""


@dataclass(frozen=True, slots=True)
class ExpertReplied:
    """Under the paper's protocol, the answer is only the output of the agents that defer."""

    text: str


@dataclass(frozen=True, slots=True)
class AnswerLost:
    """Its answer was undone, was forgotten or cannot be read. It waits again on the `ticket`, if any."""

    ticket: str | None


Event = (
    Resumed | Superseded | Drafted | Judged | SentBack | Failed | Held | Released | Refused | Asked | Followed
    | AskedAgain | Answered | Outdated | ExpertReplied | AnswerLost
)  # fmt: skip
