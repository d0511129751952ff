"""A reply as a chat completion, or as its chunks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from handraise.server.openai.reply import Outcome, event, pieces


@dataclass
class ChatFormat:
    streams_usage: bool = False
    id_prefix = "chatcmpl-"

    def whole(self, reply: Outcome) -> dict[str, Any]:
        message = reply.message | {"refusal": None}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _finish_reason(reply)}
        rest = {"choices": [choice], "usage": _usage(reply), "handraise": reply.result.as_record()}
        return self._head(reply, "chat.completion") | rest

    def events(self, reply: Outcome) -> Iterator[str]:
        head, record = self._head(reply, "chat.completion.chunk"), reply.result.as_record()

        def chunk(delta: dict[str, Any], finish: str | None = None, **more: Any) -> str:
            return event(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]} | more)

        yield chunk({"role": "assistant", "content": None if reply.content is None else ""})
        for piece in pieces(reply.content or ""):
            yield chunk({"content": piece})
        for index, call in enumerate(reply.tool_calls):
            yield chunk({"tool_calls": [{**call, "index": index}]})
        yield chunk({}, _finish_reason(reply), handraise=record)
        if self.streams_usage:
            yield event(head | {"choices": [], "usage": _usage(reply), "handraise": record})
        yield "data: [DONE]\n\n"

    def error_event(self, error: dict[str, Any]) -> str:
        return event({"error": error})

    def _head(self, reply: Outcome, object: str) -> dict[str, Any]:
        created = int(reply.result.created)
        return {"id": reply.id(self.id_prefix), "object": object, "created": created, "model": reply.model}


def _finish_reason(reply: Outcome) -> str:
    return "length" if reply.result.cut_off else "tool_calls" if reply.tool_calls else "stop"


def _usage(reply: Outcome) -> dict[str, int]:
    read, written = reply.tokens
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
