"""A JSON Schema: what it allows, and the fields that a form or a table makes of it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import jsonschema_rs

from handraise.errors import InputError
from handraise.kinds import typed_values
from handraise.questions.json_values import WHOLE, is_empty, parse

MAX_CHARACTERS = 100_000
MAX_FIELDS = 500
DEEPEST_FIELD = 4
"""An object that lies deeper is one field."""
_READERS: dict[str, Callable[[str], Any]] = {
    "integer": typed_values.number,
    "number": typed_values.number,
    "boolean": typed_values.boolean,
    "date": typed_values.date,
}
_FORMS = {"integer": "1200", "number": "1200 or 1.2", "date": "2026-03-14"}

Node = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Field:
    path: tuple[str, ...]
    type: str
    """One of JSON Schema's, or empty if it has several or any."""
    required: bool
    nullable: bool
    options: tuple[Any, ...]
    """The values that are listed for it or, in a list, for its items."""
    description: str
    format: str = ""
    items: str = ""
    """The type of a list's items."""

    @property
    def name(self) -> str:
        return ".".join(self.path) or WHOLE

    def value_in(self, record: Any) -> Any:
        for name in self.path:
            record = record.get(name) if isinstance(record, Mapping) else None
        return record

    def from_text(self, text: str) -> Any:
        """What a cell or a box of a form means. If that is unclear, the text, for the schema to refuse."""
        text = text.strip()
        listed = {str(option).casefold(): option for option in self.options}
        if self.type == "array" and not text.startswith("["):
            items = filter(None, map(str.strip, re.split("[;\n]", text)))
            return [listed.get(item.casefold(), item) for item in items]
        if text in self.options:
            return text
        with suppress(ValueError):
            if reader := _READERS.get("date" if self.format == "date" else self.type):
                return reader(text)
            if text.casefold() not in listed and self.type != "string":
                return parse(text)
        return listed.get(text.casefold(), text)


