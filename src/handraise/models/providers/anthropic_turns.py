"""OpenAI's messages as Anthropic and Bedrock take them: turns of blocks, the user's and the model's."""

import re
from collections.abc import Iterator, Sequence

from handraise.errors import QuestionError
from handraise.models.providers.base import Json
from handraise.questions.chat import describe
from handraise.questions.json_values import parse
from handraise.questions.messages import ChatMessage, is_system, parts_of, text_of
from handraise.questions.types import digest

_DATA_URL = re.compile(r"data:([\w/.+-]+);base64,")
_SILENCE = {"type": "text", "text": "(nothing)"}
"""No turn and no text may be empty."""


def turns(messages: Sequence[ChatMessage], has_tools: bool) -> list[Json]:
    """They alternate, and the user's is first. Calls need tools on offer, so without any they become text."""
    found: list[Json] = [{"role": "user", "content": []}]
    for message in messages:
        if is_system(message) or not (blocks := [*_blocks(message, has_tools)]):
            continue
        role = "assistant" if message["role"] == "assistant" else "user"
        if role != found[-1]["role"]:
            found.append({"role": role, "content": []})
        found[-1]["content"] += blocks
    found[0]["content"] = found[0]["content"] or [_SILENCE]
    return found


def _blocks(message: ChatMessage, has_tools: bool) -> Iterator[Json]:
    content = [block for part in parts_of(message) if (block := _block(part))]
    if message["role"] != "tool":
        yield from content
    elif has_tools:
        call_id = _call_id(message["tool_call_id"])
        yield {"type": "tool_result", "tool_use_id": call_id, "content": content or [_SILENCE]}
    else:
        yield from ({"type": "text", "text": "The tool's result:"}, *(content or [_SILENCE]))
    for call in message.get("tool_calls") or ():
        if has_tools:
            name, arguments = call["function"]["name"], _arguments(call["function"].get("arguments"))
            yield {"type": "tool_use", "id": _call_id(call["id"]), "name": name, "input": arguments}
        else:
            yield {"type": "text", "text": f"I called {describe({'tool_calls': [call]})}"}


def _block(part: ChatMessage) -> Json | None:
    match part:
        case {"type": "text" | "refusal"}:
            text = text_of({"content": [part]})
            return {"type": "text", "text": text} if text.strip() else None
        case {"type": "image_url", "image_url": {"url": str(url)}}:
            return {"type": "image", "source": _source(url)}
        case {"type": "file", "file": {"file_data": str(url)}}:
            return {"type": "document", "source": _source(url)}
    raise QuestionError("of a message's parts, only text, images and inline files can be sent")


def _source(url: str) -> Json:
    if inline := _DATA_URL.match(url):
        return {"type": "base64", "media_type": inline[1], "data": url[inline.end() :]}
    return {"type": "url", "url": url}


def _call_id(given: str) -> str:
    """Other models write ids such as `functions.refund:0`."""
    return given if re.fullmatch(r"[\w-]{1,64}", given, re.ASCII) else f"call_{digest(given)[:24]}"


def _arguments(written: object) -> Json:
    """An object, even where an earlier model wrote none."""
    try:
        arguments = parse(written or "{}") if isinstance(written, str) else written or {}
    except ValueError:
        arguments = written
    return arguments if isinstance(arguments, dict) else {"arguments": arguments}
