"""Writes results, or any records, to a file, whole or not at all."""

import codecs
import csv
import json
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import IO, Any

from handraise.errors import InputError
from handraise.questions.types import Result

Records = Sequence[Mapping[str, Any]]

_FIELDS = tuple(field.name for field in fields(Result) if field.name != "trace")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_EXACT_IN_XLSX = re.compile(r"(?=.{1,15}\Z)-?(?:0|[1-9]\d*)(\.\d+)?", re.ASCII)
_NEEDS_XLSX_ESCAPE = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_XLSX_CELL_LIMIT = 32_767


def as_record(result: Result) -> dict[str, Any]:
    """A result as files and scripts get it: no trace, and `correct` only where it was graded."""
    record = {name: getattr(result, name) for name in _FIELDS}
    if result.correct is None:
        del record["correct"]
    return record


def check_output(path: str | PathLike[str]) -> None:
    """Raise `InputError` now if `write_records` would be unable to write there."""
    with _scratch_beside(Path(path)):
        pass


def write_results(path: str | PathLike[str], results: Iterable[Result]) -> None:
    records = [as_record(result) for result in results]
    graded = any("correct" in record for record in records)
    write_records(path, records, [name for name in _FIELDS if graded or name != "correct"])


def write_records(path: str | PathLike[str], records: Records, header: Sequence[str] = ()) -> None:
    """In the format that the name ends in. A table has the columns of `header`, or else the records' keys."""
    path, header = Path(path), header or list(dict.fromkeys(name for each in records for name in each))
    with _scratch_beside(path) as scratch:
        with scratch.open("wb") as stream:
            _WRITERS[path.suffix.lower()](stream, records, header)
            stream.flush()
            os.fsync(stream.fileno())
        scratch.replace(path.resolve())


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    """An empty file that can take the place of `path` in one step."""
    if path.suffix.lower() not in _WRITERS:
        raise InputError(f"{path}: the name of the results must end in one of {', '.join(_WRITERS)}")
    try:
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise InputError(f"{path}: cannot be written (it is read-only, or not a plain file)")
        scratch = path.resolve().with_name(f".handraise-{secrets.token_hex(8)}.tmp")
        scratch.touch(exist_ok=False)
        try:
            if path.exists():
                shutil.copymode(path, scratch)
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from error


def _utf8(stream: IO[bytes]) -> codecs.StreamWriter:
    """A model may write half of a character. It is kept as the escape that JSON has for it."""
    return codecs.getwriter("utf-8")(stream, "backslashreplace")


def _write_jsonl(stream: IO[bytes], records: Records, _: Sequence[str]) -> None:
    text = _utf8(stream)
    for record in records:
        line = json.dumps(record, ensure_ascii=False)
        # Some readers end a line at these.
        text.write(re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line) + "\n")


def _write_json(stream: IO[bytes], records: Records, _: Sequence[str]) -> None:
    _utf8(stream).write(json.dumps(records, ensure_ascii=False, indent=2) + "\n")


def _flat(value: object) -> object:
    """A nested field takes one cell, as JSON."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list | tuple) else value


def _write_csv(stream: IO[bytes], records: Records, header: Sequence[str]) -> None:
    stream.write(codecs.BOM_UTF8)  # without it, Excel reads the text in a Windows encoding
    table = csv.DictWriter(_utf8(stream), header)
    table.writeheader()
    table.writerows({name: _never_a_formula(_flat(each.get(name))) for name in header} for each in records)


def _never_a_formula(value: object) -> object:
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def _write_xlsx(stream: IO[bytes], records: Records, header: Sequence[str]) -> None:
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet("results")
    columns: dict[str, list[list[Any]]] = {
        name: [_xlsx_parts(_flat(record.get(name))) for record in records] for name in header
    }
    # Text that is too long for one cell goes on in "solution (2)" and so on.
    slots = [(name, i) for name, column in columns.items() for i in range(max(map(len, column), default=1))]
    sheet.append([f"{name} ({i + 1})" if i else name for name, i in slots])
    for row in range(len(records)):
        parts = ((name, next(iter(columns[name][row][i:]), None)) for name, i in slots)
        sheet.append([_xlsx_cell(sheet, name, part) for name, part in parts])
    book.save(stream)


def _xlsx_parts(value: object) -> list[Any]:
    """A value in as many cells as it needs, with the format's own escapes for control characters."""
    if not isinstance(value, str):
        return [value]
    escaped = _NEEDS_XLSX_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
    if len(escaped.encode("utf-16-le")) // 2 <= _XLSX_CELL_LIMIT:
        return [escaped]
    return _xlsx_parts(value[: len(value) // 2]) + _xlsx_parts(value[len(value) // 2 :])


def _xlsx_cell(sheet: Any, name: str, value: object) -> object:
    from openpyxl.cell import WriteOnlyCell

    if not isinstance(value, str):
        return value
    if name in ("answer", "provisional") and (number := _EXACT_IN_XLSX.fullmatch(value)):
        cell = WriteOnlyCell(sheet, float(value))
        cell.number_format = "0" + re.sub(r"\d", "0", number[1] or "")
    else:
        cell = WriteOnlyCell(sheet, value)
        cell.data_type = "s"  # or "=1+1" would be a formula, and "#N/A" an error
    return cell


_WRITERS: dict[str, Callable[[IO[bytes], Records, Sequence[str]], None]] = {
    ".jsonl": _write_jsonl,
    ".json": _write_json,
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
}
