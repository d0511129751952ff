"""Workbooks: which sheet holds the table, and its rows.

openpyxl reads .xlsx, since it gives the number formats that results keep. Calamine reads .xls and .ods.
"""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

from handraise.errors import InputError
from handraise.questions.cells import Formatted
from handraise.questions.decoding import decoded_rows
from handraise.questions.files import check_size, format_of, parsing, read_bytes
from handraise.questions.grid import Grid
from handraise.questions.header import HEAD, Cells, Header, find_header
from handraise.questions.notes import FileNotes

WORKBOOKS = (".xlsx", ".xls", ".ods")
MAX_INFLATION = 100

Sheets = Mapping[str, Iterable[Cells]]


def workbook_grid(path: Path, expected: Collection[str], notes: FileNotes) -> Grid:
    """Of the first visible sheet, unless that holds only notes or lacks the `expected` columns."""
    with _parsing(path):
        found = _xlsx_sheets(path) if format_of(path) == ".xlsx" else _other_sheets(path)
        sheets = {name: iter(rows) for name, rows in found.items()}
        heads = {name: [*islice(rows, HEAD)] for name, rows in sheets.items()}
        headers = {name: find_header(head, expected) for name, head in heads.items()}
        chosen = next(iter(sheets))
    for name, header in headers.items():
        if _is_better(header, headers[chosen]):
            chosen = name
    if unread := [name for name, header in headers.items() if header.width and name != chosen]:
        others = repr(unread)[1:-1]
        notes.add(f"Only the sheet {chosen!r} is read, and not {others}. To read another, save it by itself.")
    return Grid(path, _guarded(path, chain(heads[chosen], sheets[chosen])), headers[chosen].index, notes)


def _is_better(later: Header, first: Header) -> bool:
    if not (later.below and first.below):
        return bool(later.below) or later.width > first.width == 0
    if later.is_expected or first.is_expected:
        return not first.is_expected
    is_larger = later.width * (len(later.below) + 1) > first.width * (len(first.below) + 1)
    return first.width == 1 < later.width or (first.width == 2 and len(first.below) < 10 and is_larger)


def _guarded(path: Path, rows: Iterable[Cells]) -> Iterator[Cells]:
    size = 0
    with _parsing(path):
        for row in rows:
            size += sum(len(cell) for cell in row if isinstance(cell, str))
            check_size(path, size)  # a text that repeats is stored only once
            yield row


def _parsing(path: Path) -> AbstractContextManager[None]:
    """Some help desks export a web page that is named .xls. Excel opens it, and a plain save keeps it one."""
    return parsing(path, f"an {format_of(path)} workbook", "use Save As to make it an .xlsx workbook")


def _xlsx_sheets(path: Path) -> Sheets:
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    parts = zipfile.ZipFile(content).infolist()
    check_size(path, sum(part.file_size for part in parts))
    if any(part.file_size > max(MAX_INFLATION * part.compress_size, 5_000_000) for part in parts):
        raise InputError(f"{path}: grows more than {MAX_INFLATION} times when unzipped; save it as CSV")
    with warnings.catch_warnings(action="ignore"):  # about styles, which no cell's value needs
        book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
    return {sheet.title: _xlsx_rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}


def _xlsx_rows(sheet: Any) -> Iterator[Cells]:
    from openpyxl.utils.escape import unescape

    def value_of(cell: Any) -> object:
        if isinstance(value := _as_shown(cell.value), str):  # "e" is an error, such as #N/A
            return Formatted("", value, "General") if cell.data_type == "e" else unescape(value)
        if value is None or isinstance(value, bool) or (form := cell.number_format) == "General":
            return value
        padded = isinstance(value, int) and re.fullmatch("00+", form)  # 7 shown as 007
        return Formatted.of(value, form, str(value).zfill(len(form)) if padded else None)

    sheet.reset_dimensions()  # some programs state too small a size, which would drop rows
    return ([*map(value_of, row)] for row in sheet.rows)


def _other_sheets(path: Path) -> Sheets:
    sheets: dict[str, list[Cells]] = {}
    with closing(decoded_rows(path, "workbook")) as rows:
        for row in rows:
            sheets.setdefault(row["sheet"], []).append([*map(_as_shown, row["cells"])])
    return sheets or {"": []}


def _as_shown(value: object) -> object:
    """A number with the digits that a spreadsheet shows."""
    if not isinstance(value, float):
        return value
    return int(value) if value.is_integer() and abs(value) < 1e15 else float(f"{value:.15g}")
