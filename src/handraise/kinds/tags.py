"""Answers that are any number of labels from the task's list."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from handraise.errors import InputError
from handraise.kinds.base import Kind
from handraise.kinds.label import Label
from handraise.questions.json_values import dump, find_json
from handraise.questions.types import Question

NO_TAGS = "none"
MOST_COMMAS = 3


class Tags(Kind):
    """An answer is a JSON list of labels in their listed spelling and order. `retired` ones are dropped."""

    name = "tags"
    max_tokens = 256
    structured = True

    def __init__(self, labels: Sequence[str] = (), retired: Sequence[str] = ()) -> None:
        self.labels, self._ever = Label(labels).labels, Label([*labels, *retired])

    def instruction(self, question: Question) -> str:
        wanted = (
            'Reply with JSON such as {"tags": ["first", "second"]}, with each of these tags that applies:'
        )
        return "\n".join([wanted, *self.labels])

    def schema(self, question: Question) -> Mapping[str, Any]:
        tags = {"type": "array", "items": {"type": "string", "enum": [*self.labels]}}
        return {
            "type": "object",
            "properties": {"tags": tags},
            "required": ["tags"],
            "additionalProperties": False,
        }

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        if cut_off:
            return None
        return self._listed(text) or self._ever.under_a_name(text, question, self._listed)

    def _listed(self, text: str) -> str | None:
        named = {self._ever.known(name) for name in self._names(text)}
        is_readable = text.strip() and None not in named
        return dump([label for label in self.labels if label in named]) if is_readable else None

    def explain(self, text: str, question: Question) -> str:
        unknown = next((name for name in self._names(text) if not self._ever.known(name)), None)
        if unknown is None:
            return f"name the tags with commas between them, or write {NO_TAGS}"
        close = ", ".join(difflib.get_close_matches(unknown[:80], self.labels, cutoff=0.5))
        return f"{unknown[:60]!r} is not a known tag" + (f" (close: {close})" if close else "")

    def check(self, question: Question, gold: str | None) -> None:
        if not self.labels:
            raise InputError("the kind tags needs --labels")
        super().check(question, gold)

    def _names(self, text: str) -> list[str]:
        try:
            found = find_json(text)
        except ValueError:
            found = None
        found = next(iter(found.values())) if isinstance(found, dict) and len(found) == 1 else found
        if isinstance(found, list):
            return [*map(str, found)]
        if self._ever.known(text):
            return [text]
        if text.strip(" .\n").casefold() == NO_TAGS:
            return []
        return [name for part in re.split("[;|\n]", text) for name in self._between_commas(part)]

    def _between_commas(self, text: str) -> Iterator[str]:
        """A label may hold a comma itself, so the longest known one is taken first."""
        pieces, start = [piece.strip() for piece in text.split(",") if piece.strip()], 0
        while start < len(pieces):
            ends = range(min(start + MOST_COMMAS + 1, len(pieces)), start, -1)
            end = next((end for end in ends if self._ever.known(", ".join(pieces[start:end]))), start + 1)
            yield ", ".join(pieces[start:end])
            start = end
