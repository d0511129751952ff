"""A user's own cells, on their way from a file of questions to a table of results."""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from datetime import date, datetime

from handraise.questions.cells import Formatted
from handraise.questions.records import Record
from handraise.questions.types import Result

Cell = Formatted | bool | int | float | str | None
_OPTIONAL = ("trace", "sources", "fields")
RESULT_FIELDS = tuple(each.name for each in fields(Result) if each.name not in _OPTIONAL)


@dataclass(frozen=True, slots=True)
class OwnRow:
    """Plain data, so that it can be stored."""

    cells: dict[str, Cell]
    delimiter: str = ""
    """Of the CSV or TSV file that it came from, where nothing tells a number from text."""
    repeats: dict[str, str] = field(default_factory=dict)
    """The names that it had more than once, as in a `Record`."""


def field_title(name: str) -> str:
    """The column for a field of a `json` answer."""
    return f"answer.{name}" if name in (*RESULT_FIELDS, *_OPTIONAL) else name


def own_titles(
    names: Collection[str], id_is_shared: bool, answer_fields: Collection[str] = ()
) -> dict[str, str]:
    """Scripts rely on a result's names, so it is the user's `status` that becomes `status (input)`."""
    titles = {name: name for name in names}
    for name in (*RESULT_FIELDS, *map(field_title, answer_fields), *["fields"] * bool(answer_fields)):
        if name in titles and not (name == "id" and id_is_shared):
            while titles[name] in names:
                titles[name] += " (input)"
    return titles


def own_row(record: Record, titles: Mapping[str, str]) -> OwnRow:
    cells = {**record.cells, **record.saved}
    unnamed = {"": _cell(cells[""])} if "" in record.saved else {}
    named = {new: _cell(cells.get(old)) for old, new in titles.items()}
    repeats = {title: titles[name] for title, name in record.repeats.items() if titles[name] != "id"}
    return OwnRow(unnamed | named, record.delimiter, repeats)


def _cell(value: object) -> Cell:
    match value:
        case float() if not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        case Formatted() | int() | float() | str() | None:
            return value
        case datetime() if value.tzinfo is None:
            return Formatted.of(value, "yyyy-mm-dd hh:mm:ss")
        case date() if not isinstance(value, datetime):
            return Formatted.of(value, "yyyy-mm-dd")
        case dict() | list():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