class Schema:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise InputError(f"the schema has more than {MAX_CHARACTERS:,} characters")
        try:
            self.document: Node = parse(text)
            if not isinstance(self.document, dict):
                raise ValueError("it must be an object")
            self._validator = jsonschema_rs.validator_for(self.document, validate_formats=True, offline=True)
        except ValueError as error:
            raise InputError(
                f"the schema is no valid JSON Schema: {str(error).splitlines()[0][:200]}"
            ) from None
        found = list(islice(self._fields(self.document, (), True), MAX_FIELDS + 1))
        if len(found) > MAX_FIELDS:
            raise InputError(f"the schema has more than {MAX_FIELDS} fields")
        self.fields = {field.name: field for field in found}
        self.named_fields = tuple(field.name for field in found if field.path)
        """All of them, unless the schema describes no properties."""

    def problem(self, value: Any) -> str | None:
        """What is wrong with a value, beginning with its field. None if it is valid."""
        if (error := next(self._validator.iter_errors(value), None)) is None:
            return None
        place = ".".join(map(str, error.instance_path))
        field, message = self.fields.get(place), error.message[:200]
        if field and isinstance(error.instance, str) and (form := _FORMS.get(field.format or field.type)):
            message += f"; write it so that it can be read in one way only, as {form}"
        return f"{place}: {message}" if place else message

    def problems(self, value: Any) -> Iterator[tuple[tuple[str | int, ...], str]]:
        """Each fault with its place. That of a missing field is the field's own."""
        return _problems(self._validator.iter_errors(value))

    def completed(self, record: Any) -> Any:
        return self._completed(self.document, record, 0)

    def without_blanks(self, value: Any) -> Any:
        """Less the optional fields that say nothing. A null stays where the schema provides for it."""
        for field in self.fields.values():
            if field.path and not field.required and is_empty(held := field.value_in(value)):
                parent = self._parent(field, value)
                if isinstance(parent, dict) and not (held is None and field.nullable):
                    parent.pop(field.path[-1], None)
        return value

    def in_order(self, value: Any) -> Any:
        """With its fields in the schema's order. Most grammars allow no other, so cases show that one."""
        return self._ordered(self.document, value, 0)

    def _ordered(self, node: Node, value: Any, depth: int) -> Any:
        if not isinstance(value, dict) or depth == DEEPEST_FIELD:
            return value
        parts = self._resolved(node)[0].get("properties", {})
        return {
            name: self._ordered(parts[name], value[name], depth + 1) for name in parts if name in value
        } | {name: part for name, part in value.items() if name not in parts}

    def from_cells(self, cells: Mapping[str, Any]) -> Any:
        """A record from values under their fields' names, any of which may be typed as text."""
        values = {
            name: self.fields[name].from_text(cell) if name in self.fields and isinstance(cell, str) else cell
            for name, cell in cells.items()
            if not is_empty(cell)
        }
        if WHOLE in values and WHOLE in self.fields and not self.fields[WHOLE].path:
            return values[WHOLE]
        record = {name: value for name, value in values.items() if name not in self.fields}
        for name, field in self.fields.items():
            if name in values:
                self._parent(field, record, create=True)[field.path[-1]] = values[name]
        return self.completed(record)

    def _completed(self, node: Node, record: Any, depth: int) -> Any:
        """A blank cell of a required field means null, or an empty list."""
        node = self._resolved(node)[0]
        for name, part in node.get("properties", {}).items() if isinstance(record, dict) else ():
            inner, nullable = self._resolved(part)
            can_be_blank = nullable or inner.get("type") in ("array", "object")
            if name not in record and name in node.get("required", ()) and can_be_blank:
                record[name] = None if nullable else [] if inner["type"] == "array" else {}
            if name in record and depth < DEEPEST_FIELD:
                self._completed(inner, record[name], depth + 1)
        return record

    @staticmethod
    def _parent(field: Field, record: Any, create: bool = False) -> Any:
        for name in field.path[:-1]:
            if create and not isinstance(record.get(name), dict):
                record[name] = {}
            record = record.get(name) if isinstance(record, dict) else None
        return record

    def _fields(self, node: Node, path: tuple[str, ...], required: bool) -> Iterator[Field]:
        node, nullable = self._resolved(node)
        if node.get("properties") and len(path) < DEEPEST_FIELD:
            for name, part in node["properties"].items():
                yield from self._fields(part, (*path, name), name in node.get("required", ()))
            return
        listing = self._resolved(node["items"])[0] if isinstance(node.get("items"), dict) else node
        listed = listing.get("enum", [listing["const"]] if "const" in listing else [])
        options = tuple(option for option in listed if option is not None)
        items = "" if listing is node else listing.get("type", "")
        about = (node.get("description", ""), node.get("format", ""))
        yield Field(path, node.get("type", ""), required, nullable, options, *about, items)

    def _resolved(self, node: Any) -> tuple[Node, bool]:
        """A part with its references followed and null set aside, and whether it allows null."""
        node, nullable = dict(node) if isinstance(node, Mapping) else {}, False
        for _ in range(2 * DEEPEST_FIELD):  # references may go round in a circle
            ways = [way for key in ("anyOf", "oneOf", "allOf") for way in node.pop(key, ())]
            others = [way for way in ways if isinstance(way, Mapping) and way.get("type") != "null"]
            nullable |= len(others) < len(ways)
            inner = (
                self._target(node.pop("$ref")) if "$ref" in node else others[0] if len(others) == 1 else {}
            )
            if not inner:
                break
            node = {**inner, **node}
        types = node.pop("type", [])
        types = [types] if isinstance(types, str) else types
        if len(named := [each for each in types if each != "null"]) == 1:
            node["type"] = named[0]
        return node, nullable or "null" in types or None in node.get("enum", ())

    def _target(self, reference: str) -> Node:
        node: Any = self.document
        for name in reference.split("/")[1:]:
            node = node.get(name) if isinstance(node, Mapping) else None
        return node if isinstance(node, Mapping) else {}


def _problems(errors: Iterable[jsonschema_rs.ValidationError]) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Of "this or null", the fault that matters is why the value is not this."""
    kinds = jsonschema_rs.ValidationErrorKind
    for error in errors:
        path, kind = tuple(error.instance_path), error.kind
        ways = kind.context if isinstance(kind, kinds.AnyOf) else []
        if len(ways := [way for way in ways if not way[0].message.endswith('type "null"')]) == 1:
            yield from _problems(ways[0])
        elif isinstance(kind, kinds.Required):
            yield (*path, kind.property), "a value is required"
        elif isinstance(kind, kinds.AdditionalProperties):
            yield from (((*path, name), "the schema does not allow it") for name in kind.unexpected)
        else:
            yield path, error.message[:200]


schema_from = lru_cache(maxsize=256)(Schema)
