"""Short answers: a name, a date, a few words."""

import re

from handraise.kinds.base import Kind
from handraise.kinds.reading import MAX_ANSWER, UNCLEAR, find_answer, normalised, statements, unwrapped
from handraise.questions.types import Question

# A full stop after a short capitalised word may end an abbreviation: "St. Louis", "J. S. Bach".
_ABBREVIATIONS = ("[A-Z]", "[A-Z][a-z]", "Mrs|Gen|Col|Sgt|Rev|Sen|Gov|Inc|Ltd", "Prof|Capt|Corp|Bros")
_EXPLANATION = re.compile(
    "".join(rf"(?<!\b(?:{short}))" for short in _ABBREVIATIONS) + r"\.\s+(?=[A-Z])|,? because "
)
# Signs between digits belong to the answer: 1.5, 2*3, 1-2.
_NOISE = re.compile(r"^(?:the|an?) (?=\w)|[!?`“”‘’]|[.,](?!\d)|(?<!\d)[;*\"']|[;*\"'](?!\d)")
_HYPHEN = re.compile(r"(?<=[^\W\d])[-_](?=\w)|(?<=\w)[-_](?=[^\W\d])")
_NO_ANSWER = re.compile(
    r"\bI(?:(?: do not| don['’]t) know| (?:cannot|can['’]t) (?:help|answer|assist|tell|say|determine)"
    r"|(?: am|['’]m) not sure)\b|^(?:final )?answer:\W*+$",
    re.I,
)


class Text(Kind):
    """Answers agree up to case, spacing, punctuation and a leading article."""

    name = "text"
    max_tokens = 256

    def instruction(self, question: Question) -> str:
        return 'End with "Answer: X", where X is your answer in as few words as possible.'

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        return find_answer(text, question, cut_off, stated=_stated, unstated=_one_line)

    def extract_trusted(self, text: str, question: Question) -> str | None:
        if (answer := self.extract(text, question)) or _NO_ANSWER.search(text) or statements(text):
            return answer
        return _one_line(" ".join(text.split())) or text.strip() or None

    def same(self, first: str, second: str, question: Question) -> bool:
        return _key(first) == _key(second)


def _stated(statement: str) -> str | None:
    answer = unwrapped(_EXPLANATION.split(statement, maxsplit=1)[0])
    return UNCLEAR if _NO_ANSWER.search(answer) else answer or None


def _one_line(reply: str) -> str | None:
    is_answer = len(reply) <= MAX_ANSWER and "\n" not in reply and not _NO_ANSWER.search(reply)
    return unwrapped(reply) if is_answer else None


def _key(answer: str) -> str:
    return " ".join(_NOISE.sub("", _HYPHEN.sub(" ", normalised(answer))).split()) or answer
