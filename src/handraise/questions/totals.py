"""Tells a spreadsheet's rows of totals from its questions."""

import math
import re
from collections.abc import Iterable

from handraise.questions.cells import is_blank
from handraise.questions.records import Record

TOTALS = "a row of totals"

_LABEL = re.compile(r"\s*(?:sub|grand )?totals?:?(?:(?:(?<=:) ?| ?\()\d[\d.,]*(?: \w+)?\)?)?\s*", re.I)
_AMOUNT = re.compile(r"[-+$£€¥\s]*\d[\d.,'’\s]*[$£€¥%]?\s*")
_COUNT = re.compile(r"\s*\d[\d.,]* [^\W\d]+\s*")
_WORD = re.compile(r"\s*[^\W\d]+:?\s*")


def is_totals_label(text: str) -> bool:
    """Such as "Total", "Total: 12" or "Grand Total (12 records)"."""
    return bool(_LABEL.fullmatch(text))


def says_total(record: Record) -> bool:
    """It begins with such a label, and has nothing else but amounts, or counts such as "12 tickets"."""
    if len(record.cells) < 2:
        return False
    filled = (cell for cell in record.cells.values() if not is_blank(cell))
    first = next(filled, None)
    is_labelled = isinstance(first, str) and is_totals_label(first)
    return is_labelled and all(_is_amount(cell) or _COUNT.fullmatch(str(cell)[:40]) for cell in filled)


def sums_up(last: Record, above: Iterable[Record]) -> bool:
    """In any language: it has gaps, at most a word as its label, and the sum of a column's other rows."""
    filled = [(name, cell) for name, cell in last.cells.items() if not is_blank(cell)]
    if not 0 < len(filled) < len(last.cells):
        return False
    name, first = filled[0]
    if _WORD.fullmatch(str(first)):
        del filled[0]
    elif name == next(iter(last.cells)):  # an id
        return False
    if not filled or not all(_is_amount(cell) for _, cell in filled):
        return False
    sums, terms = {name: 0.0 for name, _ in filled}, {name: 0 for name, _ in filled}
    for record in above:
        for name in sums:
            if _is_amount(cell := record.cells.get(name)):
                sums[name] += _number(cell, record)
                terms[name] += 1
    return any(terms[n] > 1 and sums[n] and math.isclose(sums[n], _number(cell, last)) for n, cell in filled)


def _is_amount(cell: object) -> bool:
    return bool(_AMOUNT.fullmatch(str(cell)[:40]))


def _number(cell: object, record: Record) -> float:
    mark = "," if record.decimal_commas and "," in str(cell) else "."
    try:
        return float(re.sub(rf"[^-\d{mark}]", "", str(cell)).replace(",", "."))
    except ValueError:
        return math.nan
