"""Reads a table in any supported format into records that know their place in the file."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

from handraise.errors import InputError
from handraise.questions.cells import Formatted, is_blank
from handraise.questions.decoding import decoded_rows
from handraise.questions.delimited import delimited_grid
from handraise.questions.files import MAX_STREAMED_BYTES, format_of, parsing, read_lines
from handraise.questions.notes import FileNotes
from handraise.questions.records import Record, check_cell_count, check_width
from handraise.questions.workbooks import WORKBOOKS, workbook_grid

MAX_ROWS = 1_000_000
MAX_NESTING = 32
MAX_JSON_BYTES = 50_000_000
STREAMED = (".jsonl", ".ndjson", ".csv", ".tsv")
SPREADSHEETS = (".csv", ".tsv", *WORKBOOKS)
FORMATS = (*STREAMED, ".json", ".parquet", *WORKBOOKS)


def read_table(
    path: str | PathLike[str],
    encoding: str | None = None,
    *,
    streamed: bool = False,
    expected: Collection[str] = (),
    notes: FileNotes | None = None,
) -> Iterator[Record]:
    """The rows that are not empty, parsed little further than they are asked for.

    A file that is `streamed`, by a caller that keeps none of it, may be larger. The `expected` names of
    columns help to find the sheet and the header. Without `notes` to add to, it logs its own.
    """
    path, own_notes, cells = Path(path), FileNotes(), 0
    most = MAX_STREAMED_BYTES if streamed else None
    try:
        for count, record in enumerate(_records(path, encoding, most, expected, notes or own_notes), 1):
            if count > MAX_ROWS:
                raise InputError(f"{path}: has more than {MAX_ROWS:,} rows; split it")
            check_width(path, len(record.cells))
            cells += len(record.cells) if record.delimiter else _count_values(path, record)
            check_cell_count(path, 0 if streamed else cells)
            yield record
    finally:
        own_notes.log(path)


def _records(
    path: Path, encoding: str | None, most: int | None, expected: Collection[str], notes: FileNotes
) -> Iterable[Record]:
    match format_of(path):
        case ".jsonl" | ".ndjson":
            return _read_jsonl(path, read_lines(path, encoding, most, notes=notes))
        case ".csv" | ".tsv":
            return delimited_grid(path, read_lines(path, encoding, most, notes=notes), expected, notes)
        case ".json":
            return _read_json(
                path, "".join(read_lines(path, encoding, MAX_JSON_BYTES, MAX_JSON_BYTES, notes))
            )
        case ".parquet":
            return _read_parquet(path)
        case format if format in WORKBOOKS:
            return map(_with_formats_aside, workbook_grid(path, expected, notes))
    raise InputError(f"{path}: the name must end in one of {', '.join(FORMATS)}, with or without .gz")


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


def _with_formats_aside(record: Record) -> Record:
    if not (saved := {name: cell for name, cell in record.cells.items() if isinstance(cell, Formatted)}):
        return record
    cells = {**record.cells, **{name: cell.text for name, cell in saved.items()}}
    return replace(record, cells=cells, saved={**record.saved, **saved})


def _read_parquet(path: Path) -> Iterator[Record]:
    with parsing(path, "a Parquet file"), closing(decoded_rows(path, "parquet")) as rows:
        for number, cells in enumerate(rows, 1):
            if not all(map(is_blank, cells.values())):
                yield _object_record(path, f"row {number}", cells)
