"""Separates what a model says from the reasoning that it writes first.

Models mark a thought in one of two ways: with a pair of tags that are named for it, in brackets of their own
(<think>, <seed:think>, [THINK], ◁think▷, <|START_THINKING|>), or as a channel (gpt-oss, Gemma).
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

REASONING_ROOM = 8192
"""Tokens for reasoning, on top of the reply's own limit."""

_MARKER = re.compile(
    r"""(?P<reply><\|channel\|>final\b[^\n]{0,40}?<\|message\|> | <channel\|> | assistantfinal)
      | (?P<channel><\|start\|>assistant | <\|channel\|?>)
      | (?P<stop><\|(?:end|return)\|>)
      | <\|?/?[\w:]{1,40}\|?> | ◁/?\w{1,40}▷ | \[/?[A-Z_ ]{1,40}\]""",
    re.X,
)
_THOUGHT = re.compile(r"think|thinking|thoughts?|reasoning")
_CODE = re.compile(r"```.*?```|`[^`\n]++`", re.S)
_SENTENCE_SO_FAR = re.compile(r"""(?:[^\s.!?。>] |["'“‘(\[])\Z""")
_SENTENCE_GOES_ON = re.compile(r" [a-z]|[,.]")
_RESPONSE = re.compile(r"<response>(.*)</response>", re.S)


class _Role(Enum):
    OPENS = auto()
    CLOSES = auto()
    """It ends a thought, or begins the reply."""
    ENDS_REPLY = auto()


class _Marker(NamedTuple):
    role: _Role
    start: int
    end: int


def visible_text(text: str) -> str:
    """The text without its thoughts. Empty if it ends inside one: a thought is not an answer.

    It is empty too where a tag may be either a mark or a word of the reply. Taking it for a mark would cut
    the reply, and taking it for a word would show a thought.
    """
    markers = list(_markers(text))
    if not markers:
        return text
    said, length = list[str](), len(text.rstrip())
    start, thinking = 0, markers[0].role is _Role.CLOSES  # the chat template opened it
    for marker in markers:
        if (not thinking or start == 0) and _is_in_a_sentence(marker, text):
            return ""
        if not thinking:
            said.append(before := text[start : marker.start])
            if marker.role is _Role.CLOSES and before.strip() and marker.end < length:  # a second ending
                return ""
        start = marker.end
        if marker.role is not _Role.ENDS_REPLY:
            thinking = marker.role is _Role.OPENS
    reply = "" if thinking else "".join([*said, text[start:]]).strip()
    return wrapped[1].strip() if (wrapped := _RESPONSE.fullmatch(reply)) else reply


def opens_a_thought(text: str) -> bool:
    """Whether the text begins with a thought."""
    first = next(_markers(text.lstrip()), None)
    return first is not None and first.role is _Role.OPENS and first.start == 0


def closes_a_thought(text: str, *, followed_by: str = "") -> bool:
    """Whether the text ends a thought that the chat template opened."""
    first = next(_markers(text), None)
    return first is not None and first.role is _Role.CLOSES and text.startswith(followed_by, first.end)


def has_a_closing(text: str) -> bool:
    """Whether anything in the text is spelled like the end of a thought."""
    return any(_role(match) is _Role.CLOSES for match in _MARKER.finditer(text))


def opening_of(prompt: str) -> str:
    """The marker with which a prompt leaves its reply inside a thought, or nothing."""
    prompt = prompt.rstrip()
    last = (match[0] for match in _MARKER.finditer(prompt) if match.end() == len(prompt))
    return next(filter(opens_a_thought, last), "")


def _markers(text: str) -> Iterator[_Marker]:
    leads_with_reasoning = text.lstrip().lower().startswith("<reasoning>")
    # A backtick that a thought left open would pair with one of the reply's.
    prose = text if text.count("`") % 2 else _CODE.sub(lambda code: " " * len(code[0]), text)
    for match in _MARKER.finditer(prose):
        # Further in, <reasoning> is a field of the XML that the user asked for.
        is_field = match[0].lower().endswith("reasoning>") and not leads_with_reasoning
        is_quoted = text[match.start() - 1 : match.start()] == text[match.end() : match.end() + 1] == "`"
        if not (is_field or is_quoted) and (role := _role(match)):
            yield _Marker(role, *match.span())


def _is_in_a_sentence(marker: _Marker, text: str) -> bool:
    before = text[max(marker.start - 2, 0) : marker.start]
    if marker.role is _Role.CLOSES and before[-1:] in ("", " ") and _SENTENCE_GOES_ON.match(text, marker.end):
        return True
    return marker.role is not _Role.ENDS_REPLY and bool(_SENTENCE_SO_FAR.search(before))


def _role(match: re.Match[str]) -> _Role | None:
    if match.lastgroup:
        return {"reply": _Role.CLOSES, "channel": _Role.OPENS, "stop": _Role.ENDS_REPLY}[match.lastgroup]
    words = re.findall(r"/|[a-z]+", match[0].lower()) or [""]
    ends = words[0] in ("/", "end")
    if _THOUGHT.fullmatch(words[-1]):
        return _Role.CLOSES if ends else _Role.OPENS
    # Some also mark the reply: <|START_RESPONSE|>, <|begin_of_solution|>, [BEGIN FINAL RESPONSE].
    if words[0] in ("begin", "start", "end") and words[-1] in ("response", "solution"):
        is_control = match[0].startswith("<|") or "final" in words
        return (_Role.ENDS_REPLY if ends else _Role.CLOSES) if is_control else None
    return None
