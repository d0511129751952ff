"""Numbers and dates as people type them into a cell. Each reader raises `ValueError` where it would guess."""

import re
import unicodedata
from datetime import datetime

from dateutil import parser
from pydantic import TypeAdapter

from handraise.questions.json_values import parse

_BOOLEAN = TypeAdapter(bool)
_GROUPED = re.compile(r"([-+]?\d{1,3}(?:([.,'’ ])\d{3})(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
"""Its comma may mark thousands, or decimals."""


def number(text: str) -> float:
    text = "".join(c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Sc").strip()
    if _AMBIGUOUS.fullmatch(text):
        raise ValueError(text)
    grouped = _GROUPED.fullmatch(text)
    if grouped and (grouped[3] or text.count(grouped[2]) > 1 or grouped[2] not in ".,"):
        text = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    value = parse(str(float(text.replace(",", ".")))) if not re.fullmatch(r"[-+]?\d+", text) else int(text)
    return int(value) if value == int(value) else float(value)


def boolean(text: str) -> bool:
    return _BOOLEAN.validate_python(text)


def date(text: str) -> str:
    """In ISO form, if it is whole and reads the same with the day or the month first."""
    starts_with_year = re.match(r"\d{4}\D", text) is not None
    try:
        readings = {
            parser.parse(
                text, default=default, dayfirst=day_first and not starts_with_year, ignoretz=True
            ).date()
            for day_first, default in ((True, datetime(2000, 1, 1)), (False, datetime(2004, 3, 3)))
        }
    except OverflowError:
        raise ValueError(text) from None
    if len(readings) > 1 or not re.search(r"\d{4}", text) or text.isdigit():
        raise ValueError(text)
    return str(readings.pop())
