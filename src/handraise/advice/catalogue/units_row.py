"""Finds the row of units that some spreadsheets have under their headings."""

import re
from collections.abc import Mapping
from itertools import islice

from handraise.advice.catalogue.quantities import currencies, is_measure
from handraise.advice.catalogue.totals import Cells


def units_row(columns: Mapping[str, Cells]) -> dict[str, str]:
    """Each column's unit, if the first row has units above numbers and at most a label beside them."""
    first = {name: cells[0][0].strip("()[] ") for name, cells in columns.items() if 0 in cells}
    above_numbers = {name: text for name, text in first.items() if _numbers_follow(columns[name])}
    if len(first) > len(above_numbers) + 1 or any(map(_starts_with_number, above_numbers.values())):
        return {}
    units = {name: text for name, text in above_numbers.items() if currencies(text) or is_measure(text)}
    return units if 2 * len(units) >= len(above_numbers) else {}


def _numbers_follow(cells: Cells) -> bool:
    sample = [cell[0] for row, cell in islice(cells.items(), 20) if row]
    return 2 * sum(map(_starts_with_number, sample)) > len(sample)


def _starts_with_number(text: str) -> bool:
    return bool(re.match(r"\W*\d", text))
