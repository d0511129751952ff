"""The rows that may be recommended, held by column so that a condition costs one pass."""

import difflib
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse, islice
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from handraise.advice.catalogue.attribute import Attribute
from handraise.advice.catalogue.decimals import with_decimal_points
from handraise.advice.catalogue.quantities import quantity, with_decimal_point
from handraise.advice.catalogue.totals import totals
from handraise.advice.catalogue.units_row import units_row
from handraise.advice.words import fold, mentions, same, words
from handraise.errors import InputError
from handraise.questions.cells import is_blank, text_of
from handraise.questions.files import format_of
from handraise.questions.notes import FileNotes
from handraise.questions.records import Record
from handraise.questions.tables import SPREADSHEETS, read_table
from handraise.questions.totals import TOTALS
from handraise.questions.types import digest

MAX_ROWS = 100_000
MAX_ATTRIBUTES = 500
UNKNOWN = frozenset({"?", "-", "n/a", "null", "nan", "unknown"})
LONGEST_FACT = 160


class Catalogue:
    def __init__(
        self, rows: Iterable[Mapping[str, Any]], path: Path | None = None, delimiter: str = ""
    ) -> None:
        """A spreadsheet's texts may hold numbers in its country's way. A `delimiter` is a clue."""
        self.rows, self.path = list(islice(rows, MAX_ROWS + 1)), path
        if len(self.rows) > MAX_ROWS:
            raise InputError(f"{path or 'the catalogue'}: has more than {MAX_ROWS:,} rows; split it")
        columns: dict[str, dict[int, tuple[str, ...]]] = {}
        doubtful = defaultdict[str, list[int]](list)
        for number, row in enumerate(self.rows):
            if not isinstance(row, Mapping):
                raise InputError(f"row {number + 1} of the catalogue must map names to values")
            for name, text in _leaves(row):
                if (value := " ".join(text.split())).casefold() in UNKNOWN:
                    doubtful[name].append(number)
                else:
                    cells = columns.setdefault(name, {})
                    cells[number] = (*cells.get(number, ()), value)
            if len(columns) > MAX_ATTRIBUTES:
                raise InputError(f"{path or 'the catalogue'}: has more than {MAX_ATTRIBUTES} attributes")
        if units := units_row(columns):
            for cells in columns.values():
                cells.pop(0, None)
        if path and format_of(path) in SPREADSHEETS:
            spellings = {
                name: {
                    row: cell[0] for row, cell in cells.items() if isinstance(self.rows[row].get(name), str)
                }
                for name, cells in columns.items()
            }
            for name, numbers in with_decimal_points(spellings, delimiter, str(path)).items():
                columns[name] |= {row: (number,) for row, number in numbers.items()}
        self.left_out = dict.fromkeys(sorted(totals(columns)), TOTALS) | (
            {0: "a row of units"} if units else {}
        )
        """What each row is that cannot be recommended, by its place among those that were given."""
        self.notes, dropped = FileNotes(), self.left_out
        places = {old: new for new, old in enumerate(r for r in range(len(self.rows)) if r not in dropped)}
        self.rows = [self.rows[old] for old in places]
        self.attributes: dict[str, Attribute] = {}
        for name, cells in columns.items():
            if kept := {places[row]: cell for row, cell in cells.items() if row in places}:
                unknown = [places[row] for row in doubtful[name] if row in places]
                self.attributes[name] = Attribute(name, kept, len(self.rows), unknown, units.get(name, ""))
        if not self.attributes:
            raise InputError(f"{path or 'the catalogue'}: has no rows")
        self.title = max(self.attributes.values(), key=_fitness_as_title)
        """The attribute that names a row."""

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        notes = FileNotes()
        records = list(islice(read_table(path, notes=notes), MAX_ROWS + 1))
        delimiter = records[0].delimiter if records else ""
        catalogue = cls(_with_lists(records), Path(path).resolve(), delimiter)
        for row, what in catalogue.left_out.items():
            notes.skip(records[row].place, what)
        notes.log(Path(path))
        catalogue.notes = notes
        return catalogue

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def fingerprint(self) -> str:
        return digest([(a.name + a.stated_unit, a.cells, a.codes.tolist()) for a in self.attributes.values()])

    def find(self, name: str) -> Attribute | None:
        """By its heading, or by a short name that fits no other: "rent" for "Rent pcm"."""
        if name in self.attributes or not (plain := _plain(name)):
            return self.attributes.get(name)
        every = self.attributes.values()
        found = (
            [a for a in every if _plain(a.name) == plain][:1]
            or [a for a in every if plain in (_plain(a.short_name), _without_unit(a))]
            or [a for a in every if mentions(" ".join(a.words), name)]
        )
        return found[0] if len(found) == 1 else None

    def is_called(self, name: str) -> bool:
        """Every row of laptops.csv is a "laptop", and every row under the heading "Dish" is a "dish"."""
        return same(name, self.title.short_name) or bool(self.path and mentions(self.path.stem, name))

    def resembling(self, name: str, cutoff: float) -> list[str]:
        """The attributes that a wrong name may have meant."""
        names = {_plain(each): each for each in self.attributes}
        close = [names[each] for each in difflib.get_close_matches(_plain(name), names, 1, cutoff)]
        return [each for each in self.attributes if mentions(each, name)] or close

    def item(self, row: int) -> dict[str, Any]:
        """The row as its file has it, in JSON's types."""
        text = json.dumps(dict(self.rows[row]), default=str)
        item: dict[str, Any] = json.loads(text, parse_constant=lambda _: None)
        return item

    def rows_like(self, item: Mapping[str, Any]) -> list[int]:
        name = [fold(text) for key, text in _leaves(item) if key == self.title.name]
        codes = [0, *(code for code, cell in enumerate(self.title.cells) if [*map(fold, cell)] == name)]
        rows = np.flatnonzero(np.isin(self.title.codes, codes)).tolist()
        return [row for row in rows if self.item(row) == item]

    def facts(self, row: int) -> dict[str, str]:
        return self.facts_of(self.rows[row])

    @staticmethod
    def facts_of(item: Mapping[str, Any]) -> dict[str, str]:
        facts: dict[str, list[str]] = {}
        for name, text in _leaves(item):
            if fold(text) not in UNKNOWN:
                facts.setdefault(name, []).append(" ".join(text.split()))
        return {name: ", ".join(texts) for name, texts in facts.items()}

    def name(self, row: int) -> str:
        return self.facts(row).get(self.title.name, f"row {row + 1}")[:LONGEST_FACT]

    def describe(self, row: int, wanted: Sequence[str] = ()) -> str:
        """The row's name, the wanted facts and those that set rows apart. Every word is the row's own."""
        facts = self.facts(row)
        shown = [name for name in dict.fromkeys([*wanted, *self._telling]) if name in facts]
        details = [f"{name}: {facts[name][:LONGEST_FACT]}" for name in shown if name != self.title.name]
        return self.name(row) + (f" ({'; '.join(details)})" if details else "")

    @cached_property
    def _telling(self) -> list[str]:
        def tells(a: Attribute) -> bool:
            measure = a.is_ordered and not {"id", "phone", "code"}.intersection(a.words)
            return len(a.values) > 1 and (a.is_category or a.kind == "flag" or measure)

        return [attribute.name for attribute in self.attributes.values() if tells(attribute)][:8]


