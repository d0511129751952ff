"""Reads a table in any supported format into records that know their place in the file."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, islice, tee
from os import PathLike
from pathlib import Path
from typing import Any

from handraise.errors import InputError, log
from handraise.questions.cells import MAX_CELL_CHARS, Formatted, is_blank, text_of
from handraise.questions.files import (
    MAX_ROW_CHARS,
    MAX_STREAMED_BYTES,
    check_size,
    format_of,
    read_bytes,
    read_lines,
)
from handraise.questions.parquet import parquet_batches

MAX_ROWS = 1_000_000
MAX_CELLS = 20_000_000
MAX_COLUMNS = 16_384
MAX_NESTING = 32
MAX_INFLATION = 100
MAX_JSON_BYTES = 50_000_000
STREAMED = (".jsonl", ".ndjson", ".csv", ".tsv")
FORMATS = (*STREAMED, ".json", ".parquet", ".xlsx")
HEADER_ADVICE = "the first row (of the first sheet) must name the columns, with no title above it"


@dataclass(frozen=True, slots=True)
class Record:
    place: str
    """Where a person finds it: "line 3" in JSONL, "item 3" in JSON, else "row 3" as a spreadsheet counts."""
    cells: Mapping[str, Any]
    """By column name. Nothing is converted, so every cell of a CSV or TSV file is a string."""
    delimiter: str = ""
    """Between the cells of a CSV or TSV file."""
    saved: Mapping[str, Any] = field(default_factory=dict)
    """What `cells` leaves out: a workbook's formats and errors, and under "" an unnamed first column."""

    @property
    def decimal_commas(self) -> bool:
        """Cells are separated by semicolons where 3.5 is written 3,5."""
        return self.delimiter == ";"


def read_table(
    path: str | PathLike[str], encoding: str | None = None, *, streamed: bool = False
) -> Iterator[Record]:
    """The rows that are not empty, parsed only as far as they are asked for.

    A file that is `streamed`, by a caller that keeps none of it, may be larger.
    """
    path, most = Path(path), MAX_STREAMED_BYTES if streamed else None
    match format_of(path):
        case ".jsonl" | ".ndjson":
            records = _read_jsonl(path, read_lines(path, encoding, most))
        case ".csv" | ".tsv":
            records = _read_csv(path, read_lines(path, encoding, most))
        case ".json":
            records = _read_json(path, "".join(read_lines(path, encoding, MAX_JSON_BYTES, MAX_JSON_BYTES)))
        case ".parquet":
            records = _read_parquet(path)
        case ".xlsx":
            records = _read_xlsx(path)
        case _:
            raise InputError(f"{path}: the name must end in one of {', '.join(FORMATS)}, with or without .gz")
    cells = 0
    for count, record in enumerate(records, 1):
        if count > MAX_ROWS:
            raise InputError(f"{path}: has more than {MAX_ROWS:,} rows; split it")
        check_width(path, len(record.cells))
        cells += _count_values(path, record)
        _check_cell_count(path, 0 if streamed else cells)
        yield record


