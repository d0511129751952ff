"""Finds the row that names a table's columns, below whatever an export put above it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from handraise.questions.cells import is_blank

Cells = Sequence[object]
HEAD = 40
"""The rows that are looked at."""

_LETTER = re.compile(r"[^\W\d_]")


@dataclass(frozen=True, slots=True)
class Header:
    index: int
    width: int
    """How many columns it names."""
    is_expected: bool
    """One of them has a name that the caller looks for."""
    below: Sequence[Cells]
    """The rows under it that are not empty, as far as they were looked at."""


@dataclass(frozen=True, slots=True)
class _Line:
    index: int
    cells: Cells
    filled: dict[int, object]
    is_expected: bool
    is_set_apart: bool
    """The row above it is empty."""

    @property
    def is_words(self) -> bool:
        return all(isinstance(cell, str) and _LETTER.search(cell) for cell in self.filled.values())

    def covers(self, below: Sequence["_Line"]) -> bool:
        """Whether it has a cell above all of theirs. A data frame's index, in the first column, has none."""
        return all(line.filled.keys() <= {0, *self.filled} for line in below)


def plain_name(name: object) -> str:
    """Names match regardless of case and spaces."""
    return "".join(str(name).split()).casefold()


def find_header(rows: Sequence[Cells], expected: Collection[str] = ()) -> Header:
    """By the rows' shapes. Where those leave a doubt, a row with an `expected` name is the header."""
    lines = _lines(rows, {*map(plain_name, expected)})
    if not lines:
        return Header(0, 0, False, ())
    start = _start_of_table(lines)
    place = next(at for at in range(start, len(lines)) if not _is_title(lines[at], lines[at + 1 :]))
    if named := [above for above in range(place + 1) if lines[above].is_expected]:
        place = named[-1]
    else:
        place = _named_below(lines, place)
    header = lines[place]
    return Header(header.index, len(header.filled), header.is_expected, [x.cells for x in lines[place + 1 :]])


def _lines(rows: Sequence[Cells], wanted: set[str]) -> list[_Line]:
    """The rows that are not empty."""
    lines: list[_Line] = []
    for index, row in enumerate(rows):
        if filled := {column: cell for column, cell in enumerate(row) if not is_blank(cell)}:
            is_expected = not wanted.isdisjoint(map(plain_name, filled.values()))
            lines.append(_Line(index, row, filled, is_expected, bool(lines) and lines[-1].index < index - 1))
    return lines


def _start_of_table(lines: Sequence[_Line]) -> int:
    """A report may begin with a block of any shape. After an empty row, a wider one is then the table."""
    for place, line in enumerate(lines[:-1]):
        if line.is_set_apart and line.is_words and line.covers(lines[place:]):
            widest_above = max(len(each.filled) for each in lines[:place])
            if min(len(line.filled), len(lines[place + 1].filled)) > widest_above:
                return place
    return 0


def _is_title(line: _Line, below: Sequence[_Line]) -> bool:
    """Such as "May report", "Exported: | 2026-05-31", "# A comment", or names of groups of columns."""
    size, (first, *others) = len(line.filled), [str(cell).strip() for cell in line.filled.values()]
    if size == 1 and len(below) > 1 and len(below[0].filled) > 2:
        return True
    may_be_headers = [each for each in below[:-1] if each.is_words]
    is_named_value = first.endswith(":") and len(others) == 1 and not others[0].endswith(":")
    if may_be_headers and (is_named_value or (first.startswith("# ") and not others)):
        return True
    if not any(len(each.filled) >= size for each in may_be_headers):
        return False
    following, is_set_apart = below[0], below[0].is_set_apart
    is_above_names = following.is_words and following.covers(below) and not any(x.is_words for x in below[1:])
    if line.covers(below):
        return is_above_names and is_set_apart and not line.is_words
    is_sparse = 2 * size <= max(len(each.filled) for each in below)
    is_above_a_wider_row = size > 1 and not is_set_apart and len(following.filled) > size  # it may lack names
    return (is_sparse and not is_above_a_wider_row) or is_above_names or not line.is_words


def _named_below(lines: Sequence[_Line], place: int) -> int:
    """A title can have the shape of a header, above all in a table of one or two columns."""
    line, below = lines[place], lines[place + 1 :]
    looks_like_names = len(line.filled) > 1 and line.is_words and line.covers(below)
    for step, each in enumerate(below[:-1], 1):
        if each.is_expected and each.is_words:
            is_unlike_data = each.is_set_apart and not any(x.is_expected for x in below[step:])
            if is_unlike_data or (not looks_like_names and (step == 1 or each.is_set_apart)):
                return place + step
            if looks_like_names:  # the expected name is a value, such as the channel "message"
                break
    return place
