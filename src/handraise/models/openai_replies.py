"""Reads a chat completion, trusting no more of it than it must."""

import math
from collections.abc import Sequence, Set
from itertools import accumulate, dropwhile
from typing import Annotated, Any

from pydantic import BaseModel, Field, OnErrorOmit, model_validator

from handraise.models.base import FILTERED, Reply, Request
from handraise.models.openai_quirks import Quirk
from handraise.models.thinking import closes_a_thought, opens_a_thought, visible_text

_LEAST_ALLOWED_MASS = 0.05
"""With less on the allowed replies together, the model is saying something else and their ratio is noise."""
_CUT_OFF = ("length", "model_length", "max_tokens")
_FILTERS = ("content_filter", "SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")
"""How such a finish reason begins. Gemini writes `content_filter: SAFETY`, or just its own word."""


class _Candidate(BaseModel):
    token: str
    logprob: Annotated[float, Field(le=0.001, allow_inf_nan=False)]


class _Token(_Candidate):
    top_logprobs: list[OnErrorOmit[_Candidate]] | None = None


class _Logprobs(BaseModel):
    content: list[_Token]


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    reasoning_content: object = None
    reasoning: object = None
    refusal: object = None
    tool_calls: list[dict[str, Any]] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    stop_reason: object = None
    logprobs: Annotated[_Logprobs | object, Field(union_mode="left_to_right")] = None
    error: object = None

    @model_validator(mode="before")
    @classmethod
    def _with_message(cls, given: Any) -> Any:
        """Gemini leaves it out where a filter or the limit left nothing."""
        if not isinstance(given, dict) or given.get("message") is not None:
            return given
        reason = str(given.get("finish_reason"))
        is_empty = reason.startswith(_FILTERS) or "_filter" in reason or reason in _CUT_OFF
        return given | {"message": {}} if is_empty else given


_Count = Annotated[int, Field(ge=0, lt=2**31)]


class _Details(BaseModel):
    reasoning_tokens: _Count | None = None


class _Usage(BaseModel):
    prompt_tokens: _Count = 0
    completion_tokens: _Count | None = None
    total_tokens: _Count | None = None
    reasoning_tokens: _Count | None = None
    completion_tokens_details: _Details | None = None

    @property
    def reasoning(self) -> int:
        details = self.completion_tokens_details or _Details()
        beyond = (self.total_tokens or 0) - self.prompt_tokens - (self.completion_tokens or 0)
        is_itemised = self.prompt_tokens and self.completion_tokens is not None
        return details.reasoning_tokens or self.reasoning_tokens or (max(beyond, 0) if is_itemised else 0)

    @property
    def written(self) -> int:
        """With the reasoning, which OpenAI counts inside `completion_tokens`, and xAI beside it."""
        completion = self.completion_tokens or 0
        listed = completion + self.reasoning if self.reasoning > completion else completion
        return max(listed, (self.total_tokens or 0) - self.prompt_tokens)


