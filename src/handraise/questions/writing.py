"""Writes results, or any records, to a file, whole or not at all."""

import codecs
import csv
import io
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain, zip_longest
from os import PathLike
from pathlib import Path
from typing import IO, Any

from handraise.errors import InputError
from handraise.questions.cells import Formatted
from handraise.questions.json_values import flatten
from handraise.questions.own import RESULT_FIELDS, OwnRow, field_title
from handraise.questions.types import Result

Records = Iterable[Mapping[str, Any]]

TABLES = (".csv", ".xlsx")
_FORMATS = (".jsonl", ".json", *TABLES)
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-[$€£]?[.,]?\d[\d.,]*([eE][+-]?\d+)?( ?[%€])?", re.ASCII)
_EXACT_IN_XLSX = re.compile(r"(?=.{1,15}\Z)-?(?:0|[1-9]\d*)(\.\d+)?", re.ASCII)
_NEEDS_XLSX_ESCAPE = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_XLSX_CELL_LIMIT = 32_767


def as_record(result: Result) -> dict[str, Any]:
    """A result as files and scripts get it: no trace, and `correct`, `fields` and `sources` only if any."""
    record = {name: getattr(result, name) for name in RESULT_FIELDS}
    if result.correct is None:
        del record["correct"]
    if result.fields:
        record["fields"] = dict(result.fields)
    if result.sources:
        record["sources"] = [asdict(passage) for passage in result.sources]
    return record


def check_output(path: str | PathLike[str]) -> None:
    """Raise `InputError` now if `write_records` would be unable to write there."""
    with _scratch_beside(Path(path)):
        pass


def write_results(
    path: str | PathLike[str],
    results: Iterable[Result],
    own: Iterable[OwnRow] = (),
    graded: bool | None = None,
    cited: bool = False,
    fields: Sequence[str] = (),
) -> None:
    """In a table, each result follows its `own` row. `graded` says whether to make a column for `correct`,
    and `cited` one for `sources`. Each of the `fields` of a `json` answer gets a column too.

    With that known, JSONL and CSV are written a row at a time.
    """
    if Path(path).suffix.lower() not in TABLES:
        return write_records(path, map(as_record, results))
    if graded is None:
        results = list(results)
        graded = any(result.correct is not None for result in results)
        cited = any(result.sources for result in results)
    first = next(own := iter(own), None)
    sources = "sources (cited)" if first and "sources" in first.cells else "sources"
    header = [name for name in RESULT_FIELDS if graded or name != "correct"] + [sources] * cited
    if fields:
        place = header.index("answer")
        header = [*header[:place], *map(field_title, fields), *header[place:], "fields"]
    records = (_as_cells(result, sources) | _field_cells(result, fields) for result in results)
    if first is None:
        return write_records(path, records, header)
    joined = (record | row.cells for record, row in zip(records, chain([first], own), strict=True))
    untyped = list(first.cells) if first.delimiter else []
    header = list(dict.fromkeys([*first.cells, *header]))
    titles = [first.repeats.get(name, name) for name in header]
    return write_records(path, joined, header, first.delimiter == ";", untyped, titles)


def _as_cells(result: Result, sources: str) -> dict[str, Any]:
    cells = {name: getattr(result, name) for name in RESULT_FIELDS} | {
        "confidence": _rounded(result.confidence)
    }
    return cells | ({sources: "; ".join(dict.fromkeys(map(str, result.sources)))} if result.sources else {})


def _field_cells(result: Result, fields: Sequence[str]) -> dict[str, Any]:
    if not (fields and result.fields):
        return {}
    values = {} if result.answer is None else flatten(result.answer)
    confidences = {name: _rounded(confidence) for name, confidence in result.fields.items()}
    return {field_title(name): values.get(name) for name in fields} | {"fields": confidences}


def _rounded(confidence: float | None) -> float | None:
    """To three places, but never up to certainty."""
    return confidence if confidence in (None, 1) else min(round(confidence or 0, 3), 0.999)


