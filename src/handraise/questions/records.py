"""One row of a table in any format, and the limits that all formats share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from handraise.errors import InputError

MAX_CELLS = 20_000_000
MAX_COLUMNS = 16_384


@dataclass(frozen=True, slots=True)
class Record:
    place: str
    """Where a person finds it: "line 3" in JSONL, "item 3" in JSON, else "row 3" as a spreadsheet counts."""
    cells: Mapping[str, Any]
    """By column name. Nothing is converted, so every cell of a CSV or TSV file is a string."""
    delimiter: str = ""
    """Between the cells of a CSV or TSV file."""
    saved: Mapping[str, Any] = field(default_factory=dict)
    """What `cells` leaves out: a workbook's formats and errors, and under "" an unnamed first column."""
    repeats: Mapping[str, str] = field(default_factory=dict)
    """A second column "Labels" is "Labels (2)" in `cells`. This gives such a name's own spelling."""

    @property
    def decimal_commas(self) -> bool:
        """Cells are separated by semicolons where 3.5 is written 3,5."""
        return self.delimiter == ";"

    def all_under(self, name: str) -> list[Any]:
        """The cells of every column that has this name."""
        again = (title for title, own in self.repeats.items() if own == name)
        return [self.cells[title] for title in (name, *again)]


def check_width(path: Path, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{path}: has more than {MAX_COLUMNS:,} columns")


def check_cell_count(path: Path, count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"{path}: has more than {MAX_CELLS:,} cells; split it")
