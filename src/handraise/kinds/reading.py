"""Finds where a reply states its answer. Each kind then reads its own form from there.

Every repetition in these patterns is bounded or possessive, so time is linear in the reply's length.
"""

import re
import unicodedata
from collections.abc import Callable

from handraise.questions.types import Question

MAX_ANSWER = 500
"""The most characters in a stated answer."""
MAX_STATEMENTS = 20
"""How many of a reply's statements are tried, from the last."""

_THOUGHT_END = re.compile(r"</think(?:ing)?>", re.I)
_THOUGHT_START = re.compile(r"<think(?:ing)?>", re.I)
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
_FIELD_VALUE = re.compile(
    r""""(?P<double>(?:[^"\\]|\\.)*+)"|'(?P<single>[^'\n]*+)'|(?P<bare>[^\n}]++)""", re.S
)
_LINE = re.compile(r"\\\[.*?\\\]|\$\$.*?\$\$|[^\n]*", re.S)
_SENTENCE_END = re.compile(r"[.!。]\s")
_REFUSAL = re.compile(
    r"\b(?:(?:cannot|can['’]t|unable to|impossible to) (?:be )?(?:determine|answer|tell|say)|not sure|no idea"
    r"|(?:do not|don['’]t) know|(?:not enough|insufficient) information)",
    re.I,
)
_WRAPPING = " \t\r\n*_`\"'“”‘’"


def without_thoughts(text: str) -> str:
    """The reply after its think block. Nothing is left of a thought that never ends."""
    return _THOUGHT_START.split(_THOUGHT_END.split(text)[-1], maxsplit=1)[0]


def own_part(text: str, question: Question, *, cut_off: bool = False) -> tuple[str, bool]:
    """The part of a reply that answers this question and no invented one, and whether it is cut off."""
    parts = _NEXT_QUESTION.split(without_thoughts(text))
    if len(parts) == 1:
        return parts[0], cut_off
    asked = normalised(question.text)
    restating = (i for i, part in enumerate(parts) if i and normalised(part).lstrip("* ").startswith(asked))
    written = (i for i, part in enumerate(parts) if part.strip()[-1:] not in ("", ":"))
    own = next(restating, None) or next(written, 0)
    return parts[own], cut_off and own == len(parts) - 1


def statements(text: str, *, cut_off: bool = False) -> tuple[list[str], list[str]]:
    """What the text gives as its answer, latest first: in markup (JSON, a box, "####"), and in prose."""
    marked: list[str] = []
    prose: list[str] = []
    markers = sorted(_MARKER.finditer(text), key=lambda marker: marker.lastgroup is not None)
    for marker in reversed(markers[-MAX_STATEMENTS:]):
        rest = text[marker.end() : marker.end() + MAX_ANSWER]
        if stated := _stated(marker.lastgroup, rest, cut_off and marker.end() + MAX_ANSWER >= len(text)):
            (marked if marker.lastgroup else prose).append(stated)
    return marked, prose


def _stated(markup: str | None, rest: str, cut_off: bool) -> str:
    """The answer at the start of `rest`, provided that it ends before the cut: "12" may have been "125"."""
    if markup == "box":
        return braced(rest)
    if markup == "tag":
        inside, closed, _ = rest.partition("</answer>")
        return inside.strip() if closed else ""
    match = (_FIELD_VALUE if markup == "field" else _LINE).match(rest)
    if match is None:
        return ""
    if match.lastgroup in ("double", "single"):
        return re.sub(
            r'\\([\\"])|\\n(?![a-z])', lambda escape: escape[1] or " ", match[match.lastgroup]
        ).strip()
    if cut_off and match.end() == len(rest):
        return first_sentence(rest) if _SENTENCE_END.search(rest) else ""
    return match[0].strip().removesuffix(",")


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
    """Read the answer from markup if there is any, else from a statement, else from a finished reply."""

    def conclusion(reply: str) -> str | None:
        return None if gives_up(reply) else unstated(reply.strip())

    text, cut_off = own_part(text, question, cut_off=cut_off)
    marked, prose = statements(text, cut_off=cut_off)
    if marked:
        answers = (stated(answer) or conclusion(answer) for answer in marked)
        return next(filter(None, answers), None)
    answer = next(filter(None, map(stated, prose)), None)
    return answer or (None if cut_off else conclusion(text))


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
