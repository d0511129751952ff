"""How OpenAI-compatible servers differ, and the request that suits each."""

import json
import re
from collections.abc import Mapping, Set
from enum import Enum, auto
from typing import Any

from handraise.models.base import Request
from handraise.models.budget import most_prompt_tokens
from handraise.models.openai_faults import Cause, Fault
from handraise.models.openai_schemas import is_strict
from handraise.models.thinking import REASONING_ROOM
from handraise.questions.messages import ChatMessage, is_system, text_of, with_text

LIMIT_FIELDS = ("max_tokens", "max_completion_tokens")
_MOST_FORMS = 256
_ANY_OBJECT = {"type": "json_object"}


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
    TAKES_GRAMMAR = auto()
    """It is llama.cpp, which can do the same."""
    NO_CHOICES = auto()
    NO_STRICT = auto()
    NO_JSON_SCHEMA = auto()
    NO_JSON_OBJECT = auto()
    NO_REASONING_WITH_TOOLS = auto()
    HALF_ROOM = auto()
    LITTLE_ROOM = auto()
    SHORT_LIMIT = auto()
    """The reply's own limit gives way too. Groq counts all of it against a minute's allowance."""


_LESS_ROOM = {Quirk.HALF_ROOM: REASONING_ROOM // 2, Quirk.LITTLE_ROOM: REASONING_ROOM // 8}
"""For a prompt that leaves less than `REASONING_ROOM` of the context, or of a minute's allowance."""
_BY_SIZE = {*_LESS_ROOM, Quirk.SHORT_LIMIT}
_SHORT_LIMIT = 1024


class KnownQuirks:
    """What one server has shown so far.

    A refusal may be about one schema, about tools, or about a caller's messages or options. So a quirk that
    got such a request accepted holds only for requests of the same form, and less room only for requests
    that are as large.
    """

    def __init__(self, general: Set[Quirk]) -> None:
        self.general = set(general)
        self._from_size: dict[Quirk, int] = {}
        self._by_form: dict[str, Set[Quirk]] = {}

    def of(self, request: Request) -> set[Quirk]:
        less_room = (quirk for quirk, size in self._from_size.items() if _size(request) >= size)
        return {*self.general, *self._by_form.get(_form(request), ()), *less_room}

    def accepted(self, request: Request, quirks: Set[Quirk]) -> None:
        known = self.of(request)
        self._from_size |= {quirk: _size(request) for quirk in _BY_SIZE & set(quirks) - known}
        learned = (known | set(quirks)) - _BY_SIZE
        if not (form := _form(request)):
            self.general = learned
        elif learned != self.general:
            self._by_form[form] = learned - self.general
            if len(self._by_form) > _MOST_FORMS:
                self._by_form.pop(next(iter(self._by_form)))


def _size(request: Request) -> int:
    return most_prompt_tokens(request) + request.max_tokens


def _form(request: Request) -> str:
    """Empty for a plain request."""
    parts = dict(request.schema or {}), dict(request.options), bool(request.tools), request.verbatim
    return json.dumps(parts) if any(parts) else ""


_LOOSER_FORMATS = (Quirk.NO_STRICT, Quirk.NO_JSON_SCHEMA, Quirk.NO_JSON_OBJECT)

# What a refusal says, and the quirks to suppose for it, mildest first.
_REFUSALS = {
    r"response.?format|schema|grammar": _LOOSER_FORMATS,  # first, since it may name a field "temperature"
    r"structured.?output|grammar": (Quirk.NO_CHOICES,),
    r"top_?logprobs": (Quirk.FEW_TOP_LOGPROBS, Quirk.NO_TOP_LOGPROBS, Quirk.NO_LOGPROBS),
    r"log.?prob": (Quirk.NO_LOGPROBS,),
    r"tools with reasoning": (Quirk.NO_REASONING_WITH_TOOLS,),
    r"temperature": (Quirk.NO_TEMPERATURE,),
    r"\bseed\b": (Quirk.NO_SEED,),
    r"system.{0,20}(role|message|instruction)|role.{0,40}system|roles must": (Quirk.NO_SYSTEM_ROLE,),
    r"max_\w*tokens.{0,60}(was reached|minimum|at least)": (Quirk.REASONS,),
    r"max_tokens": (Quirk.NO_MAX_TOKENS,),
}


def explain(fault: Fault, request: Request, quirks: Set[Quirk]) -> Quirk | None:
    """A further quirk that would account for a refusal and change the request."""
    if fault.cause not in (Cause.REFUSED, Cause.BROKEN):
        return None
    if fault.too_long:
        suspects = [*_LESS_ROOM, *[Quirk.SHORT_LIMIT] * fault.too_large]
    else:
        said = (each for pattern, each in _REFUSALS.items() if re.search(pattern, fault.detail, re.I))
        suspects = [quirk for each in said for quirk in each]
        if fault.cause is Cause.REFUSED:  # a schema is refused in too many words to list
            suspects += _LOOSER_FORMATS
    if request.verbatim or request.tools:  # the fault may lie with the caller's messages
        suspects = [quirk for quirk in suspects if quirk is not Quirk.NO_SYSTEM_ROLE]
    sent = request_body(request, quirks)
    return next((quirk for quirk in suspects if request_body(request, {*quirks, quirk}) != sent), None)


def request_body(request: Request, quirks: Set[Quirk]) -> dict[str, Any]:
    """One sample. `n` is never sent, since some servers ignore it and others copy one sample."""
    body: dict[str, Any] = {}
    if request.schema and (response_format := _response_format(request.schema, quirks)):
        body["response_format"] = response_format
    messages = list(request.messages)
    needs_word = body.get("response_format") == _ANY_OBJECT and "response_format" not in request.options
    if needs_word and not request.verbatim and not any("json" in text_of(each).lower() for each in messages):
        messages[-1] = with_text(messages[-1], after="\n\nReply in JSON.")  # or OpenAI refuses JSON mode
    body["messages"] = _all_from_user(messages) if Quirk.NO_SYSTEM_ROLE in quirks else messages
    limit = request.max_tokens
    if quirks & {Quirk.REASONS, Quirk.NO_MAX_TOKENS}:
        limit += min((room for quirk, room in _LESS_ROOM.items() if quirk in quirks), default=REASONING_ROOM)
    body[limit_field(request, quirks)] = min(limit, _SHORT_LIMIT) if Quirk.SHORT_LIMIT in quirks else limit
    if Quirk.NO_TEMPERATURE not in quirks:
        body["temperature"] = request.temperature
    if Quirk.NO_SEED not in quirks:
        body["seed"] = request.seed % 2**31  # also keeps a caching proxy from merging samples
    if Quirk.NO_LOGPROBS not in quirks:
        body["logprobs"] = True
        if Quirk.NO_TOP_LOGPROBS not in quirks:
            # llama.cpp gives no log-probabilities at 0, and 20 for every token when this is left out.
            many = 20 if request.score and Quirk.FEW_TOP_LOGPROBS not in quirks else 5
            body["top_logprobs"] = many if request.allowed else 1
    # Unless the server has a parser for a model's reasoning, a choice would forbid it.
    if request.allowed and Quirk.TAKES_GRAMMAR in quirks and not quirks & {Quirk.NO_CHOICES, Quirk.REASONS}:
        literals = (json.dumps(text, ensure_ascii=False) for text in request.allowed)
        body["grammar"] = "root ::= " + " | ".join(literals)
    if request.allowed and Quirk.TAKES_CHOICES in quirks and not quirks & {Quirk.NO_CHOICES, Quirk.REASONS}:
        body["structured_outputs"] = {"choice": list(request.allowed)}
    if request.tools and Quirk.NO_REASONING_WITH_TOOLS in quirks:
        body["reasoning_effort"] = "none"
    options = {name: value for name, value in request.options.items() if value is not None}
    for name in {"temperature", "seed"} & request.options.keys():  # None leaves it to the server
        body.pop(name, None)
    return {**body, **request.tools, **options}


def limit_field(request: Request, quirks: Set[Quirk]) -> str:
    """The one that the caller set, if any, since a request may not hold both."""
    usual, newer = LIMIT_FIELDS
    own = (field for field in (newer, usual) if request.options.get(field) is not None)
    return next(own, newer if Quirk.NO_MAX_TOKENS in quirks else usual)


def _response_format(schema: Mapping[str, Any], quirks: Set[Quirk]) -> Mapping[str, Any] | None:
    if schema != {"type": "object"} and Quirk.NO_JSON_SCHEMA not in quirks:
        strict = {"strict": True} if Quirk.NO_STRICT not in quirks and is_strict(schema) else {}
        return {"type": "json_schema", "json_schema": {"name": "answer", "schema": dict(schema), **strict}}
    return _ANY_OBJECT if schema.get("type") == "object" and Quirk.NO_JSON_OBJECT not in quirks else None


def _all_from_user(messages: list[ChatMessage]) -> list[ChatMessage]:
    """The system message, moved to the head of the first turn."""
    if len(messages) < 2 or not is_system(messages[0]):
        return messages
    system, first, *rest = messages
    if is_system(first) or first.get("role") == "user":
        return _all_from_user([with_text(first, before=f"{text_of(system)}\n\n"), *rest])
    return [{**system, "role": "user"}, first, *rest]
