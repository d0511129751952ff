"""Anthropic's Messages API. Its OpenAI-compatible layer ignores schemas, and is meant only for trials."""

import json
from typing import ClassVar

from handraise.models.openai_quirks import LIMIT_FIELDS, Quirk
from handraise.models.openai_replies import Completion
from handraise.models.providers.anthropic_schemas import enforceable
from handraise.models.providers.anthropic_turns import turns
from handraise.models.providers.base import BEARER, Json, Provider, below
from handraise.questions.chat import whole_call
from handraise.questions.messages import is_system, text_of

_VERSION = "2023-06-01"
"""The next one refuses a temperature for every model."""
_FINISH_REASONS = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
_NO_PARAMETERS = {"type": "object", "properties": {}}


class Anthropic(Provider):
    name = "anthropic"
    usual_url = "https://api.anthropic.com"
    url_variable = "ANTHROPIC_BASE_URL"
    hosts = r"api\.anthropic\.com"
    keys: ClassVar = {"ANTHROPIC_API_KEY": "x-api-key", "ANTHROPIC_AUTH_TOKEN": BEARER}
    quirks = frozenset({Quirk.NO_SEED, Quirk.NO_LOGPROBS, Quirk.NO_STRICT})

    def headers(self, is_own: bool) -> dict[str, str]:
        return {"anthropic-version": _VERSION}

    def chat_url(self, url: str, model: str) -> str:
        return below(url.removesuffix("/v1"), "v1/messages")

    def request(self, body: Json) -> Json:
        return messages_request(body)

    def completion(self, reply: bytes) -> Completion:
        return completion_of(json.loads(reply))


def messages_request(body: Json) -> Json:
    """Fields with no counterpart, such as penalties, are left out."""
    tools = body.get("tools") if body.get("tool_choice") != "none" else None
    stop, temperature = body.get("stop"), body.get("temperature")
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    return given(
        model=body["model"],
        system="\n\n".join(filter(str.strip, map(text_of, filter(is_system, body["messages"])))) or None,
        messages=turns(body["messages"], has_tools=bool(tools)),
        max_tokens=next(body[field] for field in LIMIT_FIELDS if field in body),
        temperature=temperature and min(temperature, 1),
        top_p=body.get("top_p"),
        stop_sequences=[stop] if isinstance(stop, str) else stop,
        tools=[_tool(tool["function"]) for tool in tools] if tools else None,
        tool_choice=_tool_choice(body) if tools else None,
        output_config={"format": {"type": "json_schema", "schema": enforceable(schema)}} if schema else None,
    )


def given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _tool(function: Json) -> Json:
    return given(
        name=function["name"],
        description=function.get("description") or None,
        input_schema=_NO_PARAMETERS | (function.get("parameters") or {}),
    )


def _tool_choice(body: Json) -> Json:
    wanted = body.get("tool_choice", "auto")
    if isinstance(wanted, str):
        choice: Json = {"type": {"auto": "auto", "required": "any"}[wanted]}
    else:
        choice = {"type": "tool", "name": wanted["function"]["name"]}
    return choice | ({"disable_parallel_tool_use": True} if body.get("parallel_tool_calls") is False else {})


def completion_of(reply: Json) -> Completion:
    stop_reason, usage = reply["stop_reason"], reply.get("usage") or {}
    blocks = [] if stop_reason == "schema_enforcement_failed" else reply["content"]
    calls = (block for block in blocks if block["type"] == "tool_use")
    message = {
        "content": "".join(block["text"] for block in blocks if block["type"] == "text"),
        "reasoning": any(block["type"] in ("thinking", "redacted_thinking") for block in blocks),
        "tool_calls": [
            whole_call({"id": call["id"], "function": {"name": call["name"], "arguments": call["input"]}})
            for call in calls
        ],
    }
    read = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return Completion.model_validate(
        {
            "choices": [{"message": message, "finish_reason": _FINISH_REASONS.get(stop_reason, "stop")}],
            "usage": {
                "prompt_tokens": sum(usage.get(part) or 0 for part in read),
                "completion_tokens": usage.get("output_tokens"),
            },
        }
    )
