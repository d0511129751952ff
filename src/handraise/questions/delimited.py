"""CSV and its kin: which character parts the cells, and the rows that it gives."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from handraise.errors import InputError
from handraise.questions.cells import MAX_CELL_CHARS
from handraise.questions.files import MAX_ROW_CHARS, format_of
from handraise.questions.grid import Grid
from handraise.questions.header import HEAD, Header, find_header
from handraise.questions.notes import FileNotes

DELIMITERS = ",;\t|"
HEAD_LINES, HEAD_CHARS = 400, 100_000

_STATED = re.compile(r'"?sep=(.)"?[,;\s]*', re.I)  # a first line that tells Excel the delimiter


@dataclass(frozen=True, slots=True)
class _Trial:
    """The head of a file under one delimiter."""

    delimiter: str
    rows: Sequence[list[str]]
    first_lines: Sequence[int]
    """Of each row, since a cell may hold line breaks."""
    header: Header

    @classmethod
    def of(cls, lines: Sequence[str], delimiter: str, expected: Collection[str]) -> "_Trial":
        reader, rows, first_lines = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [], [0]
        with suppress(csv.Error):  # it is reported when that row is read
            for row in islice(reader, HEAD):
                rows.append(row)
                first_lines.append(reader.line_num)
        return cls(delimiter, rows, first_lines, find_header(rows, expected))

    @property
    def fit(self) -> tuple[bool, bool, float, int, int]:
        header = self.header
        even = sum(len(row) == len(self.rows[header.index]) for row in header.below) / (
            len(header.below) or 1
        )
        is_table = header.width > 1 and (even > 0.5 or header.index == 0)
        return header.is_expected, is_table, even, -header.index, header.width


def delimited_grid(path: Path, lines: Iterable[str], expected: Collection[str], notes: FileNotes) -> Grid:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARS))
    head = _head(lines := iter(lines))
    delimiters = "\t" * (format_of(path) == ".tsv") + DELIMITERS  # a single column takes the first
    if head and (stated := _STATED.fullmatch(head[0])) and stated[1] not in '"\r ':
        delimiters, head = stated[1], head[1:]
    best = max((_Trial.of(head, each, expected) for each in delimiters), key=lambda trial: trial.fit)
    index, delimiter = best.header.index, best.delimiter
    head = head[best.first_lines[index] :]
    spaced = bool(head) and 0 < head[0].count(delimiter) == head[0].count(f"{delimiter} ")
    rows = _split(path, chain(head, lines), delimiter, spaced, index)
    return Grid(path, chain(best.rows[:index], rows), index, notes, delimiter)


def _head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in islice(lines, HEAD_LINES):
        head.append(line)
        if (size := size + len(line)) > HEAD_CHARS:
            break
    return head


def _split(path: Path, lines: Iterable[str], delimiter: str, spaced: bool, above: int) -> Iterator[list[str]]:
    number, length = above + 1, 0

    def measured(line: str) -> str:
        nonlocal length
        if (length := length + len(line)) > MAX_ROW_CHARS:
            raise InputError(f"{path}, row {number}: has more than {MAX_ROW_CHARS:,} characters")
        return line

    try:
        for cells in csv.reader(
            map(measured, lines), delimiter=delimiter, skipinitialspace=spaced, strict=True
        ):
            number, length = number + 1, 0
            yield cells
    except csv.Error as error:
        cause = "a quote is unclosed or out of place"
        if "field limit" in str(error):
            cause += f", or a cell has more than {MAX_CELL_CHARS:,} characters"
        raise InputError(f"{path}, row {number}: {cause} ({error})") from None
