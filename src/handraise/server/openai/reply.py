"""A submission's result as the assistant's message, whichever API carries it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from handraise.models.recorded import estimate_tokens
from handraise.questions.chat import TOOL
from handraise.questions.json_values import dump
from handraise.run.queue.results import SubmissionResult

MODEL = "handraise"
WAITING = "waiting"
"""Marks the model and the ids of a wait, for clients that drop the `handraise` field."""
PIECE_CHARACTERS = 200


@dataclass(frozen=True, slots=True)
class Outcome:
    result: SubmissionResult
    waiting_message: str

    @property
    def is_waiting(self) -> bool:
        return self.result.status == "waiting"

    @property
    def model(self) -> str:
        return f"{MODEL}-{WAITING}" if self.is_waiting else MODEL

    def id(self, prefix: str) -> str:
        """`prefix` ends with its separator."""
        return prefix + f"{WAITING}{prefix[-1]}" * self.is_waiting + self.result.id

    @property
    def content(self) -> str | None:
        """A guess is never the content, or a client that ignores `handraise` would show it as right."""
        result = self.result
        if self.is_waiting:
            ticket = result.ticket or result.id
            return self.waiting_message.replace("{ticket}", ticket).replace("{id}", result.id)
        if result.kind == TOOL:
            text: str | None = result.answer["content"]
            return text if self.tool_calls else text or ""
        if result.reason != "shadow" and result.kind in ("json", "tags"):
            return dump(result.answer)
        if result.reason != "shadow" and result.kind == "label" and result.answer:
            return str(result.answer)
        return result.solution or ""

    @property
    def tool_calls(self) -> list[Mapping[str, Any]]:
        has_message = self.result.kind == TOOL and not self.is_waiting
        return self.result.answer.get("tool_calls", []) if has_message else []

    @property
    def message(self) -> dict[str, Any]:
        message = {"role": "assistant", "content": self.content}
        return {**message, "tool_calls": self.tool_calls} if self.tool_calls else message

    @property
    def tokens(self) -> tuple[int, int]:
        """Read and written. The sum is the whole team's, and the delivered text is what it wrote."""
        written = min(self.result.tokens, estimate_tokens(self.result.solution or ""))
        return self.result.tokens - written, written


class Format(Protocol):
    """How one API writes a reply."""

    id_prefix: str

    def whole(self, reply: Outcome) -> dict[str, Any]: ...

    def events(self, reply: Outcome) -> Iterator[str]: ...

    def error_event(self, error: dict[str, Any]) -> str: ...


def event(data: Mapping[str, Any]) -> str:
    """A server-sent event, named by its `type` if it has one."""
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def pieces(text: str) -> Iterator[str]:
    return (text[start : start + PIECE_CHARACTERS] for start in range(0, len(text), PIECE_CHARACTERS))
