"""Reads and extends chat messages in any of OpenAI's shapes."""

import json
from collections.abc import Mapping
from typing import Any

ChatMessage = Mapping[str, Any]
"""Any message of OpenAI's chat API, as a caller sent it."""


def is_system(message: ChatMessage) -> bool:
    return message.get("role") in ("system", "developer")


def text_of(message: ChatMessage) -> str:
    """Its content, without parts such as images."""
    texts = (part.get("text") or part.get("refusal") for part in parts_of(message))
    return "\n".join(text for text in texts if isinstance(text, str))


def is_all_text(message: ChatMessage) -> bool:
    return all(part.get("type") in ("text", "refusal") for part in parts_of(message))


def size_of(message: ChatMessage) -> int:
    """The bytes of its text and its tool calls."""
    return len(text_of(message).encode(errors="replace")) + json_size(message.get("tool_calls"))


def json_size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace")) if value else 0


def with_text(message: ChatMessage, *, before: str = "", after: str = "") -> ChatMessage:
    """A copy with more text around its content."""
    content = message.get("content")
    if not isinstance(content, list):
        return {**message, "content": f"{before}{content or ''}{after}"}
    head, tail = ([{"type": "text", "text": text}] if text else [] for text in (before, after))
    return {**message, "content": [*head, *content, *tail]}


def parts_of(message: ChatMessage) -> list[ChatMessage]:
    content = message.get("content")
    parts = content if isinstance(content, list) else [content]
    return [part if isinstance(part, dict) else {"type": "text", "text": part} for part in parts]
