"""The text of one cell, whatever type its file gave it."""

import math
import re
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from uuid import UUID

MAX_CELL_CHARS = 1_000_000

_SURROGATE = re.compile("[\ud800-\udfff]")


def is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def text_of(cell: object) -> str | None:
    """None for a blank cell. `ValueError` for one that is not text, worded to follow the cell's name."""
    if is_blank(cell):
        return None
    match cell:
        case str() if len(cell) > MAX_CELL_CHARS:
            raise ValueError(f"has more than {MAX_CELL_CHARS:,} characters")
        case str() if broken := _SURROGATE.search(cell):
            raise ValueError(f"holds half of a character, the lone surrogate {broken[0]!a}")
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
