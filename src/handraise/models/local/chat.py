"""Chats as token ids, the same for inference and for training."""

from __future__ import annotations

import re
import uuid
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, cast

from handraise.models.base import ChatMessage, Message

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase as Tokenizer

# Put inside each control token that a message spells out. The two sides are encoded apart, so it stays text.
_SEAM = uuid.uuid4().hex


def prompt_ids(tokenizer: Tokenizer, messages: Sequence[ChatMessage]) -> list[int]:
    """The chat, up to the point where the assistant's reply begins."""
    return _encode(tokenizer, _render(tokenizer, messages, open_reply=True))


def reply_ids(tokenizer: Tokenizer, messages: Sequence[Message], reply: str) -> list[int]:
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


def _render(tokenizer: Tokenizer, messages: Sequence[ChatMessage], *, open_reply: bool) -> str:
    if not _keeps_system_role(tokenizer):
        messages = _fold_system(messages)
    safe = [Message(role=each["role"], content=_defuse(tokenizer, each["content"])) for each in messages]
    return _apply_template(tokenizer, safe, open_reply=open_reply)


def _apply_template(tokenizer: Tokenizer, messages: Sequence[Message], *, open_reply: bool) -> str:
    chat = cast("list[dict[str, str]]", list(messages))
    # Where thinking is optional it is off: a label or a score has to be the first thing that is said.
    text = tokenizer.apply_chat_template(
        chat, tokenize=False, add_generation_prompt=open_reply, enable_thinking=False
    )
    return cast(str, text)


@lru_cache(maxsize=8)
def _keeps_system_role(tokenizer: Tokenizer) -> bool:
    """Some templates refuse a system message, and some drop it without a word."""
    from jinja2 import TemplateError

    chat = [Message(role="system", content=_SEAM), Message(role="user", content="Hello")]
    try:
        return _SEAM in _apply_template(tokenizer, chat, open_reply=True)
    except TemplateError:
        return False


def _fold_system(messages: Sequence[ChatMessage]) -> list[Message]:
    """Give the system's words to the user, joining turns so that the roles still alternate."""
    folded: list[Message] = []
    for message in messages:
        if message["role"] == "assistant":
            folded.append(Message(role="assistant", content=message["content"]))
        elif folded and folded[-1]["role"] == "user":
            folded[-1]["content"] += "\n\n" + message["content"]
        else:
            folded.append(Message(role="user", content=message["content"]))
    return folded


def _defuse(tokenizer: Tokenizer, text: str) -> str:
    return _control_starts(tokenizer).sub(lambda start: start[0] + _SEAM, text)


@lru_cache(maxsize=8)
def _control_starts(tokenizer: Tokenizer) -> re.Pattern[str]:
    """Matches the first character of each control token."""
    spellings = "|".join(map(re.escape, control_tokens(tokenizer).values())) or "(?!)"
    return re.compile(f"(?={spellings}).", re.DOTALL)


def _encode(tokenizer: Tokenizer, text: str) -> list[int]:
    pieces = tokenizer(text.split(_SEAM), add_special_tokens=False, verbose=False)["input_ids"]
    return [token for piece in pieces for token in piece]