def check_width(path: Path, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{path}: has more than {MAX_COLUMNS:,} columns")


def _count_values(path: Path, record: Record) -> int:
    level: list[Any] = [record.cells]
    count = 0
    for _ in range(MAX_NESTING):
        count += sum(map(len, level))
        inner = chain.from_iterable(each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [each for each in inner if isinstance(each, (dict, list))]):
            return count
    raise InputError(f"{path}, {record.place}: nested more than {MAX_NESTING} deep")


def _read_jsonl(path: Path, lines: Iterable[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield _object_record(path, f"line {number}", _parse_json(path, line.rstrip(), number))


def _read_json(path: Path, text: str) -> Iterator[Record]:
    items = _parse_json(path, text, 1)
    if not isinstance(items, list):
        raise InputError(f"{path}: must hold a list of objects, [{{...}}, {{...}}]")
    for number, item in enumerate(items, 1):
        yield _object_record(path, f"item {number}", item)


def _parse_json(path: Path, text: str, first_line: int) -> object:
    try:
        return _JSON.decode(text)
    except json.JSONDecodeError as error:
        advice = "a .json file is one list, and a .jsonl file has one object a line"
        place = f"line {first_line + error.lineno - 1}"
        raise InputError(f"{path}, {place}: bad JSON ({error.msg}, column {error.colno}); {advice}") from None
    except RecursionError:
        raise InputError(f"{path}, from line {first_line}: nested more than {MAX_NESTING} deep") from None
    except ValueError as error:
        raise InputError(f"{path}, from line {first_line}: bad JSON ({error})") from None


def _unique(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    cells = dict(pairs)
    if len(cells) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"the name {name[:60]!r} is used twice")
    return cells


_JSON = json.JSONDecoder(object_pairs_hook=_unique)


def _object_record(path: Path, place: str, item: object) -> Record:
    if not isinstance(item, dict):
        raise InputError(f'{path}, {place}: must be an object, {{"name": "value"}}')
    return Record(place, item)


def _read_csv(path: Path, lines: Iterable[str]) -> Iterator[Record]:
    lines, ahead = tee(lines)
    header = next((line for line in ahead if line.strip()), "")
    del ahead  # or it would keep every line
    try:
        found = csv.Sniffer().sniff(header[:1000], ",;\t|")
        delimiter, spaced = found.delimiter, found.skipinitialspace
    except csv.Error:  # there is one column
        delimiter, spaced = "\t" if format_of(path) == ".tsv" else ",", False
    yield from _under_header(path, _split(path, lines, delimiter, spaced), delimiter)


def _split(path: Path, lines: Iterable[str], delimiter: str, spaced: bool) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARS))
    number = width = length = 0

    def measured(line: str) -> str:
        nonlocal length
        if (length := length + len(line)) > MAX_ROW_CHARS:
            raise InputError(f"{path}, row {number + 1}: has more than {MAX_ROW_CHARS:,} characters")
        return line

    rows = csv.reader(map(measured, lines), delimiter=delimiter, skipinitialspace=spaced, strict=True)
    try:
        for number, cells in enumerate(rows, 1):
            length = 0
            if "".join(cells).strip():
                width = width or len(cells)
                if len(cells) != width:
                    raise InputError(
                        f"{path}, row {number}: has {len(cells)} cells but the header has {width}; "
                        f"put quotes around text that holds {delimiter!r} or a line break; {HEADER_ADVICE}"
                    )
            yield cells
    except csv.Error as error:
        cause = "a quote is unclosed or out of place"
        if "field limit" in str(error):
            cause += f", or a cell has more than {MAX_CELL_CHARS:,} characters"
        raise InputError(f"{path}, row {number + 1}: {cause} ({error})") from None


def _read_xlsx(path: Path) -> Iterator[Record]:
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    with _parsing(path, "an .xlsx workbook"):
        parts = zipfile.ZipFile(content).infolist()
        check_size(path, sum(part.file_size for part in parts))
        if any(part.file_size > max(MAX_INFLATION * part.compress_size, 5_000_000) for part in parts):
            raise InputError(f"{path}: grows more than {MAX_INFLATION} times when unzipped; save it as CSV")
        with warnings.catch_warnings(action="ignore"):  # about styles, which no cell's value needs
            book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            sheets: list[Any] = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheet = next(iter(sheets))
            if unread := [other.title for other in sheets[1:] if any(map(any, islice(other.values, 100)))]:
                log.warning(
                    "%s: only the sheet %r is read, and not %s", path, sheet.title, repr(unread)[1:-1]
                )
            sheet.reset_dimensions()  # some programs state too small a size, which would drop rows
            size = 0
            for record in _under_header(path, ([_xlsx_value(cell) for cell in row] for row in sheet.rows)):
                size += sum(len(cell) for cell in record.cells.values() if isinstance(cell, str))
                check_size(path, size)  # a text that repeats is stored only once
                saved = {name: cell for name, cell in record.cells.items() if isinstance(cell, Formatted)}
                cells = {**record.cells, **{name: cell.text for name, cell in saved.items()}}
                yield replace(record, cells=cells, saved={**record.saved, **saved})


def _xlsx_value(cell: Any) -> object:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if isinstance(value, str):
        return Formatted("", value, "General") if cell.data_type == "e" else unescape(value)  # "e" is #N/A
    if isinstance(value, float):
        value = float(f"{value:.15g}")  # the digits that a spreadsheet shows
    if value is None or isinstance(value, bool) or (form := cell.number_format) == "General":
        return value
    padded = isinstance(value, int) and re.fullmatch("00+", form)  # 7 shown as 007
    return Formatted.of(value, form, str(value).zfill(len(form)) if padded else None)


def _under_header(path: Path, rows: Iterable[Sequence[object]], delimiter: str = "") -> Iterator[Record]:
    columns: dict[str, int] = {}
    cell_count = 0
    for number, row in enumerate(rows, 1):
        check_width(path, len(row))
        cell_count += max(len(row), 1)
        _check_cell_count(path, cell_count)
        filled = [index for index, cell in enumerate(row) if not is_blank(cell)]
        if not filled:
            continue
        if not columns:
            try:
                columns = _unique([((text_of(row[index]) or "").strip(), index) for index in filled])
            except ValueError as error:
                raise InputError(f"{path}, row {number}: {error}; {HEADER_ADVICE}") from None
            first_is_named, known = filled[0] == 0, {0, *filled}  # a data frame's index has no name
        elif unnamed := [index + 1 for index in filled if index not in known]:
            raise InputError(f"{path}, row {number}: column {unnamed[0]} has no name; {HEADER_ADVICE}")
        else:
            cells = {name: row[index] if index < len(row) else None for name, index in columns.items()}
            yield Record(f"row {number}", cells, delimiter, {} if first_is_named else {"": row[0]})


def _read_parquet(path: Path) -> Iterator[Record]:
    number = values = 0
    with _parsing(path, "a Parquet file"), closing(parquet_batches(path)) as batches:
        for rows, count in batches:
            _check_cell_count(path, values := values + count)
            for cells in rows:
                number += 1
                if not all(map(is_blank, cells.values())):
                    yield _object_record(path, f"row {number}", cells)


def _check_cell_count(path: Path, count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(f"{path}: has more than {MAX_CELLS:,} cells; split it")


@contextmanager
def _parsing(path: Path, what: str) -> Iterator[None]:
    """A damaged binary file can make its library raise nearly anything."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{path}: cannot be read as {what} ({cause})") from error
