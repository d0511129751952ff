"""Answers that are JSON, valid under the task's schema."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from handraise.kinds.base import Kind
from handraise.kinds.schema import Schema, schema_from
from handraise.questions.json_values import WHOLE, comparable, dump, find_json, flatten, parse
from handraise.questions.types import Question

ANY_OBJECT = '{"type": "object"}'


class Json(Kind):
    name = "json"
    max_tokens = 2048
    structured = True

    def __init__(self, schema: str = "") -> None:
        self._schema = schema or ANY_OBJECT

    @property
    def shape(self) -> Schema:
        return schema_from(self._schema)

    def instruction(self, question: Question) -> str:
        if self._schema == ANY_OBJECT:
            return "Reply with one JSON object and nothing else."
        return (
            "Reply with JSON that fits this schema, and nothing else. "
            f"Leave out any optional field that the message does not give.\n{self._schema}"
        )

    def schema(self, question: Question) -> Mapping[str, Any]:
        return self.shape.document

    def extract(self, text: str, question: Question, *, cut_off: bool = False) -> str | None:
        try:
            record = self.shape.without_blanks(find_json(text))
        except ValueError:
            return None
        return None if cut_off or self.shape.problem(record) else dump(self.shape.in_order(record))

    def extract_trusted(self, text: str, question: Question) -> str | None:
        """A person's values may be typed as text, under names such as `address.city`."""
        with suppress(ValueError):
            record = self._as_meant(text)
            return None if self.shape.problem(record) else dump(self.shape.in_order(record))
        return None

    def explain(self, text: str, question: Question) -> str:
        try:
            return f"the answer does not fit the schema: {self.shape.problem(self._as_meant(text))}"
        except ValueError as error:
            return f"the answer is not JSON: {error}"

    def field_names(self, answer: str) -> list[str]:
        return [*dict.fromkeys([*self.shape.named_fields, *flatten(parse(answer))])] or [WHOLE]

    def same(self, first: str, second: str, question: Question) -> bool:
        return first == second or comparable(parse(first)) == comparable(parse(second))

    def _as_meant(self, text: str) -> Any:
        record = self.shape.without_blanks(find_json(text))
        is_typed = isinstance(record, dict) and self.shape.problem(record)
        return self.shape.from_cells(record) if is_typed else record