def _with_lists(records: Sequence[Record]) -> Iterator[Mapping[str, Any]]:
    """Columns of words that share a name are one list, so that an exclusion reaches them all."""
    repeats = records[0].repeats if records else {}
    listed = {name for name in set(repeats.values()) if not _holds_amounts(records[:100], name)}
    for record in records:
        lists = {name: [*filterfalse(is_blank, record.all_under(name))] for name in listed}
        yield {
            title: cell for title, cell in record.cells.items() if repeats.get(title) not in listed
        } | lists


def _holds_amounts(records: Sequence[Record], name: str) -> bool:
    cells = [str(cell) for record in records for cell in record.all_under(name) if not is_blank(cell)]
    return 2 * sum(quantity(with_decimal_point(cell)) is not None for cell in cells) > len(cells)


def _leaves(cell: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Each value that is not blank, under its dotted name."""
    if isinstance(cell, Mapping):
        for key, inner in cell.items():
            yield from _leaves(inner, f"{name}.{key}" if name else str(key))
    elif isinstance(cell, list | tuple):
        for inner in cell:
            yield from _leaves(inner, name)
    elif not (isinstance(cell, float) and math.isinf(cell)):
        try:
            text = text_of(cell)
        except ValueError as error:
            raise InputError(f"the catalogue's {name!r} {error}") from None
        if text is not None:
            yield name, text


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", fold(name))


def _without_unit(attribute: Attribute) -> str:
    is_last = attribute.words[-1:] == words(attribute.unit) if attribute.kind == "number" else False
    return "".join(attribute.words[:-1]) if is_last else ""


def _fitness_as_title(attribute: Attribute) -> tuple[bool, bool, bool, bool, float]:
    sample = attribute.values[:200]
    wordy = sum(bool(re.search(r"[^\W\d]{2}", v)) and len(v) <= 80 for v in sample) > len(sample) / 2
    varied = 2 * len(attribute.values) > len(attribute.codes)
    return (
        attribute.words in (["name"], ["title"]),
        varied and not {"name", "title"}.isdisjoint(attribute.words),
        varied and wordy and "id" not in attribute.words,
        varied,
        round(len(attribute.values) / len(attribute.codes)),
    )
