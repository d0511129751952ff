"""Records, tags and calls of tools as a person reads them."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from handraise.questions.chat import TOOL
from handraise.questions.json_values import dump, flatten, parse, scalars
from handraise.questions.messages import ChatMessage, text_of

STRUCTURED = ("json", "tags", TOOL)


def answer_text(answer: Any, kind: str | None = None) -> str:
    """A result's answer, a stored one, or any value. A record has a line for each field."""
    if isinstance(answer, str) and kind in STRUCTURED:
        with suppress(ValueError):
            answer = parse(answer)
    if isinstance(answer, Mapping) and kind == TOOL and answer.keys() & {"role", "tool_calls"}:
        calls = (call.get("function", call) for call in answer.get("tool_calls") or ())
        return "\n".join(filter(None, (text_of(answer), *map(call_text, calls))))
    if isinstance(answer, Mapping):
        lines = (f"{name}: {value_text(value)}" for name, value in flatten(answer).items())
        return "\n".join(line.replace("\n", "\n  ") for line in lines) or "(no fields)"
    return (
        ""
        if answer is None
        else value_text(answer, "; " if "," in "".join(map(str, scalars(answer))) else ", ")
    )


def answer_line(answer: Any, kind: str | None = None) -> str:
    """The same, on one line."""
    return " · ".join(filter(None, map(str.strip, answer_text(answer, kind).splitlines())))


def value_text(value: Any, separator: str = "; ") -> str:
    """A field's list has semicolons, as it must when it is typed."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return separator.join(value) or "(none)"
    return value if isinstance(value, str) else dump(value)


def call_text(function: ChatMessage) -> str:
    """Such as `refund(order=7, note="late")`. Arguments that are no object are shown as they came."""
    arguments = function.get("arguments") or {}
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = parse(arguments)
    if isinstance(arguments, Mapping):
        arguments = ", ".join(f"{name}={dump(value)}" for name, value in arguments.items())
    return f"{function.get('name')}({value_text(arguments)})"
