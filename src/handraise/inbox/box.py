"""One field as a control of a form: what it shows, and what the text in it means."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from handraise.kinds.schema import Field
from handraise.questions.json_values import dump, parse

Control = Literal["text", "lines", "number", "select", "ticks", "list", "json"]
EMPTY_TEXT = '""'
"""Typed for a text of no characters, since a blank box means no value."""
LONG_TEXT = 60
_SIMPLE: dict[str, tuple[type, ...]] = {"string": (str,), "integer": (int, float), "number": (int, float)}


@dataclass(frozen=True, slots=True)
class Box:
    id: str
    field: Field
    value: Any
    """What it holds at first."""

    @property
    def options(self) -> dict[str, Any]:
        """By their texts."""
        listed = self.field.options or ((True, False) if self.field.type == "boolean" else ())
        return {_text(option): option for option in listed}

    @property
    def control(self) -> Control:
        """A JSON box, if no simpler one can show the value without changing it."""
        field, value, options = self.field, self.value, self.options
        if len(options) < len(field.options) or not all(map(_is_line, options)):
            return "json"
        if field.type == "array":
            is_simple = (options or field.items in _SIMPLE) and isinstance(value, list | None)
            if is_simple and all(self._is_item(item) for item in value or ()):
                return "ticks" if options else "list"
        elif options:
            return "select"
        elif field.type == "string" and isinstance(value, str | None):
            return "lines" if value and (len(value) > LONG_TEXT or re.search("[\r\n]", value)) else "text"
        elif field.type in ("integer", "number") and not isinstance(value, dict | list):
            return "number"
        return "json"

    @property
    def text(self) -> str:
        return self.text_for(self.value)

    def text_for(self, value: Any) -> str:
        if value is None:
            return ""
        if (control := self.control) == "json":
            return json.dumps(value, ensure_ascii=False, indent=2)
        if control in ("ticks", "list") and isinstance(value, list):
            items = [*map(_text, value)]
            return "\n".join(filter(items.__contains__, self.options) if control == "ticks" else items)
        return _text(value)

    def is_changed_by(self, text: str) -> bool:
        return _as_sent(text) != _as_sent(self.text)

    def read(self, text: str) -> Any:
        """None for no value. What is unclear stays text, for the schema to refuse. Raises `ValueError`."""
        control, field = self.control, self.field
        if control == "lines" and text.strip() not in ("", EMPTY_TEXT):
            return text  # in a file's content, even the spaces at the ends matter
        if not (text := text.strip()):
            return [] if field.type == "array" and not field.path else None
        if control == "json":
            try:
                return parse(text)
            except ValueError as error:
                if field.type in ("object", "array") or text[0] in '[{"':
                    raise ValueError(f"it is not JSON: {error}") from None
                return text
        if control not in ("ticks", "list"):
            return self._read_one(field, text)
        with suppress(ValueError):
            if isinstance(items := parse(text), list):
                return items
        item = replace(field, type=field.items)
        return [self._read_one(item, line) for line in map(str.strip, text.split("\n")) if line]

    def _read_one(self, field: Field, text: str) -> Any:
        if text in self.options:
            return self.options[text]
        return "" if text == EMPTY_TEXT else field.from_text(text)

    def _is_item(self, item: Any) -> bool:
        if self.field.options:
            return item in self.field.options
        return type(item) in _SIMPLE[self.field.items] and _is_line(_text(item))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else dump(value)


def _is_line(text: str) -> bool:
    return bool(text) and text == text.strip() and not re.search("[\r\n\0]", text)


def _as_sent(text: str) -> str:
    """A browser changes line ends and NULs, though nobody has typed."""
    return re.sub("\r\n?", "\n", text).replace("\0", "\ufffd")
