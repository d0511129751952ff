"""Finds where a reply states its answer. Each kind then reads its own form from there.

Every repetition in these patterns is bounded or possessive, so time is linear in the reply's length.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

from handraise.models.thinking import visible_text
from handraise.questions.types import Question

MAX_ANSWER = 500
"""The most characters in a stated answer."""
MAX_STATEMENTS = 20
"""How many of a reply's statements are tried, from the last."""
UNCLEAR = ""
"""What a reader gives for a hedge, or for part of a larger answer. Unlike None, it ends the search."""

_NEXT_QUESTION = re.compile(r"^[#*\[ ]{0,6}(?:Q|Question|Problem|User|Human)(?: \d{1,3})?\*{0,2}[:\]]", re.M)
_MARKER = re.compile(
    r"""(?P<field>\b(?:final[_ ])?(?:answer|label|category)["']\s{0,9}:\s{0,9})
      | (?P<box>\\(?:boxed|fbox)\ ?\{)
      | (?P<tag><answer>)
      | (?P<hashes>\#{4}\ {0,3}(?=[-−$€£]{0,2}\.?\d(?!\.\ \S)))
      | \b(?:answer|(?:correct|best)\ (?:option|choice)|label|category)\*{0,2}
        (?:(?:\ to\ (?:the|this|your)\ (?:question|problem))?\ (?:is|(?:would|should|must|will)\ be)\b
           (?!\ not\b)\*{0,2}\ ?:?
          | \ ?[:：=] | (?=\n))(?:\*\*(?=\s))?+(?!\s{1,9}1[.)]\ \w++\ [^\n]{0,500}\n\s{0,9}2[.)])\s{0,9}
      | 答案[是为:：]{1,2}""",
    re.I | re.X,
)
_QUOTED_VALUE = re.compile(r""""(?P<double>(?:[^"\\]|\\.)*+)"|'(?P<single>[^'\n]*+)'""", re.S)
_VALUE_PART = re.compile(
    r"""(?P<next_field>,\s*+["']\w++["']\s*+:) | "(?:[^"\\\n]|\\.)*+" | (?<!\w)'[^'\n]*+' | [][(){}\n]""",
    re.X,
)
_DEPTH = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_LINE = re.compile(r"\\\[.*?\\\]|\$\$.*?\$\$|[^\n]*", re.S)
_JOINED = re.compile(
    r"\}(?:[\s$*]|\\[()])*+(?:,|,? ?(?:\\text\{ ?)?(?:or|and)\b(?: ?\})?)(?:[\s$*]|\\[()])*+"
)
_SENTENCE_END = re.compile(r"[.!。]\s")
_REFUSAL = re.compile(
    r"\b(?:(?:cannot|can['’]t|unable to|impossible to) (?:be )?(?:determine|answer|tell|say)|not sure|no idea"
    r"|(?:do not|don['’]t) know|(?:not enough|insufficient) information)",
    re.I,
)
NEGATION = re.compile(
    r"\b(?:not|incorrect|wrong|false|cannot|except|(?:anything|all) but|ruled? out)\b|n't", re.I
)
_WRAPPING = " \t\r\n*_`\"'“”‘’„«»「」"


class Statement(NamedTuple):
    text: str
    """`UNCLEAR` if it is too long, or one of several boxes in a row."""
    marked: bool
    """In markup (JSON, a box, "####"), and not in prose."""


def own_part(text: str, question: Question, *, cut_off: bool = False) -> tuple[str, bool]:
    """The part of a reply that answers this question and no invented one, and whether it is cut off."""
    if _MARKER.search(question.text):  # An answer that the question plants is not the writer's for an echo.
        text = text.replace(question.text.strip(), " ")
    parts = _NEXT_QUESTION.split(visible_text(text))
    if len(parts) == 1:
        return parts[0], cut_off
    asked = normalised(question.text)
    restating = (i for i, part in enumerate(parts) if i and normalised(part).lstrip("* ").startswith(asked))
    written = (i for i, part in enumerate(parts) if part.strip()[-1:] not in ("", ":"))
    own = next(restating, None) or next(written, 0)
    return parts[own], cut_off and own == len(parts) - 1


