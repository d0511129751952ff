"""What applications send and get. These become the OpenAPI schemas."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from handraise.advice.types import Check, Clarify, Option
from handraise.questions.types import Passage, Reason, Source, Status

LONGEST_WAIT = 300
Wait = Annotated[float, Field(ge=0, le=LONGEST_WAIT)]
Rows = Annotated[list[dict[str, Any]], Field(min_length=1, fail_fast=True)]
Texts = Annotated[list[str], Field(fail_fast=True)]
"""A long list of wrong items is refused at its first."""


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class QuestionIn(Body):
    question: str | None = None
    """The question's text."""
    messages: Rows | None = None
    """A conversation in OpenAI's shapes, in place of `question`."""
    tools: Annotated[list[dict[str, Any]], Field(fail_fast=True)] | None = None
    """With these, the answer is the assistant's next message, and its calls are gated."""
    options: dict[str, Any] | None = None
    """More fields of a chat request with tools, such as `tool_choice`."""
    answer_schema: dict[str, Any] | None = Field(None, alias="schema")
    """The JSON Schema of the answer. It implies the kind json."""
    kind: str | None = None
    """number, math, choice, label, tags, json, text, code or open. By default the home's."""
    choices: Texts | None = None
    """The options of a multiple-choice question."""
    context: str | None = None
    """Text that the team and the reviewer read with the question."""
    topic: str | None = None
    """Your own name for its subject. Tickets can be routed by it."""
    hint: str | None = None
    """A note for the team."""
    drafts: Annotated[list[dict[str, Any]], Field(fail_fast=True)] | None = None
    """Your own models' drafts, for a service whose model is `recorded`."""
    user: str | None = None
    """The end user. What reviewers answer for one is never given to another."""
    idempotency_key: str | None = None
    """The same as the Idempotency-Key header, which wins."""
    wait: Wait = 0
    """Seconds to wait for the answer before replying."""

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if self.question is None and self.messages is None:
            raise ValueError("give a `question` or `messages`")
        return self


class CheckIn(QuestionIn):
    draft: JsonValue
    """Your own answer: text, an object for a schema, a list of tags, or a message with tool calls."""
    confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    """Your estimate that it is right. The gate learns how far to trust that."""


class ResultOut(BaseModel):
    """What has become of a question."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    status: Status
    answer: JsonValue
    """Null unless answered. Text, but an object for json, a list for tags, and a message with tools."""
    provisional: JsonValue
    """The team's guess while it waits."""
    solution: str | None
    """The full text that the answer or guess came from."""
    confidence: float | None
    """The probability that it is right."""
    source: Source | None
    """`memory` is a repeat of a question that a person has answered."""
    reason: Reason | None
    """Why a person was asked, or was not."""
    expert_calls: int
    """The asks that it cost. One that shares another's ticket counts none."""
    tokens: int
    """The model tokens that it cost."""
    ticket: str | None
    """The id of its ticket, if a person was asked."""
    error: str | None
    """Why it failed."""
    sources: list[Passage] = []
    """The passages of the documents that the team's answer or guess rests on."""
    fields: dict[str, float] | None = None
    """For json, the confidence in each field."""
    working: bool
    """It waits for the team, and not yet for a person."""
    overdue: bool
    """Its ticket passed the deadline."""
    created: float
    """In seconds since 1970."""


class Feedback(Body):
    correct: bool
    """False opens a ticket."""
    answer: JsonValue = None
    """What it should have been. A reviewer is shown it as a suggestion."""
    comment: str = ""
    """Shown to the reviewer."""


class AdviceRequest(Body):
    request: str
    """What the person asks for, in their words."""
    require: Texts = []
    """Hard constraints, such as `price <= 100`, or in plain words."""
    prefer: Texts = []
    """Constraints that may be given up."""
    user: str | None = None
    """The end user, whose decisions are remembered."""
    traits: dict[str, Any] | None = None
    """What is known of the person, for the chance that they accept."""
    catalog: Rows | None = None
    """What may be recommended. By default the service's --catalog."""


class DecisionBody(Body):
    accepted: bool
    """Whether the person took the advice."""
    reason: str = ""
    """Why not, in their words. It shapes the next advice."""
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
    model_config = ConfigDict(use_attribute_docstrings=True)

    id: str
    status: Literal["recommended", "none", "unsure", "waiting", "failed"]
    clarify: Clarify | None
    """With `unsure`, what to ask the person."""
    recommendation: str | None
    """The text to show."""
    name: str | None
    """Of the recommended row."""
    item: dict[str, Any] | None
    """The whole row."""
    constraints: list[Check]
    confidence: float | None
    """The probability that it meets the hard constraints as they were meant."""
    shown_confidence: float | None
    """How strongly to put it to the person. It is not a probability."""
    acceptance: float | None
    """The chance that they accept."""
    acceptance_is_prior: bool
    """That chance rests on a published study alone, since this home has no decisions yet."""
    verified: bool
    """The facts were checked against a catalogue."""
    source: str | None
    """`team`, `catalogue` (no model chose it), `expert` or `memory`."""
    relax: list[str]
    """With `none`, the constraints to give up."""
    nearest: list[Option]
    """With `none`, the rows that come closest."""
    notes: list[str]
    """Warnings, such as words that were not checked."""
    ticket: str | None
    """The id of its ticket, if a reviewer was asked."""
    iterations: int
    """How many recommendations were tried."""
    model_calls: int
    expert_calls: int
    tokens: int
