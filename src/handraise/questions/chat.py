"""A conversation in OpenAI's shapes, as a question."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from handraise.errors import InputError
from handraise.questions.json_values import dump, parse
from handraise.questions.messages import ChatMessage, is_all_text, text_of
from handraise.questions.types import Question, digest

TOOL = "tool"
"""The kind of a conversation with tools. Its answer is the assistant's next message."""
MAX_CHARACTERS = 2_000_000
SUMMARY_CHARACTERS = 2_000
ROLES = ("system", "developer", "user", "assistant", "tool")


@dataclass(frozen=True, slots=True)
class Chat:
    """A caller's request, exactly as it was sent."""

    messages: Sequence[ChatMessage] = ()
    tools: Sequence[Mapping[str, Any]] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the request, such as `tool_choice` and `response_format`."""

    @property
    def uses_tools(self) -> bool:
        return bool(self.tools) or any(m["role"] == "tool" or m.get("tool_calls") for m in self.messages)

    @property
    def functions(self) -> dict[str, Mapping[str, Any]]:
        """Each tool's description and `parameters`, by its name."""
        return {tool["function"]["name"]: tool["function"] for tool in self.tools}

    @property
    def summary(self) -> str:
        """What stands for it in lists and searches: the user's last words."""
        said = (text_of(message) for message in reversed(self.messages) if message["role"] == "user")
        return next(filter(str.strip, said), "(no message from the user)")[-SUMMARY_CHARACTERS:]

    def check(self) -> None:
        for place, message in enumerate(self.messages):
            if not isinstance(message, Mapping) or message.get("role") not in ROLES:
                raise InputError(f"messages[{place}].role must be one of {', '.join(ROLES)}")
            if not isinstance(message.get("content"), str | list | None):
                raise InputError(f"messages[{place}].content must be text or a list of parts")
            calls = message.get("tool_calls") or []
            if not (isinstance(calls, list) and all(map(is_function, calls))):
                raise InputError(f"messages[{place}].tool_calls must be a list of calls of functions")
        for place, tool in enumerate(self.tools):
            if not is_function(tool):
                raise InputError(
                    f'tools[{place}] must be like {{"type": "function", "function": {{"name": …}}}}'
                )

    def as_text(self) -> str:
        try:
            text = dump({"messages": self.messages, "tools": self.tools, "options": self.options})
            if len(text) > MAX_CHARACTERS:
                raise InputError(f"the conversation has more than {MAX_CHARACTERS:,} characters")
            parse(text)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"the conversation is not plain JSON: {error}") from None
        return text


def chat_of(question: Question) -> Chat:
    return _read(question.chat) if question.chat else Chat()


@lru_cache(maxsize=64)
def _read(text: str) -> Chat:
    return Chat(**parse(text))


def is_function(item: object) -> bool:
    """Whether a tool, or a call of one, has a function's name."""
    function = item.get("function") if isinstance(item, Mapping) else None
    return isinstance(function, Mapping) and isinstance(function.get("name"), str) and bool(function["name"])


def describe(message: ChatMessage) -> str:
    """Its text, and each call as `name(arguments)`."""
    functions = (call["function"] for call in message.get("tool_calls") or ())
    calls = (f"{function['name']}({function.get('arguments', '')})" for function in functions)
    return "\n".join(filter(None, (text_of(message), "[not text]" * (not is_all_text(message)), *calls)))


def readable(question: Question) -> str:
    """All that was asked, as a person reads it."""
    turns = [f"{message['role']}: {describe(message)}" for message in chat_of(question).messages]
    return "\n\n".join(turns) or question.full_text


def message_of(text: str, tool_calls: Sequence[Mapping[str, Any]] = ()) -> dict[str, Any]:
    message = {"role": "assistant", "content": text or None}
    return {**message, "tool_calls": [*tool_calls]} if tool_calls else message


def whole_call(call: Any, *place: object) -> dict[str, Any]:
    """A call in OpenAI's shape, from that or from a bare `name` and `arguments`. `place` makes its id."""
    if isinstance(call, Mapping) and "function" not in call:
        call = {"function": {"name": call.get("name"), "arguments": call.get("arguments", {})}}
    if not is_function(call):
        raise ValueError('a call is like {"name": "tool", "arguments": {}}')
    function = dict(call["function"])
    if not isinstance(function.get("arguments"), str):
        function["arguments"] = dump(function.get("arguments") or {})
    return {"id": f"call_{digest(*place)[:24]}", "type": "function", **call, "function": function}
