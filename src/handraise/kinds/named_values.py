"""Reads a reply that gives its answer under a name of its own: `Intent: refund`, `{"intent": "refund"}`.

The name may be any, in any language, so the reply's structure has to leave no other reading.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from handraise.kinds.reading import NEGATION, gives_up, normalised, own_part, statements, unwrapped
from handraise.questions.json_values import dump, parse
from handraise.questions.types import Question

MAX_REPLY = 5_000
_MOST_WORDS = 4
"""In a name, or in a value that may be an answer which is not on the list."""

_FENCED = re.compile(r"```\w*\s(.*)```", re.S)
_NAME = re.compile(r"[^\W\d_]++(?:[ _'’-][^\s\d_:：,.!?'’-]++)*+")
_NUMBER = re.compile(r"[\d.,% ]+")


class _Entry(NamedTuple):
    name: str
    """Empty for a line of prose."""
    value: str


def named_answer(
    text: str, question: Question, *, read: Callable[[str], str | None], named: Callable[[str], set[str]]
) -> str | None:
    """The value of the one field that is an answer and no more. Beside it may be numbers and reasons.

    `read` gives the answer that a value is, and `named` all the answers that a text may speak of.
    """
    reply = own_part(text, question)[0].strip()
    if len(reply) > MAX_REPLY or statements(reply) or gives_up(reply):
        return None
    entries = _entries(reply)
    entries = [each for each in entries if not _NUMBER.fullmatch(each.value)] or entries
    short = [i for i, each in enumerate(entries) if each.name and (read(each.value) or _is_short(each.value))]
    if len(short) != 1 or not all(each.name for each in entries[short[0] :]):
        return None
    name, value = entries.pop(short[0])
    answer, others = read(value), "\n".join(" ".join(each) for each in entries)
    is_echo = normalised(reply) in normalised(question.text)
    if is_echo or NEGATION.search(name.replace("_", " ")) or named(name) or named(others) - {answer}:
        return None
    return None if "?" in value and "?" not in (answer or "") else answer


def _entries(reply: str) -> list[_Entry]:
    reply = fenced[1] if (fenced := _FENCED.fullmatch(reply)) else reply
    try:
        record = parse(reply)
    except ValueError:
        record = None
    if isinstance(record, dict):
        return [_Entry(name, each if isinstance(each, str) else dump(each)) for name, each in record.items()]
    return [_line(line) for line in reply.splitlines() if line.strip()]


def _line(line: str) -> _Entry:
    before, _, value = line.replace("：", ":", 1).partition(":")
    name = unwrapped(before.lstrip("# "))
    is_field = value.strip() and _NAME.fullmatch(name) and _is_short(name)
    return _Entry(name, value.strip(" *")) if is_field else _Entry("", line)


def _is_short(text: str) -> bool:
    return len(text.split()) <= _MOST_WORDS
