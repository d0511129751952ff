"""Free-form answers."""

from handraise.kinds.base import Kind
from handraise.kinds.reading import normalised, without_thoughts
from handraise.questions.types import Question


class Open(Kind):
    """The whole reply is the answer. Only equal texts agree, so a team errs towards asking."""

    name = "open"

    def instruction(self, question: Question) -> str:
        return "Answer clearly and briefly."

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        return None if cut_off else without_thoughts(text).strip() or None

    def extract_trusted(self, text: str, question: Question) -> str | None:
        return text.strip() or None

    def same(self, first: str, second: str, question: Question) -> bool:
        return normalised(first).rstrip(".") == normalised(second).rstrip(".")
