"""An assistant's message as the calls that it makes."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from handraise.errors import InputError
from handraise.kinds.schema import Schema, schema_from
from handraise.questions.chat import Chat, is_function
from handraise.questions.json_values import comparable, dump, parse
from handraise.questions.messages import ChatMessage, text_of
from handraise.questions.types import digest


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any]


def calls_in(message: ChatMessage) -> list[Call]:
    """Raises `ValueError` if some arguments are no JSON object."""
    calls = []
    for call in message.get("tool_calls") or ():
        if not is_function(call):
            raise ValueError("a call names no function")
        name, given = call["function"]["name"], call["function"].get("arguments") or "{}"
        try:
            arguments = parse(given) if isinstance(given, str) else given
        except ValueError as error:
            raise ValueError(f"the arguments of {name} are not JSON: {error}") from None
        if not isinstance(arguments, dict):
            raise ValueError(f"the arguments of {name} must be an object")
        calls.append(Call(name, arguments))
    return calls


@lru_cache(maxsize=8192)
def calls_made(answer: str) -> tuple[tuple[str, str], ...]:
    """The name and a hash of the arguments of each call in an extracted answer."""
    return tuple((name, digest(comparable(arguments))) for name, arguments in calls_in(parse(answer)))


def tools_called(answer: str) -> tuple[str, ...]:
    """The distinct names. There are none in a reply of text alone."""
    return tuple(dict(calls_made(answer)))


def parameters_of(function: Mapping[str, Any]) -> Schema | None:
    """None if it has none, or none that can be read. Its provider says whether the tool is usable."""
    with suppress(InputError):
        return schema_from(dump(function.get("parameters")))
    return None


def check_message(message: ChatMessage, chat: Chat) -> None:
    """Raises `ValueError` unless the caller could act on it."""
    functions, calls = chat.functions, calls_in(message)
    for name, arguments in calls:
        if name not in functions:
            raise ValueError(f"{name[:60]!r} is not among the tools")
        if (parameters := parameters_of(functions[name])) and (problem := parameters.problem(arguments)):
            raise ValueError(f"the arguments do not fit {name}: {problem}")
    if not (calls or text_of(message).strip()):
        raise ValueError("the reply is empty")


def obeys(message: ChatMessage, chat: Chat) -> bool:
    """Whether it keeps to the request's `tool_choice` and `response_format`."""
    called = {name for name, _ in calls_in(message)}
    choice = chat.options.get("tool_choice")
    if is_function(choice):
        return called == {chat.options["tool_choice"]["function"]["name"]}
    if called:
        return choice != "none"
    if choice == "required":
        return False
    if (wanted := schema_in(chat.options.get("response_format"))) is None:
        return True
    try:
        return schema_from(dump(wanted)).problem(parse(message["content"])) is None
    except ValueError:
        return False


def schema_in(response_format: Any) -> Mapping[str, Any] | None:
    """What OpenAI's `response_format` asks for. None if it is text."""
    kind = response_format.get("type") if isinstance(response_format, Mapping) else response_format
    if kind in (None, "text"):
        return None
    if kind == "json_object":
        return {"type": "object"}
    named = response_format.get("json_schema") if kind == "json_schema" else None
    if not (isinstance(named, Mapping) and isinstance(named.get("schema"), Mapping)):
        raise InputError("response_format must be text, json_object, or json_schema with its schema")
    return dict(named["schema"])
