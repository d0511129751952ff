"""Chats as token ids, the same for inference and for training."""

from __future__ import annotations

import re
import uuid
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal, cast

from handraise.errors import QuestionError
from handraise.models.base import Message
from handraise.models.local.tools import Tool, described, for_template, history_as_text
from handraise.models.local.turns import alternating, fold_system, one_system
from handraise.models.thinking import closes_a_thought, opening_of
from handraise.questions.messages import ChatMessage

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
    """The tokens of this reply to the chat, and the end of the turn. They follow any thought."""
    prompt = prompt_ids(tokenizer, messages)
    chat = [*messages, Message(role="assistant", content=reply)]
    whole = _encode(tokenizer, _render(tokenizer, chat, open_reply=False))
    end = end_of_turn(tokenizer)
    rest = whole[len(prompt) :]
    if whole[: len(prompt)] == prompt and end in rest and not open_thought(tokenizer, prompt):
        return rest[: rest.index(end) + 1]
    # The template writes a past turn unlike the one that it opens, or the reply's start merged with it.
    return [*_encode(tokenizer, _defuse(tokenizer, reply)), end]


def open_thought(tokenizer: Tokenizer, prompt: list[int]) -> str:
    """The marker with which the prompt leaves its reply inside a thought, or nothing."""
    return opening_of(str(tokenizer.decode(prompt[-8:], clean_up_tokenization_spaces=False)))


def closing_ids(tokenizer: Tokenizer, prompt: list[int]) -> list[int]:
    """What ends at once a thought that the prompt opens, so that the reply comes next. Usually nothing."""
    if not (opening := open_thought(tokenizer, prompt)):
        return []
    known, paired = control_tokens(tokenizer).values(), f"{opening[0]}/{opening[1:]}"
    closing = paired if paired in known else next(filter(closes_a_thought, known), paired)
    return _encode(tokenizer, f"{closing}\n\n")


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
    """The chat goes through the template as it is, or else in the nearest form that the template takes."""
    from jinja2 import TemplateError

    chat = list(map(for_template, messages))
    if tools and not _shows(tokenizer, "tools"):
        chat, tools = described(chat, tools), ()
    if not _shows(tokenizer, "system"):
        chat = fold_system(chat)
    elif any(each["role"] == "system" for each in chat[1:]) and not _shows(tokenizer, "later system"):
        chat = one_system(chat)
    forms = [chat]
    if any(each["role"] == "tool" or "tool_calls" in each for each in chat):
        shows_history = _shows(tokenizer, "calls") and _shows(tokenizer, "results")
        forms = [chat, history_as_text(chat)] if shows_history else [history_as_text(chat)]
    # Some want the roles to alternate, only one call a turn, or ids of one length.
    for form in (each for plain in forms for each in (plain, alternating(plain))):
        try:
            return _apply_template(tokenizer, *_defuse(tokenizer, [form, tools]), open_reply=open_reply)
        except (TemplateError, TypeError) as error:
            refusal = error
    raise QuestionError(f"its chat template refuses this conversation: {refusal}")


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
def _shows(
    tokenizer: Tokenizer, part: Literal["system", "later system", "tools", "calls", "results"]
) -> bool:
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
    system, reply = {"role": "system", "content": _SEAM}, {"role": "assistant", "content": "Hello"}
    chats = {"system": [system, user], "later system": [system, user, reply, system, user], "tools": [user]}
    tools = [] if part.endswith("system") else [{"type": "function", "function": tool}]
    try:
        text = _apply_template(tokenizer, chats.get(part, [user, *history]), tools, open_reply=True)
    except (TemplateError, TypeError):
        return False
    return text.count(_SEAM) >= (2 if part == "later system" else 1)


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
