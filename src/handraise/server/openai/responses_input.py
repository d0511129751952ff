"""The Responses API's input items as chat messages, with what they cite of earlier responses."""

import json
from dataclasses import dataclass, replace
from typing import Any

from handraise.errors import NotFoundError
from handraise.server.errors import ParameterError
from handraise.server.openai.options import submission_id
from handraise.server.openai.reply import WAITING, Outcome
from handraise.server.openai.responses_format import Item, output_items
from handraise.team.service import Service

Message = dict[str, Any]
ROLES = ("system", "developer", "user", "assistant")


@dataclass(frozen=True, slots=True)
class EarlierResponses:
    """The earlier responses of one key and one end user."""

    service: Service
    caller: str
    user: str | None

    def conversation(self, id: str) -> list[Message]:
        """Up to and including that response, without its instructions."""
        transcript, reply = self._find(id, "previous_response_id")
        return [*json.loads(transcript), reply.message]

    def item(self, id: str, param: str) -> Item:
        for item in output_items(self._find(id, param)[1]):
            if item["id"] == id:
                return item
        raise ParameterError(param, f"{param}: that response has no item {id[:64]!r}.", "not_found")

    def _find(self, id: str, param: str) -> tuple[str, Outcome]:
        try:
            transcript = self.service.transcript(submission_id(id), caller=self.caller, user=self.user)
        except NotFoundError:
            transcript = ""
        if not transcript:
            code = "previous_response_not_found" if param == "previous_response_id" else "not_found"
            raise ParameterError(param, f"{param}: this key and user have no {id[:64]!r}.", code)
        result = self.service.result(submission_id(id), caller=self.caller)
        if WAITING in id:  # the customer read the waiting message, whatever has been answered since
            result = replace(result, status="waiting")
        elif result.status != "answered":
            raise ParameterError(param, f"{param}: {id[:64]!r} has no answer; it is {result.status}.")
        return transcript, Outcome(result, self.service.settings.waiting_message)


def messages_of(items: list[Item], history: EarlierResponses) -> list[Message]:
    messages: list[Message] = []
    cited: set[str] = set()
    for place, item in enumerate(items):
        param = f"input[{place}]"
        if _type_of(item) == "item_reference":
            if (id := _text(item, "id", param)) in cited:
                raise ParameterError(param, f"{param} repeats an earlier item.")
            cited.add(id)
            item = history.item(id, param)
        match _type_of(item):
            case "message":
                if item.get("role") not in ROLES:
                    raise ParameterError(f"{param}.role", f"{param}.role must be one of {', '.join(ROLES)}.")
                messages.append({"role": item["role"], "content": _content(item, "content", param)})
            case "function_call":  # the calls of one turn are one message, with any text before them
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": None})
                messages[-1].setdefault("tool_calls", []).append(_call(item, param))
            case "function_call_output":
                id, output = _text(item, "call_id", param), _content(item, "output", param)
                messages.append({"role": "tool", "tool_call_id": id, "content": output})
            case "reasoning":
                pass
            case other:
                raise ParameterError(
                    f"{param}.type", f"{param}: items of the type {str(other)[:64]!r} are not supported."
                )
    return messages


def _type_of(item: Item) -> object:
    return item.get("type") or ("item_reference" if item.keys() <= {"id", "type"} else "message")


def _text(item: Item, name: str, param: str) -> str:
    if not isinstance(text := item.get(name), str):
        raise ParameterError(f"{param}.{name}", f"{param}.{name} must be text.")
    return text


def _call(item: Item, param: str) -> dict[str, Any]:
    function = {name: _text(item, name, param) for name in ("name", "arguments")}
    call = {"id": _text(item, "call_id", param), "type": "function", "function": function}
    return call | without_nulls(item, "extra_content")  # where Gemini keeps its signature


def _content(item: Item, name: str, param: str) -> str | list[dict[str, Any]]:
    if not isinstance(given := item.get(name), list):
        return _text(item, name, param)
    parts = [_part(part, f"{param}.{name}[{place}]") for place, part in enumerate(given)]
    return parts[0]["text"] if len(parts) == 1 and "text" in parts[0] else parts or ""


def _part(part: object, param: str) -> dict[str, Any]:
    match part:
        case {"type": "input_text" | "output_text" | "text", "text": str(text)} | {"refusal": str(text)}:
            return {"type": "text", "text": text}
        case {"type": "input_image", "image_url": str(url), **rest}:
            return {"type": "image_url", "image_url": {"url": url, **without_nulls(rest, "detail")}}
        case {"type": "input_file", **rest} if rest.get("file_data") or rest.get("file_id"):
            return {"type": "file", "file": without_nulls(rest, "file_data", "file_id", "filename")}
    raise ParameterError(param, f"{param} must be text, an image with its image_url, or a file's data.")


def without_nulls(given: dict[Any, Any], *names: str) -> dict[str, Any]:
    """Those of these fields that have a value."""
    return {name: given[name] for name in names if given.get(name) is not None}
