"""A record, tags or calls of tools, opened for a reviewer to change a part of them."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from handraise.errors import InputError
from handraise.inbox.box import Box
from handraise.inbox.form import Form, FormError
from handraise.inbox.ticket import Ticket
from handraise.kinds.calls import calls_in, parameters_of
from handraise.kinds.schema import Field, schema_from
from handraise.questions.chat import TOOL, chat_of
from handraise.questions.json_values import dump


class Editor:
    """`start` is the answer that it begins from. It has one form or, for a message, one for each call."""

    def __init__(self, ticket: Ticket, start: Any) -> None:
        self.ticket, self.start, question = ticket, start, ticket.question
        self.calls = calls_in(start) if question.kind == TOOL and start else []
        if question.kind == TOOL:
            functions = chat_of(question).functions
            self.forms = [
                Form(arguments, parameters_of(functions.get(name, {})), number=number)
                for number, (name, arguments) in enumerate(self.calls, 1)
            ]
        elif question.kind == "tags":
            self.forms = [Form(start or [], None, Field((), "array", True, False, ticket.listed, ""))]
        else:
            self.forms = [Form(start, schema_from(dump(ticket.kind.schema(question))))]

    @property
    def boxes(self) -> dict[str, Box]:
        """By their fields' names. Of several calls, the second one's `amount` is `2.amount`."""
        return {
            f"{number}." * (len(self.forms) > 1) + box.field.name: box
            for number, form in enumerate(self.forms, 1)
            for box in form.boxes
        }

    def is_changed_by(self, typed: Mapping[str, str]) -> bool:
        return any(form.changed(typed) for form in self.forms)

    def typed(self, values: Mapping[str, Any]) -> dict[str, str]:
        """Values under their fields' names, as their boxes would hold them. In text, `;` parts a list."""
        boxes, texts = self.boxes, {}
        for name, value in values.items():
            if (box := boxes.get(name)) is None:
                known = ", ".join(get_close_matches(name[:80], boxes) or [*boxes][:20]) or "none"
                raise InputError(f"there is no field {name[:60]!r} (there is: {known})")
            if not isinstance(value, str):
                value = "" if value is None else dump(value)
            elif box.control in ("ticks", "list") and not value.startswith("["):
                value = value.replace(";", "\n")
            texts[box.id] = value
        return texts

    def filled(self, typed: Mapping[str, str]) -> str:
        """The answer, with what was typed in the boxes of these ids."""
        values, errors = [], []
        for form in self.forms:
            try:
                values.append(form.filled(typed))
            except FormError as error:
                errors.append(error)
        if errors:
            problems = {id: cause for error in errors for id, cause in error.problems.items()}
            raise FormError("; ".join(map(str, errors)), problems)
        return self.with_arguments(values) if self.ticket.question.kind == TOOL else dump(values[0])

    def with_arguments(self, arguments: Sequence[Any]) -> str:
        """The message with these, one for each call. A call whose own are None or the same stays as it is."""
        if not self.calls:
            raise InputError("there is no call whose arguments could be changed")
        if len(arguments) != len(self.calls):
            raise InputError(f"give arguments for each of the {len(self.calls)} calls, in a list")
        calls = [
            call
            if new is None or dump(new) == dump(old.arguments)
            else {**call, "function": {**call["function"], "arguments": dump(new)}}
            for call, old, new in zip(self.start["tool_calls"], self.calls, arguments, strict=True)
        ]
        return dump({**self.start, "tool_calls": calls})
