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
    context: str | None = None
    topic: str | None = None
    hint: str | None = None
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
    reason: Reason | None
    expert_calls: int
    tokens: int
    ticket: str | None
    error: str | None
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
    answer: JsonValue = None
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