def write_records(
    path: str | PathLike[str],
    records: Records,
    header: Sequence[str] = (),
    decimal_commas: bool = False,
    untyped: Sequence[str] = (),
    titles: Sequence[str] = (),
) -> None:
    """In the format that the name ends in. A table has the columns of `header`, or else the records' keys.

    In a workbook, an `untyped` column of texts that are all plain numbers becomes numbers. `titles`, which
    may repeat, are written in place of the header's names.
    """
    path = Path(path)
    if not header and path.suffix.lower() in TABLES:
        records = list(records)
        header = list(dict.fromkeys(name for each in records for name in each))
    columns = dict(zip(header, titles or header, strict=True))
    with _scratch_beside(path) as scratch:
        with scratch.open("wb") as stream:
            match path.suffix.lower():
                case ".jsonl":
                    _write_jsonl(stream, records)
                case ".json":
                    _utf8(stream).write(json.dumps(list(records), ensure_ascii=False, indent=2) + "\n")
                case ".csv":
                    _write_csv(stream, records, columns, decimal_commas)
                case ".xlsx":
                    _write_xlsx(stream, list(records), columns, untyped, decimal_commas)
            stream.flush()
            os.fsync(stream.fileno())
        scratch.replace(path.resolve())


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    """An empty file that can take the place of `path` in one step."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: the name of the results must end in one of {', '.join(_FORMATS)}")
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


def _write_jsonl(stream: IO[bytes], records: Records) -> None:
    text = _utf8(stream)
    for record in records:
        line = json.dumps(record, ensure_ascii=False)
        # Some readers end a line at these.
        text.write(re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line) + "\n")


def _flat(value: object) -> object:
    """A nested field takes one cell, as JSON."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list | tuple) else value


def _write_csv(stream: IO[bytes], records: Records, header: Mapping[str, str], decimal_commas: bool) -> None:
    stream.write(codecs.BOM_UTF8)  # without it, Excel reads the text in a Windows encoding
    table = csv.writer(_utf8(stream), delimiter=";" if decimal_commas else ",")
    rows = ([record.get(name) for name in header] for record in chain([header], records))
    table.writerows([_csv_cell(_flat(value), decimal_commas) for value in row] for row in rows)


def _csv_cell(value: object, decimal_commas: bool) -> object:
    if isinstance(value, Formatted):
        value = value.text or value.value
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value):
        return f"'{value}"
    return str(value).replace(".", ",") if decimal_commas and isinstance(value, float) else value


def _write_xlsx(
    stream: IO[bytes],
    records: Sequence[Mapping[str, Any]],
    header: Mapping[str, str],
    untyped: Sequence[str],
    decimal_commas: bool,
) -> None:
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter

    columns: list[list[Any]] = []
    for name, title in header.items():
        values = [_flat(record.get(name)) for record in records]
        if name in untyped:
            numbers = [_as_number(value, decimal_commas) for value in values]
            values = values if any(isinstance(each, str) and each for each in numbers) else numbers
        elif name in ("answer", "provisional"):
            values = [_as_number(value) for value in values]
        # Text that is too long for one cell goes on in "solution (2)" and so on.
        for i, parts in enumerate(zip_longest(_xlsx_parts(title)[:1], *map(_xlsx_parts, values))):
            columns.append([f"{columns[-i][0]} ({i + 1})" if i else parts[0], *parts[1:]])
    book = Workbook(write_only=True)
    sheet = book.create_sheet("results")
    sheet.freeze_panes = "A2"
    for number, column in enumerate(columns, 1):  # a date in too narrow a column shows as ####
        widest = max(len(str(getattr(value, "text", value))) for value in column[:100])
        sheet.column_dimensions[get_column_letter(number)].width = min(max(widest + 4, 10), 50)
    for row in zip(*columns, strict=True):
        sheet.append([_xlsx_cell(sheet, value) for value in row])
    book.save(whole := io.BytesIO())  # an archive that fails half way complains again as it is freed
    stream.write(whole.getbuffer())


def _as_number(value: object, decimal_commas: bool = False) -> object:
    """A text as a number, if a workbook would show that number with the same digits."""
    if not isinstance(value, str):
        return value
    text = value.translate(str.maketrans(",.", ".,")) if decimal_commas else value
    if number := _EXACT_IN_XLSX.fullmatch(text):
        return Formatted(value, float(text), "0" + re.sub(r"\d", "0", number[1] or ""))
    return value


def _xlsx_parts(value: object) -> list[Any]:
    """A value in as many cells as it needs, with the format's own escapes for control characters."""
    if isinstance(value, int) and abs(value) >= 10**15:  # a workbook would round it
        value = str(value)
    if not isinstance(value, str):
        return [value]
    escaped = _NEEDS_XLSX_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
    if len(escaped.encode("utf-16-le")) // 2 <= _XLSX_CELL_LIMIT:
        return [escaped]
    return _xlsx_parts(value[: len(value) // 2]) + _xlsx_parts(value[len(value) // 2 :])


def _xlsx_cell(sheet: Any, value: object) -> object:
    from openpyxl.cell import WriteOnlyCell

    if isinstance(value, Formatted):
        cell = WriteOnlyCell(sheet, value.value)
        cell.number_format = value.format
        if isinstance(value.value, str):
            cell.data_type = "e"
    elif isinstance(value, str) and value:
        cell = WriteOnlyCell(sheet, value)
        cell.data_type = "s"  # or "=1+1" would be a formula, and "#N/A" an error
    else:
        return None if value == "" else value
    return cell