def statements(text: str, *, cut_off: bool = False) -> list[Statement]:
    """What the text gives as its answer, latest first."""
    tried = sorted(_MARKER.finditer(text), key=lambda marker: marker.lastgroup is not None)[-MAX_STATEMENTS:]
    found: list[Statement] = []
    next_box = None
    for marker in sorted(tried, key=re.Match.start):
        rest = text[marker.end() : marker.end() + MAX_ANSWER + 1]
        stated = _stated(marker.lastgroup, rest, cut_off or len(rest) > MAX_ANSWER)
        if stated and not marker.lastgroup and text[marker.start() - 1 : marker.start()] == '"':
            stated = re.sub(r'"\.?$', "", stated)  # The whole statement is quoted, as in the instruction.
        is_rival = marker.start() == next_box and stated != found[-1].text
        if is_rival or (stated is None and len(rest) > MAX_ANSWER):
            stated = UNCLEAR
        elif not stated:
            continue
        found.append(Statement(stated, marker.lastgroup is not None))
        if marker.lastgroup == "box" and (joined := _JOINED.match(text, marker.end() + len(stated))):
            next_box = joined.end()
    return found[::-1]


def _stated(markup: str | None, rest: str, cut_off: bool) -> str | None:
    """The answer at the start of `rest`, or None if it does not end there: "12" may have been "125"."""
    if markup == "box":
        return "" if rest.startswith("}") else braced(rest) or None
    if markup == "tag":
        inside, closed, _ = rest.partition("</answer>")
        return inside.strip() if closed else None
    if markup == "field" and (quoted := _QUOTED_VALUE.match(rest)):
        value = quoted["double"] or quoted["single"] or ""
        return re.sub(r'\\([\\"])|\\n(?![a-z])', lambda escape: escape[1] or " ", value).strip()
    end = _end_of_value(rest) if markup == "field" else _end_of_line(rest)
    if cut_off and end == len(rest):
        return first_sentence(rest) if _SENTENCE_END.search(rest) else None
    return rest[:end].strip().removesuffix(",")


def _end_of_value(text: str) -> int:
    """Where a JSON field's value ends, past any brackets of its own."""
    depth = 0
    for part in _VALUE_PART.finditer(text):
        if depth <= 0 and (part["next_field"] or part[0] in ("}", "\n")):
            return part.start()
        depth += _DEPTH.get(part[0], 0)
    return len(text)


def _end_of_line(text: str) -> int:
    """A displayed formula, or a list or object that is opened on the line, goes on to its own end."""
    line = _LINE.match(text)
    end = line.end() if line else 0
    return _end_of_value(text) if text.startswith(("{", "[")) and is_open(text[:end]) else end


def is_open(text: str) -> bool:
    """Whether it ends inside brackets."""
    return sum(_DEPTH.get(part[0], 0) for part in _VALUE_PART.finditer(text)) > 0


def braced(text: str) -> str:
    """The text up to the brace that closes an already open one, or nothing if none does."""
    depth = 1
    for brace in re.finditer(r"\\.|[{}]", text):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            return text[: brace.start()].strip()
    return ""


def find_answer(
    text: str,
    question: Question,
    cut_off: bool,
    *,
    stated: Callable[[str], str | None],
    unstated: Callable[[str], str | None],
) -> str | None:
    """Read the answer from markup if there is any, else from a statement, else from a finished reply.

    Markup that a later statement contradicts may have been quoted or withdrawn, and gives no answer.
    """

    def conclusion(reply: str) -> str | None:
        return None if gives_up(reply) else unstated(reply.strip())

    def read(statement: Statement) -> str | None:
        answer = statement.text and stated(statement.text)
        return conclusion(statement.text) if answer is None and statement.marked else answer

    text, cut_off = own_part(text, question, cut_off=cut_off)
    found = statements(text, cut_off=cut_off)
    last_markup = next((i for i, statement in enumerate(found) if statement.marked), None)
    in_prose = _first(map(read, found[:last_markup]))
    if last_markup is not None:
        answer = _first(read(statement) for statement in found if statement.marked)
        return answer if answer and (not in_prose or in_prose == answer) else None
    return (conclusion(text) if in_prose is None and not cut_off else in_prose) or None


def _first(answers: Iterable[str | None]) -> str | None:
    return next((answer for answer in answers if answer is not None), None)


def gives_up(text: str) -> bool:
    """Whether the last sentence says that there is no answer to give."""
    return _REFUSAL.search(_SENTENCE_END.split(text.rstrip()[-MAX_ANSWER:])[-1]) is not None


def first_sentence(text: str) -> str:
    return _SENTENCE_END.split(text, maxsplit=1)[0]


def unwrapped(text: str) -> str:
    """Without the quotes, emphasis and full stop around it."""
    return text.strip(_WRAPPING).rstrip(".。").strip(_WRAPPING)


def normalised(text: str) -> str:
    """One spelling for texts that differ only in case, spacing or how accents are encoded."""
    pieces = (text[start : start + MAX_ANSWER] for start in range(0, len(text), MAX_ANSWER))
    composed = "".join(unicodedata.normalize("NFC", piece) for piece in pieces)  # Quadratic if done whole.
    return " ".join(composed.casefold().split())
