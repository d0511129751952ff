"""The rows that may be recommended, held by column so that a condition costs one pass."""

import difflib
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from handraise.advice.decimals import with_decimal_points
from handraise.advice.words import fold, quantity, stems
from handraise.errors import InputError
from handraise.questions.cells import text_of
from handraise.questions.tables import read_table
from handraise.questions.types import digest

Mask = NDArray[np.bool_]
MAX_ROWS = 100_000
MAX_ATTRIBUTES = 500
UNKNOWN = frozenset({"?", "-", "n/a", "null", "nan", "unknown"})
YES, NO = frozenset({"yes", "true", "y"}), frozenset({"no", "false", "n"})
FEW_VALUES = 30
LONGEST_FACT = 160


class Attribute:
    """A column. A cell is a tuple of folded values: none if it is unknown, several if it is a list."""

    def __init__(self, name: str, cells: Mapping[int, tuple[str, ...]], rows: int) -> None:
        self.name, self.words, self.known = name, stems(name), len(cells)
        places: dict[tuple[str, ...], int] = {(): 0}
        self.codes = np.zeros(rows, np.int32)
        self.codes[list(cells)] = [places.setdefault(cell, len(places)) for cell in cells.values()]
        self.cells = list(places)
        self.values = list(dict.fromkeys(value for cell in self.cells for value in cell))

    def at(self, row: int) -> tuple[str, ...]:
        return self.cells[int(self.codes[row])]

    @cached_property
    def _quantities(self) -> list[tuple[float, str] | None]:
        return [quantity(cell[0]) if len(cell) == 1 else None for cell in self.cells]

    @cached_property
    def unit(self) -> str:
        units = Counter(found[1] for found in self._quantities if found and found[1])
        return max(units, key=units.__getitem__, default="")

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """Of each distinct cell. One in another unit than the column's is unknown."""
        return np.array([q[0] if q and q[1] in ("", self.unit) else np.nan for q in self._quantities])

    @cached_property
    def is_numeric(self) -> bool:
        return 2 * int(np.isfinite(self.numbers).sum()) > len(self.values) and self.values != ["free"]

    @cached_property
    def is_flag(self) -> bool:
        return all(value in YES or value in NO for value in self.values)

    @cached_property
    def is_category(self) -> bool:
        """Its values are short and recur, so a request may name them."""
        few = len(self.values) <= max(FEW_VALUES, self.known // 2)
        short = few and np.mean([value.count(" ") for value in self.values]) <= 2
        return (
            bool(short) and any(re.search(r"[^\W\d]|[$£€]", v) for v in self.values) and not self.is_numeric
        )


class Catalogue:
    def __init__(
        self, rows: Iterable[Mapping[str, Any]], path: Path | None = None, delimiter: str = ""
    ) -> None:
        """A `delimiter` is that of a CSV or TSV file, whose numbers are written in its country's way."""
        self.rows, self.path = list(islice(rows, MAX_ROWS + 1)), path
        if len(self.rows) > MAX_ROWS:
            raise InputError(f"{path or 'the catalogue'}: has more than {MAX_ROWS:,} rows; split it")
        columns: dict[str, dict[int, tuple[str, ...]]] = {}
        for number, row in enumerate(self.rows):
            if not isinstance(row, Mapping):
                raise InputError(f"row {number + 1} of the catalogue must map names to values")
            for name, text in _leaves(row):
                if (value := fold(text)) not in UNKNOWN:
                    cells = columns.setdefault(name, {})
                    cells[number] = (*cells.get(number, ()), value)
            if len(columns) > MAX_ATTRIBUTES:
                raise InputError(f"{path or 'the catalogue'}: has more than {MAX_ATTRIBUTES} attributes")
        if not columns:
            raise InputError(f"{path or 'the catalogue'}: has no rows")
        if delimiter:
            spellings = {
                name: {row: cell[0] for row, cell in cells.items()} for name, cells in columns.items()
            }
            for name, numbers in with_decimal_points(spellings, delimiter, str(path)).items():
                columns[name] |= {row: (number,) for row, number in numbers.items()}
        self.attributes = {name: Attribute(name, cells, len(self.rows)) for name, cells in columns.items()}
        self.title = max(self.attributes.values(), key=_fitness_as_title)
        """The attribute that names a row."""

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        records = list(islice(read_table(path), MAX_ROWS + 1))
        delimiter = records[0].delimiter if records else ""
        return cls((record.cells for record in records), Path(path).resolve(), delimiter)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def fingerprint(self) -> str:
        return digest([(a.name, a.cells, a.codes.tolist()) for a in self.attributes.values()])

    def find(self, name: str) -> Attribute | None:
        plain = _plain(name)
        alike = (attribute for attribute in self.attributes.values() if _plain(attribute.name) == plain)
        return self.attributes.get(name) or next(alike, None)

    def resembling(self, name: str, cutoff: float) -> list[str]:
        """The attributes that a wrong name may have meant."""
        names = {_plain(each): each for each in self.attributes}
        close = [names[each] for each in difflib.get_close_matches(_plain(name), names, 1, cutoff)]
        return [each for each in self.attributes if fold(each).startswith(f"{fold(name)}.")] or close

    def item(self, row: int) -> dict[str, Any]:
        """The row as its file has it, in JSON's types."""
        text = json.dumps(dict(self.rows[row]), default=str)
        item: dict[str, Any] = json.loads(text, parse_constant=lambda _: None)
        return item

    def rows_like(self, item: Mapping[str, Any]) -> list[int]:
        name = [fold(text) for key, text in _leaves(item) if key == self.title.name]
        codes = [code for code, cell in enumerate(self.title.cells) if list(cell) == name]
        rows = np.flatnonzero(np.isin(self.title.codes, codes)).tolist()
        return [row for row in rows if self.item(row) == item]

    def facts(self, row: int) -> dict[str, str]:
        facts: dict[str, list[str]] = {}
        for name, text in _leaves(self.rows[row]):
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
            measure = a.is_numeric and not {"id", "phone", "code"}.intersection(a.words)
            return len(a.values) > 1 and (a.is_category or measure)

        return [attribute.name for attribute in self.attributes.values() if tells(attribute)][:8]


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
