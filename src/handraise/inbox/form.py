"""A JSON value as a form: a record, a list of tags, or the arguments of one call."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

from handraise.errors import InputError
from handraise.inbox.box import Box
from handraise.kinds.schema import Field, Schema

ANY_OBJECT = Field((), "object", True, False, (), "")


class FormError(InputError):
    """`problems` are by the ids of their boxes. Under "" is one that belongs to no box."""

    def __init__(self, message: str, problems: Mapping[str, str]) -> None:
        super().__init__(message)
        self.problems = problems


class Form:
    def __init__(self, value: Any, schema: Schema | None, whole: Field = ANY_OBJECT, number: int = 1) -> None:
        """Without a schema it has one box, for the `whole`. `number` sets it apart from a page's others."""
        self.value, self.schema = value, schema
        fields = [*schema.fields.values()] if schema else [whole]
        if fields[0].path:
            fields += _undeclared(value, [field.path for field in fields])
        self.boxes = [Box(f"f{number}-{n}", each, each.value_in(value)) for n, each in enumerate(fields, 1)]

    def changed(self, typed: Mapping[str, str]) -> list[Box]:
        return [box for box in self.boxes if box.id in typed and box.is_changed_by(typed[box.id])]

    def filled(self, typed: Mapping[str, str]) -> Any:
        """The value with the texts that were typed, by their boxes' ids. All else stays exactly as it is."""
        values, problems = {}, {}
        for box in self.changed(typed):
            try:
                values[box.field.path] = box.read(typed[box.id])
            except ValueError as error:
                problems[box.id] = str(error)
        value = self._with(values)
        if problems := self.problems(value) | problems:
            names = {box.id: f"{box.field.name}: " for box in self.boxes if box.field.path}
            raise FormError("; ".join(names.get(id, "") + cause for id, cause in problems.items()), problems)
        return value

    def problems(self, value: Any) -> dict[str, str]:
        found: dict[str, str] = {}
        for path, cause in self.schema.problems(value) if self.schema else ():
            box = next(
                (b for b in self.boxes if b.field.path[: len(path)] == path[: len(b.field.path)]), None
            )
            inner = path[len(box.field.path) :] if box else path
            place = ", ".join(f"item {part + 1}" if isinstance(part, int) else part for part in inner)
            is_own = box and (path or not box.field.path)
            found.setdefault(box.id if box and is_own else "", f"{place}: {cause}" if place else cause)
        return found

    def _with(self, values: Mapping[tuple[str, ...], Any]) -> Any:
        if not self.boxes[0].field.path:
            return values.get((), self.value)
        record = deepcopy(self.value) if isinstance(self.value, dict) else {}
        for path, value in sorted(values.items(), key=lambda each: each[1] is not None):
            put(record, path, value)
        return self.schema.completed(record) if self.schema else record


def put(record: dict[str, Any], path: Sequence[str], value: Any) -> None:
    """None removes the field, and with it an object in which nothing is left."""
    name, *rest = path
    if rest:
        inner = record[name] if isinstance(record.get(name), dict) else {}
        put(inner, rest, value)
        value = None if all(part in (None, "", []) for part in inner.values()) and value is None else inner
    if value is None:
        record.pop(name, None)
    else:
        record[name] = value


def _undeclared(value: Any, declared: Sequence[tuple[str, ...]], at: tuple[str, ...] = ()) -> Iterator[Field]:
    """What the schema does not name goes out too, so the reviewer must see it."""
    for name, part in value.items() if isinstance(value, dict) else ():
        if (path := (*at, name)) in declared:
            continue
        if isinstance(part, dict | None) and any(each[: len(path)] == path for each in declared):
            yield from _undeclared(part, declared, path)
        else:
            yield Field(
                path, "string" * isinstance(part, str), False, False, (), "The schema does not name it."
            )
