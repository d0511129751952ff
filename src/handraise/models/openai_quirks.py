"""How OpenAI-compatible servers differ, and the request that suits each."""

import re
from collections.abc import Set
from enum import Enum, auto
from typing import Any

from handraise.models.base import Message, Request

REASONING_ROOM = 8192
"""Tokens for hidden reasoning, on top of the reply's own limit."""


class Quirk(Enum):
    FEW_TOP_LOGPROBS = auto()
    NO_TOP_LOGPROBS = auto()
    NO_LOGPROBS = auto()
    NO_TEMPERATURE = auto()
    NO_SEED = auto()
    NO_SYSTEM_ROLE = auto()
    NO_MAX_TOKENS = auto()
    REASONS = auto()
    TEMPLATE_OPENS_THOUGHT = auto()
    TAKES_CHOICES = auto()
    """It is vLLM, which can restrict a reply to the allowed ones."""
    NO_CHOICES = auto()
    LITTLE_ROOM = auto()
    """This prompt leaves no space for all of `REASONING_ROOM`. It says nothing about the next one."""


TOO_LONG = re.compile(
    r"context.(length|size|window|limit)|maximum model length|too long|too many (input )?tokens"
    r"|input token count|max(_\w+)?_tokens.{0,60}(too large|less than|at most|range|exceed|<=)",
    re.IGNORECASE,
)

# What a refusal says, and the quirks to suppose for it, mildest first.
_REFUSALS = {
    r"structured.?output|grammar": (Quirk.NO_CHOICES,),
    r"top_?logprobs": (Quirk.FEW_TOP_LOGPROBS, Quirk.NO_TOP_LOGPROBS, Quirk.NO_LOGPROBS),
    r"log.?prob": (Quirk.NO_LOGPROBS,),
    r"temperature": (Quirk.NO_TEMPERATURE,),
    r"\bseed\b": (Quirk.NO_SEED,),
    r"system.{0,20}(role|message|instruction)|role.{0,40}system|roles must": (Quirk.NO_SYSTEM_ROLE,),
    r"max_\w*tokens.{0,60}(was reached|minimum|at least)": (Quirk.REASONS,),
    r"max_tokens": (Quirk.NO_MAX_TOKENS,),
}


def explain(refusal: str, request: Request, quirks: Set[Quirk]) -> Quirk | None:
    """A further quirk that would account for a refusal and change the request."""
    if TOO_LONG.search(refusal):
        suspects = [Quirk.LITTLE_ROOM]
    else:
        said = (each for pattern, each in _REFUSALS.items() if re.search(pattern, refusal, re.IGNORECASE))
        suspects = [quirk for each in said for quirk in each]
    sent = request_body(request, quirks)
    return next((quirk for quirk in suspects if request_body(request, {*quirks, quirk}) != sent), None)


def request_body(request: Request, quirks: Set[Quirk]) -> dict[str, Any]:
    """One sample. `n` is never sent, since some servers ignore it and others copy one sample."""
    messages = list(request.messages)
    body: dict[str, Any] = {
        "messages": _all_from_user(messages) if Quirk.NO_SYSTEM_ROLE in quirks else messages
    }
    limit = request.max_tokens
    if quirks & {Quirk.REASONS, Quirk.NO_MAX_TOKENS}:
        limit += REASONING_ROOM // 8 if Quirk.LITTLE_ROOM in quirks else REASONING_ROOM
    body[limit_field(quirks)] = limit
    if Quirk.NO_TEMPERATURE not in quirks:
        body["temperature"] = request.temperature
    if Quirk.NO_SEED not in quirks:
        body["seed"] = request.seed % 2**31  # also keeps a caching proxy from merging samples
    if Quirk.NO_LOGPROBS not in quirks:
        body["logprobs"] = True
        if Quirk.NO_TOP_LOGPROBS not in quirks:
            # llama.cpp gives no log-probabilities at 0, and 20 for every token when this is left out.
            body["top_logprobs"] = (5 if Quirk.FEW_TOP_LOGPROBS in quirks else 20) if request.score else 1
    # Unless vLLM has a parser for a model's reasoning, a choice would forbid it.
    if request.allowed and Quirk.TAKES_CHOICES in quirks and not quirks & {Quirk.NO_CHOICES, Quirk.REASONS}:
        body["structured_outputs"] = {"choice": list(request.allowed)}
    return body


def limit_field(quirks: Set[Quirk]) -> str:
    return "max_completion_tokens" if Quirk.NO_MAX_TOKENS in quirks else "max_tokens"


def _all_from_user(messages: list[Message]) -> list[Message]:
    """The system message, moved to the head of the first turn."""
    if len(messages) < 2 or messages[0]["role"] != "system":
        return messages
    system, first, *rest = messages
    return [Message(role="user", content=f"{system['content']}\n\n{first['content']}"), *rest]
