"""Reads a table in any supported format into records that know their place in the file."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, tee
from os import PathLike
from pathlib import Path
from typing import Any

from handraise.errors import InputError
from handraise.questions.cells import MAX_CELL_CHARS, is_blank, text_of
from handraise.questions.files import check_size, format_of, read_bytes, read_lines

MAX_ROWS = 1_000_000
MAX_CELLS = 20_000_000
MAX_NESTING = 32
HEADER_ADVICE = "the first row (of the first sheet) must name the columns, with no title above it"


@dataclass(frozen=True, slots=True)
class Record:
    place: str
    """Where a person finds it: "line 3" in JSONL, "item 3" in JSON, else "row 3" as a spreadsheet counts."""
    cells: Mapping[str, Any]
    """By column name. Nothing is converted, so every cell of a CSV or TSV file is a string."""
    decimal_commas: bool = False
    """The file is separated by semicolons, as it is where 3.5 is written 3,5."""


def read_table(path: str | PathLike[str]) -> Iterator[Record]:
    """The rows that are not empty, parsed only as far as they are asked for."""
    path = Path(path)
    reader = _READERS.get(format_of(path))
    if reader is None:
        raise InputError(f"{path}: the name must end in one of {', '.join(_READERS)}, with or without .gz")
    for count, record in enumerate(reader(path), 1):
        if count > MAX_ROWS:
            raise InputError(f"{path}: has more than {MAX_ROWS:,} rows; split it")
        yield record


def _read_jsonl(path: Path) -> Iterator[Record]:
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            yield _object_record(path, f"line {number}", _parse_json(path, line.rstrip(), number))


def _read_json(path: Path) -> Iterator[Record]:
    items = _parse_json(path, "".join(read_lines(path)), 1)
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
    level: list[Any] = [item]
    for _ in range(MAX_NESTING):
        inner = chain.from_iterable(each.values() if isinstance(each, dict) else each for each in level)
        level = [each for each in inner if isinstance(each, dict | list)]
        if not level:
            return Record(place, item)
    raise InputError(f"{path}, {place}: nested more than {MAX_NESTING} deep")


def _read_csv(path: Path) -> Iterator[Record]:
    lines, ahead = tee(read_lines(path))
    header = next((line for line in ahead if line.strip()), "")
    del ahead  # or it would keep every line
    try:
        delimiter = csv.Sniffer().sniff(header[:1000], ",;\t|").delimiter
    except csv.Error:  # there is one column
        delimiter = "\t" if format_of(path) == ".tsv" else ","
    yield from _under_header(path, _split(path, lines, delimiter), decimal_commas=delimiter == ";")


def _split(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARS))
    number = width = 0
    try:
        for number, cells in enumerate(csv.reader(lines, delimiter=delimiter, strict=True), 1):
            if not all(map(is_blank, cells)):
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
        check_size(path, sum(part.file_size for part in zipfile.ZipFile(content).infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles, which no cell's value needs
            book = openpyxl.load_workbook(content, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            sheet: Any = next(sheet for sheet in book.worksheets if sheet.sheet_state == "visible")
            sheet.reset_dimensions()  # some programs state too small a size, which would drop rows
            yield from _under_header(path, ([_xlsx_value(cell) for cell in row] for row in sheet.rows))


def _xlsx_value(cell: Any) -> object:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if cell.data_type == "e":  # #N/A and its kin
        return None
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, float):
        return float(f"{value:.15g}")  # the digits that a spreadsheet shows
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # 7 shown as 007
    return value


def _under_header(
    path: Path, rows: Iterable[Sequence[object]], *, decimal_commas: bool = False
) -> Iterator[Record]:
    columns: dict[str, int] = {}
    cell_count = 0
    for number, row in enumerate(rows, 1):
        cell_count += max(len(row), len(columns), 1)
        _check_cell_count(path, cell_count)
        filled = [index for index, cell in enumerate(row) if not is_blank(cell)]
        if not filled:
            continue
        if not columns:
            try:
                columns = _unique([((text_of(row[index]) or "").strip(), index) for index in filled])
            except ValueError as error:
                raise InputError(f"{path}, row {number}: {error}; {HEADER_ADVICE}") from None
            known = {0, *filled}  # data frames leave their first column, the index, unnamed
        elif unnamed := [index + 1 for index in filled if index not in known]:
            raise InputError(f"{path}, row {number}: column {unnamed[0]} has no name; {HEADER_ADVICE}")
        else:
            cells = {name: row[index] if index < len(row) else None for name, index in columns.items()}
            yield Record(f"row {number}", cells, decimal_commas)


def _read_parquet(path: Path) -> Iterator[Record]:
    import pyarrow.parquet

    with _parsing(path, "a Parquet file"):
        table = pyarrow.parquet.ParquetFile(io.BytesIO(read_bytes(path)))
        about = table.metadata
        _check_cell_count(path, about.num_rows * about.num_columns)
        check_size(path, sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)))
        number = size = 0
        for batch in table.iter_batches(batch_size=64):
            size += batch.nbytes  # a value that repeats is stored only once
            check_size(path, size)
            for cells in batch.to_pylist():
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


_READERS: dict[str, Callable[[Path], Iterator[Record]]] = {
    ".jsonl": _read_jsonl,
    ".ndjson": _read_jsonl,
    ".json": _read_json,
    ".csv": _read_csv,
    ".tsv": _read_csv,
    ".parquet": _read_parquet,
    ".xlsx": _read_xlsx,
}
