"""The protocol of an answer kind. Subclass it to inherit the defaults."""

from collections.abc import Mapping
from typing import Any, Protocol

from handraise.errors import InputError
from handraise.questions.json_values import parse
from handraise.questions.types import Question


class Kind(Protocol):
    name: str
    max_tokens: int = 512
    """The default limit of one reply."""
    slow: bool = False
    """Comparing answers may block, so it is done off the event loop."""
    structured: bool = False
    """Its answers are JSON, which results give as objects and lists."""

    def instruction(self, question: Question) -> str:
        """Tells a model how to write its answer."""
        ...

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        """The answer in a solution, or None if it has none. If `cut_off`, only a stated answer counts."""
        ...

    def extract_trusted(self, text: str, question: Question) -> str | None:
        """The answer in what a person wrote: an expert's answer or the gold."""
        return self.extract(text, question)

    def allowed(self, question: Question) -> tuple[str, ...]:
        """Every valid answer, or nothing if they cannot be listed."""
        return ()

    def worded(self, answer: str) -> str:
        """An allowed answer, in the words that the instruction asks for."""
        return answer

    def replies(self, question: Question) -> tuple[str, ...]:
        """What a model is held to, where its back end can do that."""
        return tuple(map(self.worded, self.allowed(question)))

    def explain(self, text: str, question: Question) -> str:
        """Why `extract_trusted` finds no answer in a person's text."""
        return f"found no {self.name} answer in {text.strip()[:60]!r}"

    def schema(self, question: Question) -> Mapping[str, Any] | None:
        """The JSON Schema of a model's reply, if that is JSON."""
        return None

    def field_names(self, answer: str) -> list[str]:
        """Of a record: its schema's fields, and any others that it has."""
        return []

    def present(self, answer: str, question: Question) -> Any:
        """An extracted answer, as a result gives it."""
        return parse(answer) if self.structured else answer

    def same(self, first: str, second: str, question: Question) -> bool:
        """Whether two extracted answers agree."""
        return first == second

    def confirms(self, expert: str, drafted: str, question: Question) -> bool:
        """Whether an expert's answer shows a drafted one to be right."""
        return self.same(expert, drafted, question)

    def grade(self, answer: str, gold: str, question: Question) -> bool:
        """Whether an extracted answer is right, given the gold as the file has it."""
        expected = self.extract_trusted(gold, question)
        return expected is not None and self.same(expected, answer, question)

    def signals(self, answer: str, question: Question) -> dict[str, float]:
        """Evidence about one answer that needs no gold, for the policy. May block if the kind is slow."""
        return {}

    def check(self, question: Question, gold: str | None) -> None:
        """Raise `InputError` if this kind cannot serve the row, before any token is spent."""
        if gold is not None and self.extract_trusted(gold, question) is None:
            cause = f": {self.explain(gold, question)}" * self.structured
            raise InputError(f"the gold answer {gold[:60]!r} holds no {self.name} answer{cause}")
