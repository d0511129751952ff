"""Answers that are an assistant's next message in a conversation with tools: calls, or text."""

import re
from collections.abc import Mapping, Set
from typing import Any

from handraise.errors import InputError
from handraise.kinds.base import Kind
from handraise.kinds.calls import Call, calls_in, check_message, obeys, parameters_of, schema_in, tools_called
from handraise.kinds.open import Open
from handraise.kinds.quoting import SourceText
from handraise.kinds.schema import schema_from
from handraise.questions.chat import TOOL, Chat, chat_of, message_of, readable, whole_call
from handraise.questions.json_values import comparable, dump, find_json, parse, scalars
from handraise.questions.types import Question

_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]{3,}")
UNQUOTED = "unquoted_required"
"""A signal: the share of the required arguments that stand nowhere in the conversation."""
STEM = 5
"""Words are compared by so many letters."""


class Tool(Kind):
    """An answer is the whole message, as it was given. A reviewer who rejects a call answers with text.

    Calls agree by name and parsed arguments. Texts agree on calling nothing, and `words` grades them.
    """

    name = TOOL
    max_tokens = 4096
    slow = True
    structured = True

    def __init__(self, words: Open | None = None) -> None:
        self._words = words or Open()

    def instruction(self, question: Question) -> str:
        return ""

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        """`text` is a message as JSON."""
        try:
            if not isinstance(message := parse(text), dict):
                return None
            check_message(message, chat := chat_of(question))
        except ValueError:
            return None
        return text if obeys(message, chat) and not cut_off else None

    def extract_trusted(self, text: str, question: Question) -> str | None:
        try:
            return dump(_as_meant(text, question))
        except ValueError:
            return None

    def explain(self, text: str, question: Question) -> str:
        try:
            _as_meant(text, question)
        except ValueError as error:
            return str(error)
        return super().explain(text, question)

    def same(self, first: str, second: str, question: Question) -> bool:
        return first == second or _effects(first, question) == _effects(second, question)

    def confirms(self, expert: str, drafted: str, question: Question) -> bool:
        if expert == drafted or tools_called(expert) or tools_called(drafted):
            return self.same(expert, drafted, question)
        return self._words.same(parse(expert)["content"], parse(drafted)["content"], question)

    def signals(self, answer: str, question: Question) -> dict[str, float]:
        chat, calls = chat_of(question), calls_in(parse(answer))
        asked = _stems(question.text)
        fit = {name: _fit(function, asked) for name, function in chat.functions.items()}
        best = max(fit.values(), default=0.0)
        if not calls:
            return {"calls": 0.0, "fit_of_unused_tool": best}
        chosen, source = min(fit[call.name] for call in calls), SourceText(readable(question))
        shares = [_doubts(call, chat, source) for call in calls]
        doubts = {name: max(each[name] for each in shares) for name in shares[0]}
        return {
            "calls": 1.0,
            "several_calls": len(calls) > 1,
            "fit": chosen,
            "misfit": best - chosen,
        } | doubts

    def check(self, question: Question, gold: str | None) -> None:
        if not question.chat:
            raise InputError("the kind tool needs `messages` and `tools`")
        if wanted := schema_in(chat_of(question).options.get("response_format")):
            schema_from(dump(wanted))
        super().check(question, gold)


def is_plain_words(text: str) -> bool:
    """Whether a person's answer is words for the agent, and not a message or a call written as JSON."""
    return not text.lstrip().startswith(("{", "[{", "[\n", "```"))


def _as_meant(text: str, question: Question) -> dict[str, Any]:
    """A message; a call with `name` and `arguments`, or a list of calls; or else words for the agent."""
    if is_plain_words(text):
        message = message_of(text.strip())
    else:
        try:
            given = find_json(text)
        except ValueError as error:
            raise ValueError(f"the call is not JSON: {error}") from None
        if isinstance(given, dict) and given.keys() & {"role", "tool_calls"}:
            content, calls = given.get("content"), given.get("tool_calls") or []
        else:
            content, calls = None, given if isinstance(given, list) else [given]
        if not (isinstance(content, str | None) and isinstance(calls, list)):
            raise ValueError("a message has text as its `content`, and a list as its `tool_calls`")
        message = message_of(content or "", [whole_call(c, question.key, i) for i, c in enumerate(calls)])
    check_message(message, chat_of(question))
    return message


def _effects(answer: str, question: Question) -> list[str]:
    """An argument that only repeats its default changes nothing, and neither does the order of the calls."""
    functions, effects = chat_of(question).functions, []
    for name, arguments in calls_in(parse(answer)):
        declared = _declared(functions.get(name, {}))
        stated = {
            key: comparable(value)
            for key, value in arguments.items()
            if value is not None and value != declared.get(key, {}).get("default")
        }
        effects.append(comparable([name, stated]))
    return sorted(effects)


def _declared(function: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    parameters = parameters_of(function)
    properties = parameters.document.get("properties", {}) if parameters else {}
    return {name: part if isinstance(part, Mapping) else {} for name, part in properties.items()}


def _doubts(call: Call, chat: Chat, source: SourceText) -> dict[str, float]:
    """Signs that a call's arguments are made up, or that some are missing."""
    function = chat.functions[call.name]
    declared, parameters = _declared(function), parameters_of(function)
    required = set(parameters.document.get("required", ()) if parameters else ())
    unquoted = {
        name
        for name, value in call.arguments.items()
        if "enum" not in declared.get(name, {}) and not all(map(source.holds, scalars(value)))
    }
    given = SourceText(dump(call.arguments))
    return {
        UNQUOTED: len(unquoted & required) / max(1, len(required)),
        "unquoted_optional": bool(unquoted - required),
        "undeclared": bool(call.arguments.keys() - declared.keys()),
        "left_out": bool(declared.keys() - call.arguments.keys()),
        "nested": any(isinstance(value, dict | list) for value in call.arguments.values()),
        "numbers_unused": bool(SourceText(chat.summary).numbers - given.numbers),
    }


def _fit(function: Mapping[str, Any], asked: Set[str]) -> float:
    """How much of a tool's name and description is in the request."""
    parts = (_stems(function["name"]), _stems(str(function.get("description", ""))))
    return sum(len(part & asked) / max(1, len(part)) for part in parts) / 2


def _stems(text: str) -> set[str]:
    return {word.casefold()[:STEM] for word in _WORD.findall(text)}
