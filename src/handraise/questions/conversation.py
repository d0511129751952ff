"""A chat as a question: its last message is the text, and what came before is the context.

Each earlier message is a Markdown quotation under its role, which a reviewer can read and no text can forge.
"""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace

from handraise.questions.messages import ChatMessage, text_of
from handraise.questions.types import Question

TOPIC = "conversation"
_TURN = re.compile(r"\*\*(System|User|Assistant)\*\*((?:\n> [^\n]*)+)")


def fold(earlier: Sequence[ChatMessage]) -> str:
    """The context of a question whose topic is `TOPIC`."""
    quoted = (
        (message["role"].replace("developer", "system"), text_of(message).strip().replace("\n", "\n> "))
        for message in earlier
    )
    return "\n\n".join(f"**{role.title()}**\n> {text}" for role, text in quoted if text)


def unfold(question: Question) -> tuple[str, list[ChatMessage], str]:
    """The system messages as one text, the other earlier messages, and the last one."""
    earlier = _messages(question)
    if not earlier:
        return "", [], question.full_text
    system = "\n\n".join(message["content"] for message in earlier if message["role"] == "system")
    turns = [message for message in earlier if message["role"] != "system"]
    return system, turns, replace(question, context=None).full_text


def brief(question: Question) -> Question:
    """The same question, whose full text lacks the system messages: they would make all look alike."""
    return _Brief(**asdict(question)) if question.topic == TOPIC else question


class _Brief(Question):
    @property
    def full_text(self) -> str:
        _, turns, last = unfold(Question(**asdict(self)))
        return f"{fold(turns)}\n\n{last}".strip()


def _messages(question: Question) -> list[ChatMessage]:
    if question.topic != TOPIC or not question.context:
        return []
    turns = [_TURN.fullmatch(part) for part in question.context.split("\n\n")]
    if not all(turns):
        return []
    return [
        {"role": turn[1].lower(), "content": turn[2].replace("\n> ", "\n")[1:]}
        for turn in filter(None, turns)
    ]
