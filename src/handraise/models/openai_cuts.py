"""Finds out whether a server cut a prompt without a word, as Ollama does.

We lack its tokenizer, so a count can only raise a doubt. The server settles it: a prompt that it read whole
counts more tokens once words are added, and one that it cut counts the same.
"""

from dataclasses import replace

from handraise.models.base import Request
from handraise.models.messages import is_system, size_of, with_text

_SHORT = 1000
"""No context is smaller than so many tokens."""
_PADDING = "\n\nThat is the end of this message."


class CutDetector:
    def __init__(self) -> None:
        self._bytes_a_token = 4.5
        """The most in a prompt that was read whole. At first, that of English."""

    def doubts(self, request: Request, tokens: int) -> bool:
        """Whether the count is low for the text, or is as round as a context or half of one."""
        size, may_drop_turns = _size(request), len(request.messages) > 2 and _size(request) > 4 * _SHORT
        if not 0 < tokens < size or (tokens < _SHORT and not may_drop_turns):
            return False
        is_round = any((tokens + 4) % step <= 8 for step in (500, 512))
        return (is_round and tokens >= _SHORT) or size > 1.1 * self._bytes_a_token * tokens

    def read_whole(self, request: Request, tokens: int) -> None:
        self._bytes_a_token = max(self._bytes_a_token, _size(request) / tokens)


def padded(request: Request) -> Request:
    """With more words in its earliest turn, which is the first that a server drops."""
    messages = list(request.messages)
    first = next((i for i, message in enumerate(messages) if not is_system(message)), 0)
    messages[first] = with_text(messages[first], after=_PADDING)
    return replace(request, messages=tuple(messages), max_tokens=min(request.max_tokens, 16))


def _size(request: Request) -> int:
    """Without the tools, which each server writes out at its own length."""
    return sum(map(size_of, request.messages))
