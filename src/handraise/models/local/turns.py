"""Reshapes a chat for templates that are strict about the order of its turns. No words are lost."""

from collections.abc import Sequence

from handraise.questions.messages import ChatMessage, with_text


def fold_system(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """Give the system's words to the user."""
    return joined([{**each, "role": "user"} if each["role"] == "system" else each for each in messages])


def one_system(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """With a system message only at the start. Later ones become the user's words."""
    first, *rest = joined(messages)
    return [first, *fold_system(rest)] if first["role"] == "system" else fold_system(messages)


def alternating(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """The user and the assistant take turns. An opening greeting answers an empty turn of the user's."""
    turns = one_system(messages)
    start = int(turns[0]["role"] == "system")
    if start == len(turns) or turns[start]["role"] != "user":
        turns.insert(start, {"role": "user", "content": ""})
    return turns


def joined(messages: Sequence[ChatMessage]) -> list[ChatMessage]:
    """One message for each run of the same speaker. Each tool's result stays apart."""
    turns: list[ChatMessage] = []
    for message in messages:
        if turns and turns[-1]["role"] == message["role"] != "tool" and "tool_calls" not in turns[-1]:
            message = with_text(message, before=f"{turns.pop()['content']}\n\n")
        turns.append(message)
    return turns