class Completion(BaseModel):
    """Log-probabilities and usage that are malformed count as absent. Anything else is an error."""

    choices: Annotated[list[_Choice], Field(min_length=1)]
    usage: Annotated[_Usage | object, Field(union_mode="left_to_right")] = None
    prompt_logprobs: object = None
    timings: object = None

    @property
    def broke_off(self) -> bool:
        """The server failed while it wrote."""
        choice = self.choices[0]
        return bool(choice.error) or choice.finish_reason in (
            "error",
            "abort",
            "insufficient_system_resource",
        )

    def quirks(self) -> set[Quirk]:
        """What this completion shows about the model and its server."""
        # vLLM adds these two fields to every completion, if only as null.
        is_vllm = (
            "prompt_logprobs" in self.model_fields_set and "stop_reason" in self.choices[0].model_fields_set
        )
        is_llama_cpp = isinstance(self.timings, dict) and "predicted_n" in self.timings
        shown = {Quirk.TAKES_CHOICES: is_vllm, Quirk.TAKES_GRAMMAR: is_llama_cpp}
        return self._reasoning() | {quirk for quirk, holds in shown.items() if holds}

    @property
    def tokens(self) -> tuple[int, int]:
        """Of the prompt, and of all that the model wrote. Zero where the server does not say."""
        return self._usage.prompt_tokens, self._usage.written

    @property
    def may_be_thought(self) -> bool:
        """It was cut off with no mark of reasoning, as a thought is that the chat template opened."""
        is_unmarked = not self._reasoning() and visible_text(self.content) == self.content
        return self.cut_off and is_unmarked and not self._is_more_than_text

    def _reasoning(self) -> set[Quirk]:
        message = self.choices[0].message
        if closes_a_thought(self.content, followed_by="\n"):  # without one, it may only mention the tag
            return {Quirk.REASONS, Quirk.TEMPLATE_OPENS_THOUGHT}
        reasons = (
            message.reasoning_content
            or message.reasoning
            or self._usage.reasoning
            or opens_a_thought(self.content)
            or (self.cut_off and not self.content and not self._is_more_than_text)
        )
        return {Quirk.REASONS} if reasons else set()

    def reply(self, request: Request, quirks: Set[Quirk]) -> Reply:
        choice = self.choices[0]
        opening = "<think>" if self.cut_off and Quirk.TEMPLATE_OPENS_THOUGHT in quirks else ""
        is_filtered = (choice.finish_reason or "").startswith(_FILTERS)
        declined = is_filtered or choice.message.refusal
        text = "" if declined else visible_text(opening + self.content)
        tokens = choice.logprobs.content if text and isinstance(choice.logprobs, _Logprobs) else []
        if self._reasoning():
            tokens = _tokens_of(text, tokens)
        # Prose may begin with a label by chance: "A guess would be B."
        is_listed = request.score or text.strip("*`\"'. \n").casefold() in map(str.casefold, request.allowed)
        return Reply(
            text,
            prompt_tokens=self._usage.prompt_tokens,
            completion_tokens=self._usage.written,
            cut_off=self.cut_off,
            logprobs=tuple(min(token.logprob, 0.0) for token in tokens),
            probabilities=_probabilities(tokens, request.allowed) if is_listed else None,
            signals={FILTERED: 1.0} if is_filtered else {},
            tool_calls=() if declined else tuple(choice.message.tool_calls or ()),
        )

    @property
    def _is_more_than_text(self) -> bool:
        return bool(self.choices[0].message.tool_calls or self.choices[0].message.refusal)

    @property
    def _usage(self) -> _Usage:
        return self.usage if isinstance(self.usage, _Usage) else _Usage()

    @property
    def cut_off(self) -> bool:
        return self.choices[0].finish_reason in _CUT_OFF

    @property
    def content(self) -> str:
        content = self.choices[0].message.content or ""
        return content if isinstance(content, str) else "".join(p.text for p in content if p.type == "text")


def _tokens_of(text: str, tokens: Sequence[_Token]) -> list[_Token]:
    """The tokens that spell the text, without those of the reasoning before it."""
    start = "".join(token.token for token in tokens).rfind(text)
    ends = accumulate(len(token.token) for token in tokens)
    return [token for token, end in zip(tokens, ends, strict=True) if 0 <= start < end]


def _probabilities(tokens: Sequence[_Token], allowed: Sequence[str]) -> dict[str, float] | None:
    """Follows the reply from its first token that is more than a space or a mark such as "**".

    Each token that the model passed over gives its probability, evenly, to the replies that it would begin.
    """
    mass, said, reached = dict.fromkeys(allowed, 0.0), "", 1.0
    for token in dropwhile(
        lambda t: not (any(map(str.isalnum, t.token)) or _begun(t.token, allowed)), tokens
    ):
        goes_on = len(_begun(said + token.token, allowed)) > 1
        for candidate in token.top_logprobs or []:
            begun = (
                [] if goes_on and candidate.token == token.token else _begun(said + candidate.token, allowed)
            )
            for reply in begun:
                mass[reply] += reached * math.exp(candidate.logprob) / len(begun)
        if not goes_on:
            break
        said, reached = said + token.token, reached * math.exp(token.logprob)
    total = sum(mass.values())
    return {reply: share / total for reply, share in mass.items()} if total >= _LEAST_ALLOWED_MASS else None


def _begun(token: str, allowed: Sequence[str]) -> list[str]:
    """The allowed replies that a token is, or else may start. "Yes" counts as "yes", but "a" is not "A"."""
    token = token.strip()
    if not token or token in allowed:
        return [token] if token else []
    if len(token) == 1:
        return [reply for reply in allowed if reply.startswith(token)]
    return [reply for reply in allowed if reply.casefold().startswith(token.casefold())]
