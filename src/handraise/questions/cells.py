"""The text of one cell, whatever type its file gave it."""

import math
import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, Self
from uuid import UUID

MAX_CELL_CHARS = 1_000_000

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Formatted:
    """A number, date or error as a workbook holds it, with the text that it is read as."""

    text: str
    value: int | float | str
    format: str

    @classmethod
    def of(cls, value: Any, format: str, text: str | None = None) -> Self:
        from openpyxl.utils.datetime import to_excel

        number = to_excel(value) if isinstance(value, date | time | timedelta) else value
        return cls(text or text_of(value) or "", number, format)


def is_blank(cell: object) -> bool:
    if isinstance(cell, Formatted):
        return not cell.text
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def is_spreadsheet_error(text: str) -> bool:
    """As a spreadsheet writes one into a CSV file."""
    if not text.startswith("#"):
        return False
    from openpyxl.cell.cell import ERROR_CODES

    return text.strip() in ERROR_CODES


def text_of(cell: object) -> str | None:
    """None for a blank cell. `ValueError` for one that is not text, worded to follow the cell's name."""
    if is_blank(cell):
        return None
    match cell:
        case str() if len(cell) > MAX_CELL_CHARS:
            raise ValueError(f"has more than {MAX_CELL_CHARS:,} characters")
        case str() if broken := _SURROGATE.search(cell):
            raise ValueError(f"holds half of a character, the lone surrogate {broken[0]!a}")
        case Formatted():
            return cell.text
        case bool():
            return str(cell).lower()
        case datetime() if cell.time() == time():
            return str(cell.date())
        case str() | Integral() | date() | time() | timedelta() | UUID():
            return str(cell)
        case Real() | Decimal() if math.isfinite(cell):
            digits = f"{Decimal(str(cell if isinstance(cell, Decimal) else float(cell))):f}"
            return digits.rstrip("0").rstrip(".") if "." in digits else digits
        case Real() | Decimal():
            raise ValueError("is not a finite number")
    raise ValueError(f"must be text or a number, not {type(cell).__name__}")
