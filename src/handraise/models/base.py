"""What a team member is: something that replies to a request. It need not be an LLM."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypedDict

from handraise.models.thinking import REASONING_ROOM, visible_text
from handraise.questions.messages import ChatMessage
from handraise.questions.types import Question

FILTERED = "content_filter"
"""The signal of a reply that is empty because the provider's content filter stopped it."""
TOO_LONG = "question_too_long"
"""The same where the question does not fit the model's context."""


class Message(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Request:
    messages: tuple[ChatMessage, ...]
    question: Question
    """What the messages ask, for members that read no prompts."""
    max_tokens: int = 512
    temperature: float = 0.7
    seed: int = 0
    """Differs between any two samples of a question, so that no cache can merge them."""
    allowed: tuple[str, ...] = ()
    """The only valid replies. A back end that can restrict its output to them does."""
    score: bool = False
    """Wanted is `Reply.probabilities` over `allowed`, whose members then start with distinct tokens."""
    schema: Mapping[str, Any] | None = None
    """The JSON Schema of a valid reply. A back end that can restrict its output to it does."""
    tools: Mapping[str, Any] = field(default_factory=dict)
    """The caller's `tools`, with any `tool_choice` and `parallel_tool_calls`, in OpenAI's shapes."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """More of the caller's body fields, such as `stop`. They win over ours. Local models ignore them."""
    verbatim: bool = False
    """The messages are a caller's own. They are not reworded to get past a server's refusal."""
    reasoning_tokens: int = REASONING_ROOM
    """The most that a local model may think before it replies. They do not count toward `max_tokens`."""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    """What the model said, without its reasoning, which is taken out here. Empty if it said nothing."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cut_off: bool = False
    """The token limit ended the reply."""
    logprobs: tuple[float, ...] = ()
    """Of each token of the text at temperature 1, where the back end gives them."""
    probabilities: Mapping[str, float] | None = None
    """Of the allowed replies, where the back end gives them. For a `score` request: of all, summing to 1."""
    confidence: float | None = None
    """The member's own estimate that it is right, if it has one. The policy learns how far to trust it."""
    signals: Mapping[str, float] = field(default_factory=dict)
    """Any other evidence for the policy, on a scale of about 1."""
    tool_calls: tuple[Mapping[str, Any], ...] = ()
    """The calls that the model makes, in OpenAI's shape and as it gave them."""

    def __post_init__(self) -> None:
        if isinstance(self.text, str):  # a user's own model may give None
            object.__setattr__(self, "text", visible_text(self.text))


class Model(Protocol):
    name: str
    """Identifies the member in traces and to the policy. Stored results are keyed by it."""

    async def reply(self, request: Request) -> Reply:
        """Raise `QuestionError` to fail this question, or `UnavailableError` to stop the run."""
        ...
