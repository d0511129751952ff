"""A question, the row that it came in, and its result."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["answered", "waiting", "failed"]
Source = Literal["team", "expert", "memory"]
Reason = Literal["sure", "unsure", "audit", "budget_spent", "no_expert", "never_ask", "shadow"]
CALLER = "caller"
"""The member that stands for whoever brings an answer of their own to be checked."""
OWN_DRAFT = "draft "
"""Begins the `proposal` of a question that came with such an answer."""


def digest(*parts: object) -> str:
    """A stable name for JSON-like content."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def wording_of(text: str) -> str:
    """A name that texts share if they differ only in their spacing."""
    return digest(text.split())[:20]


@dataclass(frozen=True, slots=True)
class Question:
    """All that deciding code may see. The gold and the expert's answer stay behind in the `Row`."""

    text: str
    kind: str | None = None
    choices: tuple[str, ...] = ()
    context: str | None = None
    topic: str | None = None
    hint: str | None = None
    scope: str = ""
    task: str = ""
    """Set by the team: the same message under other labels, or another schema, is another question."""

    proposal: str = ""
    """A hash of the drafts that came with it, if the team replays them. An approval is for those alone."""
    occasion: int = 0
    """How many earlier answers to these words have lapsed. After each, they are another question."""
    chat: str = ""
    """A conversation with tools, as `Chat.as_text` gives it."""

    @property
    def key(self) -> str:
        """Whose question it is and what it asks. Tickets and experts' answers are filed under it."""
        parts = (self.scope, self.task, self.text.strip(), self.choices, (self.context or "").strip())
        return digest(*parts, *filter(None, (self.proposal, self.occasion, self.chat)))

    @property
    def is_blank(self) -> bool:
        """A file's row can lack its question. It then fails, and the others go on."""
        return not self.text

    @property
    def has_own_draft(self) -> bool:
        """It came with an answer, and no other may go out unless a person gives it."""
        return self.proposal.startswith(OWN_DRAFT)

    @property
    def full_text(self) -> str:
        """The context, the question and the lettered choices, as a model or a person reads them."""
        choices = "\n".join(f"{chr(ord('A') + i)}. {choice}" for i, choice in enumerate(self.choices))
        return "\n\n".join(part for part in (self.context, self.text, choices) if part)


@dataclass(frozen=True, slots=True)
class Passage:
    """A part of a document."""

    source: str
    """The article's path within `--knowledge`, or "system prompt"."""
    heading: str
    text: str

    def __str__(self) -> str:
        return f"{self.source}: {self.heading}" if self.heading else self.source


@dataclass(frozen=True, slots=True)
class RecordedDraft:
    model: str
    text: str
    cut_off: bool = False
    logprobs: tuple[float, ...] = ()
    confidence: float | None = None
    tool_calls: tuple[Mapping[str, Any], ...] = ()
    probabilities: Mapping[str, float] | None = None
    """Of labels or choices."""

    @property
    def content(self) -> str:
        """All that it says and calls."""
        return self.text + (json.dumps(self.tool_calls) if self.tool_calls else "")


@dataclass(frozen=True, slots=True)
class Row:
    """A question as it was submitted, with what the team must not see."""

    id: str
    question: Question
    gold: str | None = None
    expert: str | None = None
    drafts: tuple[RecordedDraft, ...] = ()
    draft: RecordedDraft | None = None
    """An answer that the caller already has."""
    passed_on: bool = False
    """In shadow mode, that answer has gone out already."""
    transcript: str = ""
    """The messages that a later request may build on, as JSON."""

    @property
    def is_checked(self) -> bool:
        return self.draft is not None and self.draft.model == CALLER


@dataclass(frozen=True, slots=True)
class Columns:
    """The user's own names for the fields of a row. What is not named has its standard name."""

    id: str | None = None
    question: tuple[str, ...] = ()
    gold: str | None = None
    expert: str | None = None
    encoding: str | None = None
    """Of a text file that is not Unicode, such as cp1252. By default it is guessed."""
    draft: str | None = None
    confidence: str | None = None
    """Of answers that are to be checked. These two have no standard names."""
    fields: tuple[str, ...] = ()
    """Set by the team: the fields of a `json` answer, which may each have a column."""


@dataclass(frozen=True, slots=True)
class Result:
    id: str
    status: Status
    answer: Any = None
    provisional: Any = None
    """Both are text, but an object for `json`, a list for `tags`, and a message for a call of tools."""
    solution: str | None = None
    confidence: float | None = None
    source: Source | None = None
    reason: Reason | None = None
    expert_calls: int = 0
    tokens: int = 0
    ticket: str | None = None
    error: str | None = None
    correct: bool | None = None
    trace: Callable[[], list[dict[str, Any]]] = field(default=list, repr=False, compare=False)
    """Gives how the team decided, step by step. Files of results leave it out."""
    sources: tuple[Passage, ...] = ()
    """The passages of the documents that the team's answer or guess rests on."""
    fields: Mapping[str, float] | None = None
    """For `json`, the confidence in each field. Their product is the record's."""
