"""A request's tools for a local model: which it may call, and how they read as plain messages."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from handraise.errors import QuestionError
from handraise.models.base import Request
from handraise.models.local.turns import joined
from handraise.questions.messages import ChatMessage, is_all_text, is_system, text_of, with_text

Tool = Mapping[str, Any]
"""In OpenAI's shape, which is also that of chat templates."""

_HOW_TO_CALL = 'To call a tool, reply with JSON alone: {"name": "its name", "arguments": {...}}'


def offered(request: Request) -> list[Tool]:
    """The tools that `tool_choice` leaves."""
    tools, choice = request.tools.get("tools") or [], request.tools.get("tool_choice")
    if choice == "none":
        return []
    if not all(map(_name, tools)):
        raise QuestionError("a local model takes only function tools, each with a name")
    if isinstance(choice, Mapping):
        names = set(map(_name, choice.get("allowed_tools", {}).get("tools", [choice])))
        tools = [tool for tool in tools if _name(tool) in names]
    if not tools and _must_call(request):
        raise QuestionError("tool_choice asks for a tool that is not among the tools")
    return list(tools)


def reply_schema(request: Request) -> Mapping[str, Any] | None:
    """What the reply is held to. Nothing where the model is free either to call a tool or to answer."""
    if not (tools := offered(request)):
        return request.schema
    if not _must_call(request):
        return None
    call = {"$ref": "#/$defs/call"}
    calls = {"type": "array", "items": call, "minItems": 1}
    return {
        "$defs": {"call": {"anyOf": [_call_schema(tool, index) for index, tool in enumerate(tools)]}},
        "anyOf": [call, calls] if may_call_several(request) else [call],
    }


def may_call_several(request: Request) -> bool:
    choice = request.tools.get("tool_choice")
    names_one = isinstance(choice, Mapping) and _name(choice)
    return request.tools.get("parallel_tool_calls") is not False and not names_one


def for_template(message: ChatMessage) -> ChatMessage:
    """As chat templates take a message: its content is text, and a call's arguments are an object."""
    if not is_all_text(message):
        raise QuestionError("a local model reads only text, and a message holds something else")
    kept = {key: message[key] for key in ("name", "tool_call_id") if message.get(key)}
    if calls := message.get("tool_calls"):
        kept["tool_calls"] = [{**call, "function": _parsed(call["function"])} for call in calls]
    return {"role": "system" if is_system(message) else message["role"], "content": text_of(message), **kept}


def described(messages: Sequence[ChatMessage], tools: Sequence[Tool]) -> list[ChatMessage]:
    """With the tools in the system message."""
    listed = "\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in tools)
    text = f"You have these tools:\n{listed}\n\n{_HOW_TO_CALL}"
    if is_system(messages[0]):
        return [with_text(messages[0], after=f"\n\n{text}"), *messages[1:]]
    return [{"role": "system", "content": text}, *messages]


def history_as_text(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """Earlier calls as the assistant's JSON, and their results as the user's words."""
    plain: list[ChatMessage] = []
    names: dict[str | None, str | None] = {}
    for message in messages:
        calls, role = message.get("tool_calls", ()), message["role"]
        names |= {call.get("id"): _name(call) for call in calls}
        written = [json.dumps(call["function"], ensure_ascii=False) for call in calls]
        text = "\n".join(filter(None, [message["content"], *written]))
        if role == "tool":
            role, text = "user", f"Result of {names.get(message.get('tool_call_id'), 'the tool')}: {text}"
        plain.append({"role": role, "content": text})
    return joined(plain)


def _name(tool: Tool) -> str | None:
    """Of a tool, or of a call or a choice of one."""
    name: str | None = tool.get("function", {}).get("name")
    return name


def _must_call(request: Request) -> bool:
    choice = request.tools.get("tool_choice")
    if isinstance(choice, Mapping):
        choice = choice.get("allowed_tools", {}).get("mode", "required")
    return bool(choice == "required")


def _call_schema(tool: Tool, index: int) -> Mapping[str, Any]:
    parameters = tool["function"].get("parameters") or {"additionalProperties": False}
    # With an id of its own, its references still start from its own root.
    arguments = {"type": "object", **parameters, "$id": f"urn:tool:{index}"}
    return {
        "type": "object",
        "properties": {"name": {"const": _name(tool)}, "arguments": arguments},
        "required": ["name", "arguments"],
        "additionalProperties": False,
    }


def _parsed(function: Mapping[str, Any]) -> Mapping[str, Any]:
    arguments = function.get("arguments") or "{}"
    with suppress(ValueError, TypeError):
        arguments = json.loads(arguments)
    return {"name": function["name"], "arguments": arguments}
