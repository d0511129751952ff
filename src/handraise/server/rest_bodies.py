"""What applications send and get. These become the OpenAPI schemas."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from handraise.advice.types import Check, Clarify, Option
from handraise.questions.types import Passage, Reason, RecordedDraft, Source, Status

LONGEST_WAIT = 300
Wait = Annotated[float, Field(ge=0, le=LONGEST_WAIT)]
Rows = Annotated[list[dict[str, Any]], Field(min_length=1, fail_fast=True)]
Texts = Annotated[list[str], Field(fail_fast=True)]
"""A long list of wrong items is refused at its first."""


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class QuestionIn(Body):
    question: str
    kind: str | None = None
    """number, math, choice, label, text, code or open. By default the home's."""
    choices: Texts | None = None
    context: str | None = None
    topic: str | None = None
    hint: str | None = None
    drafts: Annotated[list[RecordedDraft], Field(fail_fast=True)] | None = None
    """Your own models' drafts, for a service whose model is `recorded`."""
    user: str | None = None
    """The end user. What reviewers answer for one is never given to another."""
    idempotency_key: str | None = None
    """The same as the Idempotency-Key header, which wins."""
    wait: Wait = 0
    """Seconds to wait for the answer before replying."""


class ResultOut(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    status: Status
    answer: str | None
    """Null unless answered."""
    provisional: str | None
    """The team's guess while it waits."""
    solution: str | None
    """The full text that the answer or guess came from."""
    confidence: float | None
    """The probability that it is right."""
    source: Source | None
    reason: Reason | None
    expert_calls: int
    tokens: int
    ticket: str | None
    error: str | None
    sources: list[Passage] = []
    """The passages of the documents that the team's answer or guess rests on."""
    working: bool
    """It waits for the team, and not yet for a person."""
    overdue: bool
    """Its ticket passed the deadline."""
    created: float
    """In seconds since 1970."""


class Feedback(Body):
    correct: bool
    answer: str | None = None
    """What it should have been. A reviewer is shown it as a suggestion."""
    comment: str = ""


class AdviceRequest(Body):
    request: str
    require: Texts = []
    """Hard constraints, such as `price <= 100`, or in plain words."""
    prefer: Texts = []
    user: str | None = None
    traits: dict[str, Any] | None = None
    catalog: Rows | None = None
    """What may be recommended. By default the service's --catalog."""


class DecisionBody(Body):
    accepted: bool
    reason: str = ""
    catalog: Rows | None = None
    """The request's rows again, if the service no longer has them."""


class ClarificationBody(Body):
    answer: str | int
    """An option, its number from 1, a constraint such as `price <= 100`, or other words."""
    catalog: Rows | None = None


class RevisionBody(Body):
    require: Texts = []
    prefer: Texts = []
    catalog: Rows | None = None


class AdviceOut(BaseModel):
    id: str
    status: Literal["recommended", "none", "unsure", "waiting", "failed"]
    clarify: Clarify | None
    recommendation: str | None
    name: str | None
    item: dict[str, Any] | None
    constraints: list[Check]
    confidence: float | None
    shown_confidence: float | None
    acceptance: float | None
    acceptance_is_prior: bool
    verified: bool
    source: str | None
    relax: list[str]
    nearest: list[Option]
    notes: list[str]
    ticket: str | None
    iterations: int
    model_calls: int
    expert_calls: int
    tokens: int
