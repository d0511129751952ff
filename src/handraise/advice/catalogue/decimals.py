"""Whether the text 1.250 is 1¼ or 1,250. The file's other numbers say, or it is refused."""

import re
from collections.abc import Mapping

from handraise.advice.catalogue.quantities import quantity
from handraise.errors import InputError

_GROUPING = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_SWAP = str.maketrans(",.", ".,")
_HAS_MARK = re.compile(r"\d[,. '’]\d")


def with_decimal_points(
    columns: Mapping[str, Mapping[int, str]], delimiter: str, source: str
) -> dict[str, dict[int, str]]:
    """The cells that have grouped or fractional numbers, as `quantity` reads them, by column and row."""
    readings = {
        name: {row: found for row, text in cells.items() if (found := _readings(text))}
        for name, cells in columns.items()
    }
    shown = {
        name: {mark for found in cells.values() if len(found) == 1 for mark in found}
        for name, cells in readings.items()
    }
    in_file = set[str]().union(*shown.values())
    if len(in_file) != 1 and delimiter != ";":
        in_file = {"."}
    settled: dict[str, dict[int, str]] = {name: {} for name in columns}
    for name, cells in readings.items():
        marks = shown[name] or in_file
        for row, found in cells.items():
            fitting = {text for mark, text in found.items() if len(found) == 1 or mark in marks or not marks}
            if len(fitting) != 1:
                raise InputError(
                    f"{source}: {columns[name][row]!r} under {name!r} may have a decimal comma or a decimal "
                    "point, and the other numbers do not show which; save it as a number in an .xlsx file"
                )
            settled[name][row] = fitting.pop()
    return settled


def _readings(text: str) -> dict[str, str]:
    """The text with a decimal point, for each decimal mark under which it is a quantity."""
    if len(text) > 40 or not _HAS_MARK.search(text):
        return {}
    plain = _GROUPING.sub("", text)
    ways = {".": plain, ",": plain.translate(_SWAP)}
    return {mark: way for mark, way in ways.items() if quantity(way) and not re.match(r"\D*0,", way)}
