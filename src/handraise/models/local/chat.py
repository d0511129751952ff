"""Chats as token ids, the same for inference and for training."""

from __future__ import annotations

import re
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, cast

from handraise.models.base import Message
from handraise.models.local.tools import Tool, described, for_template, history_as_text
from handraise.questions.messages import ChatMessage, with_text

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase as Tokenizer

# Put inside each control token that a message spells out. The two sides are encoded apart, so it stays text.
_SEAM = uuid.uuid4().hex


def prompt_ids(
    tokenizer: Tokenizer, messages: Sequence[ChatMessage], tools: Sequence[Tool] = ()
) -> list[int]:
    """The chat, up to the point where the assistant's reply begins."""
    return _encode(tokenizer, _render(tokenizer, messages, tools, open_reply=True))


def reply_ids(tokenizer: Tokenizer, messages: Sequence[ChatMessage], reply: str) -> list[int]:
    """What follows `prompt_ids` when the assistant gives this reply: its tokens and the end of the turn."""
    prompt = prompt_ids(tokenizer, messages)
    chat = [*messages, Message(role="assistant", content=reply)]
    whole = _encode(tokenizer, _render(tokenizer, chat, open_reply=False))
    end = end_of_turn(tokenizer)
    rest = whole[len(prompt) :]
    if whole[: len(prompt)] == prompt and end in rest:
        return rest[: rest.index(end) + 1]
    # The template writes a past turn unlike the one that it opens, or the reply's start merged with it.
    return [*_encode(tokenizer, _defuse(tokenizer, reply)), end]


@lru_cache(maxsize=8)
def end_of_turn(tokenizer: Tokenizer) -> int:
    """The control token that the template puts after a reply. It is often not the end-of-text token."""
    chat = [Message(role="user", content="Hello"), Message(role="assistant", content=_SEAM)]
    after = _encode(tokenizer, _render(tokenizer, chat, open_reply=False).rpartition(_SEAM)[2])
    controls = control_tokens(tokenizer)
    return next((token for token in after if token in controls), cast(int, tokenizer.eos_token_id))


@lru_cache(maxsize=8)
def control_tokens(tokenizer: Tokenizer) -> dict[int, str]:
    """Special tokens, and added tags such as <tool_call> that a tokenizer does not mark as special."""
    return {
        index: token.content
        for index, token in tokenizer.added_tokens_decoder.items()
        if token.special or re.fullmatch(r"<.+>|\[.+\]", token.content)
    }


def _render(
    tokenizer: Tokenizer, messages: Sequence[ChatMessage], tools: Sequence[Tool] = (), *, open_reply: bool
) -> str:
    """Tools and their history go through the template where it takes them, and are written out otherwise."""
    from jinja2 import TemplateError

    chat = list(map(for_template, messages))
    if tools and not _shows(tokenizer, "tools"):
        chat, tools = described(chat, tools), ()
    if not _shows(tokenizer, "system"):
        chat = _fold_system(chat)
    if any(each["role"] == "tool" or "tool_calls" in each for each in chat):
        if _shows(tokenizer, "calls") and _shows(tokenizer, "results"):
            with suppress(TemplateError, TypeError):  # some take only one call a turn, or ids of one length
                return _apply_template(tokenizer, *_defuse(tokenizer, [chat, tools]), open_reply=open_reply)
        chat = history_as_text(chat)
    return _apply_template(tokenizer, *_defuse(tokenizer, [chat, tools]), open_reply=open_reply)


def _apply_template(
    tokenizer: Tokenizer, chat: Sequence[Any], tools: Sequence[Any] = (), *, open_reply: bool
) -> str:
    # Where thinking is optional it is off: a label or a score has to be the first thing that is said.
    text = tokenizer.apply_chat_template(
        list(chat),
        list(tools) or None,
        tokenize=False,
        add_generation_prompt=open_reply,
        enable_thinking=False,
    )
    return cast(str, text)


@lru_cache(maxsize=32)
def _shows(tokenizer: Tokenizer, part: Literal["system", "tools", "calls", "results"]) -> bool:
    """Some templates refuse such a part of a chat, and some drop it without a word."""
    from jinja2 import TemplateError

    def mark(place: str) -> str:
        return _SEAM if place == part else "Hello"

    parameters = {"type": "object", "properties": {"text": {"type": "string", "description": "Any"}}}
    tool = {"name": "echo", "description": mark("tools"), "parameters": parameters}
    call = {"name": "echo", "arguments": {"text": mark("calls")}}
    user = {"role": "user", "content": "Hello"}
    history = [
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "123456789", "type": "function", "function": call}],
        },
        {"role": "tool", "tool_call_id": "123456789", "name": "echo", "content": mark("results")},
    ]
    chat = {"system": [{"role": "system", "content": _SEAM}, user], "tools": [user]}.get(
        part, [user, *history]
    )
    tools = [] if part == "system" else [{"type": "function", "function": tool}]
    try:
        return _SEAM in _apply_template(tokenizer, chat, tools, open_reply=True)
    except (TemplateError, TypeError):
        return False


def _fold_system(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """Give the system's words to the user, joining turns so that the roles still alternate."""
    folded: list[ChatMessage] = []
    for message in messages:
        if message["role"] not in ("system", "user"):
            folded.append(message)
        elif folded and folded[-1]["role"] == "user":
            folded[-1] = with_text(folded[-1], after=f"\n\n{message['content']}")
        else:
            folded.append(Message(role="user", content=message["content"]))
    return folded


def _defuse(tokenizer: Tokenizer, value: Any) -> Any:
    """Any JSON value, with a seam in each control token that its strings spell out."""
    if isinstance(value, str):
        return _control_starts(tokenizer).sub(lambda start: start[0] + _SEAM, value)
    if isinstance(value, Mapping):
        return {_defuse(tokenizer, key): _defuse(tokenizer, item) for key, item in value.items()}
    return [_defuse(tokenizer, item) for item in value] if isinstance(value, list | tuple) else value


@lru_cache(maxsize=8)
def _control_starts(tokenizer: Tokenizer) -> re.Pattern[str]:
    """Matches the first character of each control token."""
    spellings = "|".join(map(re.escape, control_tokens(tokenizer).values())) or "(?!)"
    return re.compile(f"(?={spellings}).", re.DOTALL)


def _encode(tokenizer: Tokenizer, text: str) -> list[int]:
    pieces = tokenizer(text.split(_SEAM), add_special_tokens=False, verbose=False)["input_ids"]
    return [token for piece in pieces for token in piece]
