"""A conversation with tools, as a reviewer reads it."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from handraise.inbox.answer_text import call_text
from handraise.questions.json_values import parse
from handraise.questions.messages import ChatMessage, is_all_text, is_system, text_of

LATEST = 6
"""So many turns are shown at first."""
LONG = 400


@dataclass(frozen=True, slots=True)
class ShownTurn:
    role: str
    speaker: str
    text: str
    calls: tuple[str, ...]
    folded: bool
    """A long system prompt, or a long result that the agent has already gone on from."""


def turns_of(messages: Sequence[ChatMessage]) -> list[ShownTurn]:
    turns, tools = [], dict[str, str]()
    replied = max((place for place, m in enumerate(messages) if m["role"] == "assistant"), default=0)
    for place, message in enumerate(messages):
        role, calls = message["role"], message.get("tool_calls") or ()
        tools |= {str(call.get("id")): call["function"]["name"] for call in calls}
        speaker, text = role.title(), text_of(message)
        if role == "tool":
            speaker, text = (
                f"Result of {tools.get(str(message.get('tool_call_id')), 'a tool')}",
                _laid_out(text),
            )
        if not is_all_text(message):
            text = f"{text}\n[a part that is not text]".strip()
        folded = len(text) > LONG and (is_system(message) or (role == "tool" and place < replied))
        turns.append(
            ShownTurn(role, speaker, text, tuple(call_text(call["function"]) for call in calls), folded)
        )
    return turns


def _laid_out(result: str) -> str:
    """JSON without its escapes, and indented if it is long."""
    with suppress(ValueError):
        if isinstance(value := parse(result), dict | list):
            return json.dumps(value, ensure_ascii=False, indent=2 if len(result) > LONG else None)
    return result
