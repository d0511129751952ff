"""A reply as a response of the Responses API, or as its events."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from handraise.server.openai.reply import Outcome, event, pieces

Item = dict[str, Any]
DEFAULTS: dict[str, Any] = {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}


@dataclass
class ResponsesFormat:
    echoed: Mapping[str, Any] = field(default_factory=dict)
    """The parameters that a response repeats."""
    id_prefix = "resp_"

    def whole(self, reply: Outcome) -> dict[str, Any]:
        read, written = reply.tokens
        return {
            "id": reply.id(self.id_prefix),
            "object": "response",
            "created_at": int(reply.result.created),
            "model": reply.model,
            "status": _status(reply),
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if reply.result.cut_off else None,
            "output": output_items(reply),
            **DEFAULTS,
            **self.echoed,
            "usage": {
                "input_tokens": read,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": read + written,
            },
            "handraise": reply.result.as_record(),
        }

    def events(self, reply: Outcome) -> Iterator[str]:
        for number, (name, data) in enumerate(_steps(self.whole(reply))):
            yield event({"type": f"response.{name}", "sequence_number": number, **data})

    def error_event(self, error: dict[str, Any]) -> str:
        """Its fields are at the top, as documented, and under `error`, which makes OpenAI's clients raise."""
        return event(error | {"type": "error", "sequence_number": 0, "error": error})


def output_items(reply: Outcome) -> list[Item]:
    items: list[Item] = []
    if reply.content or not reply.tool_calls:
        part: Item = {"type": "output_text", "text": reply.content, "annotations": [], "logprobs": []}
        items.append({"type": "message", "id": reply.id("msg_"), "role": "assistant", "content": [part]})
    for index, call in enumerate(reply.tool_calls):
        extra = {name: value for name, value in call.items() if name not in ("id", "function", "index")}
        own = {"type": "function_call", "id": reply.id(f"fc_{index}_"), "call_id": call["id"]}
        items.append(extra | own | {name: call["function"][name] for name in ("name", "arguments")})
    return [item | {"status": _status(reply)} for item in items]


def _status(reply: Outcome) -> str:
    return "incomplete" if reply.result.cut_off else "completed"


def _steps(response: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    begun: Item = response | {
        "status": "in_progress",
        "output": [],
        "usage": None,
        "incomplete_details": None,
    }
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    for index, item in enumerate(response["output"]):
        is_text = item["type"] == "message"
        empty: Item = {"content": []} if is_text else {"arguments": ""}
        yield "output_item.added", {"output_index": index, "item": item | empty | {"status": "in_progress"}}
        for name, data in _text_steps(item["content"][0]) if is_text else _call_steps(item):
            yield name, {"item_id": item["id"], "output_index": index, **data}
        yield "output_item.done", {"output_index": index, "item": item}
    yield response["status"], {"response": response}


def _text_steps(part: Item) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "content_part.added", {"content_index": 0, "part": part | {"text": ""}}
    for piece in pieces(part["text"]):
        yield "output_text.delta", {"content_index": 0, "delta": piece, "logprobs": []}
    yield "output_text.done", {"content_index": 0, "text": part["text"], "logprobs": []}
    yield "content_part.done", {"content_index": 0, "part": part}


def _call_steps(call: Item) -> Iterator[tuple[str, dict[str, Any]]]:
    for piece in pieces(call["arguments"]):
        yield "function_call_arguments.delta", {"delta": piece}
    yield "function_call_arguments.done", {"name": call["name"], "arguments": call["arguments"]}
