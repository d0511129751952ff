"""A form's fields with the evidence on each: its chance, the other drafts' values, and its source."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from handraise.inbox.box import Box, Control
from handraise.inbox.editor import Editor
from handraise.inbox.form import Form
from handraise.kinds.calls import calls_in
from handraise.kinds.quoting import SourceText, Span
from handraise.policy.state import State
from handraise.policy.voting import field_chances
from handraise.questions.chat import TOOL, chat_of, readable
from handraise.questions.json_values import comparable, dump, parse, scalars

SURE = 0.9
MOST_VALUES = 40
"""Of one field, that are looked for in the source."""


@dataclass(frozen=True, slots=True)
class OtherValue:
    value: Any
    text: str
    votes: int


@dataclass(frozen=True, slots=True)
class FieldView:
    """A field of a record or a tool call, with the evidence for its value."""

    id: str
    name: str
    type: str
    control: Control
    """How a form should show it."""
    required: bool
    nullable: bool
    options: tuple[Any, ...]
    description: str
    value: Any
    text: str
    """The value as its control holds it."""
    chance: float | None
    """That it is right, by the votes."""
    doubtful: bool
    others: list[OtherValue]
    """What other drafts have."""
    in_source: bool | None
    """Whether the source holds it. Null if it is not the sort of value that is quoted."""
    spans: list[Span]
    """Where it stands in the question's text."""


@dataclass(frozen=True, slots=True)
class CallView:
    name: str
    description: str
    arguments: dict[str, Any]
    schema: Mapping[str, Any] | None
    fields: list[FieldView]


def quotable(value: Any) -> list[str | float]:
    return [*islice(scalars(value), MOST_VALUES)]


class FieldFacts:
    """What the drafts and the question say of an editor's fields. `state` adds votes and chances."""

    def __init__(self, editor: Editor, answers: Iterable[str | None], state: State | None = None) -> None:
        self._editor, question = editor, editor.ticket.question
        self._drafted = [parse(answer) for answer in answers if answer is not None]
        self._chances = _chances(state, editor.start) if state and question.kind == "json" else {}
        has_source = question.kind == "json" or chat_of(question).messages
        passages = (passage.text for passage in editor.ticket.sources)
        self._source = SourceText("\n".join([readable(question), *passages])) if has_source else None
        self._asked = SourceText(question.text if has_source else "")

    def fields(self) -> list[FieldView]:
        """Of a record or of tags."""
        editor = self._editor
        return [] if editor.ticket.question.kind == TOOL else self._fields(editor.forms[0], self._drafted)

    def calls(self) -> list[CallView]:
        """A draft's second call of a tool is compared with another's second call of it."""
        editor, found = self._editor, list[CallView]()
        functions = chat_of(editor.ticket.question).functions
        for (name, arguments), form in zip(editor.calls, editor.forms, strict=False):
            place = sum(call.name == name for call in found)
            alike = ([c.arguments for c in calls_in(message) if c.name == name] for message in self._drafted)
            fields = self._fields(form, [each[place] for each in alike if place < len(each)])
            described = str(functions.get(name, {}).get("description") or "")
            schema = form.schema.document if form.schema else None
            found.append(CallView(name, described, arguments, schema, fields))
        return found

    def _fields(self, form: Form, drafted: Sequence[Any]) -> list[FieldView]:
        invalid = form.problems(form.value) if form.value is not None else {}
        return [self._field(box, drafted, box.id in invalid) for box in form.boxes]

    def _field(self, box: Box, drafted: Sequence[Any], is_invalid: bool) -> FieldView:
        field, own = box.field, comparable(box.value)
        values = [field.value_in(each) for each in drafted]
        votes, by_key = Counter(map(comparable, values)), {comparable(value): value for value in values}
        others = [
            OtherValue(by_key[key], box.text_for(by_key[key]), count)
            for key, count in votes.most_common()
            if key != own and box.is_changed_by(box.text_for(by_key[key]))
        ]
        inner = (
            c
            for name, c in self._chances.items()
            if f"{name}.".startswith(f"{field.name}.") or not field.path
        )
        chance, quotes = min(inner, default=None), quotable(box.value)
        source = self._source if quotes and not box.options else None
        return FieldView(
            box.id,
            field.name,
            field.type,
            box.control,
            field.required,
            field.nullable,
            tuple(box.options.values()),
            str(field.description),
            box.value,
            box.text,
            chance,
            bool(others) or is_invalid or (chance is not None and chance < SURE),
            others,
            all(map(source.holds, quotes)) if source else None,
            sorted(span for value in quotes for span in self._asked.spans(value)),
        )


def _chances(state: State, start: Any) -> dict[str, float]:
    """Empty unless the form begins from one of its drafts."""
    take = next((i for i, draft in enumerate(state.drafts) if draft.answer == dump(start)), None)
    return field_chances(state, take) if take is not None and state.drafts[take].fields else {}
