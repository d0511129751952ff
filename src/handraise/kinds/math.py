"""Answers that are a mathematical expression, equal when they are symbolically equal."""

import re

from handraise.kinds.base import Kind
from handraise.kinds.reading import MAX_ANSWER, braced, find_answer, first_sentence
from handraise.kinds.symbolic import equivalent
from handraise.questions.types import Question

_FORMULA = re.compile(r"\$\$([^$]++)\$\$|(?<!\\)\$((?:[^$\\]|\\.)++)\$|\\\((.+?)\\\)|\\\[(.+?)\\\]", re.S)
_COMMAND = re.compile(r"\\(?:text\w{0,2}|mbox|mathrm|begin|end)\{[^{}]*+\}|\\[a-zA-Z]++")
_PROSE = re.compile(r"\b(?!sqrt|sinh|cosh|tanh|arc)[a-zA-Z]{4,}|\b(?:is|the|are|not|no)\b", re.I)
_TERM = re.compile(r"(?<!\S)[-$]?\.?\d\S*+")
_LAYOUT = re.compile(r"\s|\\(?:left|right)\b|\\[,;!]")


class Math(Kind):
    """An answer is LaTeX or plain notation, without the delimiters around it."""

    name = "math"
    max_tokens = 1024
    slow = True

    def instruction(self, question: Question) -> str:
        return "Work step by step. Put the final answer in \\boxed{}."

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        return find_answer(text, question, cut_off, stated=_stated, unstated=_concluded)

    def extract_trusted(self, text: str, question: Question) -> str | None:
        """A person may answer in a word or two, such as "even" or "no solution"."""
        return self.extract(text, question) or (_stated(text) if len(text) <= MAX_ANSWER else None)

    def same(self, first: str, second: str, question: Question) -> bool:
        return _LAYOUT.sub("", first) == _LAYOUT.sub("", second) or equivalent(first, second)


def _stated(statement: str) -> str | None:
    if "\\boxed{" in statement:
        return braced(statement.rpartition("\\boxed{")[2]) or None
    statement = first_sentence(statement).strip().rstrip(".").strip("*` ")
    return _concluded(statement) or (statement if 0 < len(statement.split()) <= 2 else None)


def _concluded(reply: str) -> str | None:
    """A reply that is only mathematics, or else the last formula or number in its prose."""
    ending = reply[-MAX_ANSWER:]
    bare = _FORMULA.sub(lambda formula: formula[formula.lastindex or 0], ending).strip()
    if ending == reply and not _PROSE.search(_COMMAND.sub("", bare)):
        return bare.rstrip(".") or None
    line = ending.rpartition("\n\n")[2]
    if formulas := list(_FORMULA.finditer(line)):
        return formulas[-1][formulas[-1].lastindex or 0].strip() or None
    terms: list[str] = _TERM.findall(line.replace("**", ""))
    return terms[-1].rstrip(".,") if terms else None
