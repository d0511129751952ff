"""Short answers: a name, a date, a few words."""

import re

from handraise.kinds.base import Kind
from handraise.kinds.reading import MAX_ANSWER, find_answer, normalised, unwrapped
from handraise.questions.types import Question

# A full stop after a short capitalised word may end an abbreviation: "St. Louis", "J. S. Bach".
_EXPLANATION = re.compile(r"(?<!\b[A-Z])(?<!\b[A-Z][a-z])(?<!\bMrs)\.\s+(?=[A-Z])|,? because ")
_NOISE = re.compile(r"^(?:the|an?) (?=\w)|[;!?*`\"'“”‘’]|[.,](?!\d)")
_HYPHEN = re.compile(r"(?<=\w)[-_](?=\w)")


class Text(Kind):
    """Answers agree up to case, spacing, punctuation and a leading article."""

    name = "text"
    max_tokens = 256

    def instruction(self, question: Question) -> str:
        return 'End with "Answer: X", where X is your answer in as few words as possible.'

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        return find_answer(text, question, cut_off, stated=_stated, unstated=_one_line)

    def extract_trusted(self, text: str, question: Question) -> str | None:
        return self.extract(text, question) or _one_line(" ".join(text.split())) or text.strip() or None

    def same(self, first: str, second: str, question: Question) -> bool:
        return _key(first) == _key(second)


def _stated(statement: str) -> str | None:
    return unwrapped(_EXPLANATION.split(statement, maxsplit=1)[0]) or None


def _one_line(reply: str) -> str | None:
    return unwrapped(reply) or None if len(reply) <= MAX_ANSWER and "\n" not in reply else None


def _key(answer: str) -> str:
    return " ".join(_NOISE.sub("", _HYPHEN.sub(" ", normalised(answer))).split()) or answer
