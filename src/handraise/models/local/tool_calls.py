"""Reads the tool calls in a local model's reply."""

import json
import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from transformers import PreTrainedTokenizerBase

from handraise.models.local.tools import Tool

_CALL_KEYS = {"name", "arguments", "parameters", "id", "type"}
_LEAD_IN = re.compile(r"(?:<[^<>\s]+>|\[[A-Z_]+\]|```\w*|[\[\s])+\Z")
"""The tags, code fence or bracket with which a model opens its calls."""


class ParsedReply(NamedTuple):
    text: str
    calls: Sequence[Mapping[str, Any]] = ()
    """In OpenAI's shape."""


def read_by_template(
    tokenizer: PreTrainedTokenizerBase, reply: str, tools: Sequence[Tool]
) -> ParsedReply | None:
    """By the tokenizer's response template. None if it has none, or that finds no call."""
    if not getattr(tokenizer, "response_template", None):
        return None
    try:
        message = tokenizer.parse_response(reply, prefix="", tools=list(map(dict, tools)))
    except (ValueError, KeyError):
        return None
    calls = list(filter(None, map(_as_call, message.get("tool_calls") or ())))
    return ParsedReply(message.get("content") or "", calls) if calls else None


def read_json_calls(reply: str) -> ParsedReply:
    """Each JSON object with a name and arguments is a call. The text is what comes before the first."""
    found = [(start, call) for start, value in _objects(reply) if (call := _as_call(value))]
    if not found:
        return ParsedReply(reply)
    return ParsedReply(_LEAD_IN.sub("", reply[: found[0][0]]), [call for _, call in found])


def _objects(text: str) -> Iterator[tuple[int, object]]:
    """The outermost ones, each with its place."""
    end = 0
    while (start := text.find("{", end)) >= 0:
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(text, start)
            yield start, value
        except json.JSONDecodeError as error:
            end = max(error.pos, start + 1)  # what lies inside a broken object is not a call


def _as_call(value: object) -> Mapping[str, Any] | None:
    function = value.get("function", value) if isinstance(value, dict) else None
    if not isinstance(function, dict) or function.keys() - _CALL_KEYS:  # a tool's description is not a call
        return None
    name, arguments = function.get("name"), function.get("arguments", function.get("parameters"))
    if not isinstance(name, str) or arguments is None:
        return None
    written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    id = f"call_{uuid.uuid4().hex[:24]}"
    return {"id": id, "type": "function", "function": {"name": name, "arguments": written}}
