"""Dates and times of day as people write them, as numbers that compare."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache

_ISO = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[t ](\d\d?:\d\d)\S*)?", re.I)
_NUMERIC = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)")
_WORDED = re.compile(r"(?=.*\b\d\d?(?!\d))(?=.*[^\W\d]{3}).{4,30}\b(?:19|20)\d\d|\d\d?[- ][^\W\d]{3}[- ]\d\d")
_TIME = re.compile(r"(\d\d?)(?::(\d\d)(?::\d\d)?|(?= ?[ap]m)) ?([ap]m)?", re.I)
MINUTES_A_DAY = 24 * 60


def day_number(text: str, day_first: bool) -> float | None:
    """Days since the year 1. `day_first` says how to read 01/02/2030."""
    with suppress(ValueError):
        if found := _ISO.fullmatch(text):
            day = date(*map(int, found.groups()[:3])).toordinal()
            return day + (minutes(found[4] or "") or 0) / MINUTES_A_DAY
        if found := _NUMERIC.fullmatch(text):
            day, month = map(int, found.group(1, 2) if day_first else found.group(2, 1))
            return date(int(found[3]) + 2000 * (len(found[3]) == 2), month, day).toordinal()
    return _worded(text) if _WORDED.fullmatch(text) else None


@lru_cache(maxsize=16_384)
def _worded(text: str) -> float | None:
    import dateparser

    found = dateparser.parse(text, settings={"STRICT_PARSING": True, "PARSERS": ["absolute-time"]})
    return found.toordinal() if found else None


def minutes(text: str) -> float | None:
    """Since midnight, of "9:05" or "7 pm"."""
    if not (found := _TIME.fullmatch(text)):
        return None
    hour = int(found[1]) % 12 + 12 * (found[3].lower() == "pm") if found[3] else int(found[1])
    return 60 * hour + int(found[2] or 0)
