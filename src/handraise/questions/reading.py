"""Turns a file, or a caller's own objects, into rows. Anything malformed is refused whole."""

import re
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from handraise.errors import InputError
from handraise.questions.cells import Formatted, is_blank, is_spreadsheet_error, text_of
from handraise.questions.columns import ColumnMapping, RepeatedCells, question_names
from handraise.questions.files import format_of
from handraise.questions.notes import FileNotes
from handraise.questions.own import OwnRow, own_row, own_titles
from handraise.questions.published import is_published, read_mmlu, with_standard_fields
from handraise.questions.records import Record, check_width
from handraise.questions.rows import MISSING, errors_at, row_from, text_in_cell
from handraise.questions.tables import SPREADSHEETS, STREAMED, read_table
from handraise.questions.totals import TOTALS, says_total, sums_up
from handraise.questions.types import Columns, Question, Row

File = str | PathLike[str]

_STANDARD_NAMES = Columns()
_DECIMAL_COMMA = re.compile(r"[-−€$£\s]*\d[\d.\s]*,\d+[%€$£\s]*")
_GROUPING_POINT = re.compile(r"[-−€$£\s]*[1-9]\d{0,2}\.\d{3}[%€$£\s]*")


class QuestionFile:
    """The questions of a file, or its first `limit`, to go through any number of times.

    JSONL, CSV and TSV are read anew each time, unless `held`, so memory does not grow with the file.
    Going through it checks it: a bad row raises when it is reached, and a repeated id after the last row.
    A row whose question is blank is kept, so that it fails alone and has its place in the results.
    """

    def __init__(
        self,
        path: File,
        columns: Columns = _STANDARD_NAMES,
        limit: int | None = None,
        *,
        usual: Columns | None = None,
        held: bool = False,
    ) -> None:
        if limit is not None and limit < 1:
            raise InputError(f"--limit must be at least 1, not {limit}")
        self.path, self._columns, self._limit = Path(path), columns, limit
        self.notes, self._expected = FileNotes(), question_names(columns, usual)
        self._held = read_mmlu(self.path)
        if self._held is None and (held or format_of(self.path) not in STREAMED):
            table = read_table(path, columns.encoding, expected=self._expected, notes=self.notes)
            self._held = list(islice(table, limit))
        self._stamp, self._count, self._published = _stamp(self.path), 0, True
        self._names: dict[str, None] = {}
        self._totals: set[str] = set()
        last = self._survey()
        self.notes.log(self.path)
        with errors_at(str(path)):
            self._layout = ColumnMapping([*self._names, *self._completed(last).cells], columns, usual)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Row]:
        hashes, has_question = array("q"), False
        for _, row in self._placed():
            hashes.append(hash(row.id))
            has_question = has_question or not row.question.is_blank
            yield row
        if not has_question:
            raise InputError(f"{self.path}: {MISSING} in every row; choose another --question-column")
        ordered = np.sort(hashes)
        if repeated := set(ordered[1:][ordered[1:] == ordered[:-1]].tolist()):
            _check_ids(((place, row) for place, row in self._placed() if hash(row.id) in repeated), self.path)

    @property
    def has_gold(self) -> bool:
        return bool("gold" in self._layout.fields or self._layout.records["gold"])

    def without_blanks(self) -> list[Row]:
        """For learning and measuring, which give no result to each row."""
        rows, notes = list(self), FileNotes()
        for row in rows:
            if row.question.is_blank:
                notes.skip(f"id {row.id}", "a row with no question")
        notes.log(self.path)
        return [row for row in rows if not row.question.is_blank]

    def own_rows(self) -> Iterator[OwnRow]:
        """Each question's own cells, to be written beside its result."""
        id_is_shared = self._layout.fields.get("id") == "id" and not self._published
        titles = own_titles(self._names, id_is_shared, self._columns.fields)
        return (own_row(record, titles) for record in self._records())

    def _survey(self) -> Record:
        """Counts the rows, and finds their columns and the rows of totals. Returns the last row."""
        last, may_sum = None, format_of(self.path) in SPREADSHEETS
        for record in self._records(self.notes):
            if may_sum and says_total(record):
                self._skip_totals(record)
                continue
            last, self._count = record, self._count + 1
            self._published = self._published and is_published(record)
            if not record.cells.keys() <= self._names.keys():
                self._names |= dict.fromkeys(record.cells)
                check_width(self.path, len(self._names))
        if last is None:
            raise InputError(f"{self.path}: holds no questions")
        if may_sum and self._count != self._limit and sums_up(last, islice(self._records(), self._count - 1)):
            self._skip_totals(last)
            self._count -= 1
        return last

    def _skip_totals(self, record: Record) -> None:
        self._totals.add(record.place)
        self.notes.skip(record.place, TOTALS)

    def _records(self, notes: FileNotes | None = None) -> Iterator[Record]:
        records = self._stream(notes or FileNotes()) if self._held is None else self._held[: self._limit]
        return (record for record in records if record.place not in self._totals)

    def _stream(self, notes: FileNotes) -> Iterator[Record]:
        self._check_unchanged()
        table = read_table(
            self.path, self._columns.encoding, streamed=True, expected=self._expected, notes=notes
        )
        yield from islice(table, self._limit)
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        if _stamp(self.path) != self._stamp:
            raise InputError(f"{self.path}: was changed while in use; run again, which redoes nothing")

    def _completed(self, record: Record) -> Record:
        return with_standard_fields(record, self._columns) if self._published else record

    def _placed(self) -> Iterator[tuple[str, Row]]:
        for position, record in enumerate(self._records(), 1):
            with errors_at(f"{self.path}, {record.place}"):
                fields = _fields(self._completed(record), self._layout)
                row = row_from(fields, position, may_be_blank=True)
            if row.question.is_blank and "id" in self._layout.fields and is_blank(fields["id"]):
                row = replace(row, id=record.place)  # its number may be another row's id
            yield record.place, row


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


def read_rows(path: File, columns: Columns = _STANDARD_NAMES, limit: int | None = None) -> list[Row]:
    return QuestionFile(path, columns, limit, held=True).without_blanks()


def rows_from(
    items: Iterable[str | Mapping[str, Any] | Question | Row],
    columns: Columns = _STANDARD_NAMES,
    usual: Columns | None = None,
) -> list[Row]:
    """The same for a caller's own objects. `columns` applies to the mappings among them."""
    if isinstance(items, str | Mapping):
        raise InputError("expected a list of questions, not a single one")
    placed = {f"item {position}": item for position, item in enumerate(items, 1)}
    records = {place: Record(place, item) for place, item in placed.items() if isinstance(item, Mapping)}
    layout = (
        ColumnMapping((name for each in records.values() for name in each.cells), columns, usual)
        if records
        else None
    )
    rows = []
    for position, (place, item) in enumerate(placed.items(), 1):
        with errors_at(place):
            if layout and place in records:
                rows.append(row_from(_fields(records[place], layout), position))
            else:
                rows.append(_checked(item, position))
    _check_ids(zip(placed, rows, strict=True))
    return rows


def rows_of(
    source: File | Iterable[str | Mapping[str, Any] | Question | Row],
    columns: Columns = _STANDARD_NAMES,
    limit: int | None = None,
    usual: Columns | None = None,
) -> list[Row]:
    """From a file or from a caller's objects, whichever this is."""
    if isinstance(source, str | PathLike):
        return read_rows(source, columns, limit)
    if not (rows := rows_from(source, columns, usual)[:limit]):
        raise InputError("there are no questions")
    return rows


def _fields(record: Record, layout: ColumnMapping) -> dict[str, object]:
    """A record's cells under their standard names."""
    fields = {field: layout.cell(record, column) for field, column in layout.fields.items()}
    for field in ("gold", "expert"):
        answer = str(fields.get(field))[:60]
        if record.delimiter and is_spreadsheet_error(answer):  # or #DIV/0! would be the number 0
            fields[field] = None
        _check_point(record, f"{field} answer", answer)
        if record.decimal_commas and _DECIMAL_COMMA.fullmatch(answer):
            raise InputError(
                f"the {field} answer {answer!r} may have a decimal comma; "
                "write it with a point, or save the file as .xlsx"
            )
    for role, columns in layout.records.items():
        if role == "expert" and columns and layout.is_teams_own(record):
            continue
        cells = {name: _value(name, layout.cell(record, column)) for name, column in columns.items()}
        for name, cell in cells.items():
            _check_point(record, f"field {name}", str(cell)[:60])
        if any(cell is not None for cell in cells.values()):
            fields[role] = cells
    for field, cell in fields.items() if record.repeats else ():
        if field in ("context", "hint"):
            fields[field] = _joined(cell)
        elif isinstance(cell, RepeatedCells) and field not in ("gold", "expert", "draft", "choices"):
            raise InputError(f"the columns called {layout.title(layout.fields[field])!r} differ; rename one")
    parts = {layout.title(column): _joined(layout.cell(record, column)) for column in layout.question}
    if len(parts) == 1:
        [fields["question"]] = parts.values()
    else:
        texts = ((title, text_in_cell(repr(title), cell)) for title, cell in parts.items())
        fields["question"] = "\n\n".join(f"{title}: {text}" for title, text in texts if text)
    return fields


def _joined(cell: object) -> object:
    if isinstance(cell, RepeatedCells):
        return "\n\n".join(str(text_in_cell("text", each)) for each in cell)
    return cell


def _check_point(record: Record, what: str, text: str) -> None:
    if record.decimal_commas and _GROUPING_POINT.fullmatch(text):
        raise InputError(
            f"the point in the {what} {text!r} may mark thousands; "
            "leave it out, add a 0 to a decimal, or save the file as .xlsx"
        )


def _value(field: str, cell: object) -> object:
    if isinstance(cell, Formatted) and not re.search("[dmyhs]", cell.format, re.I) and cell.text:
        return cell.text if isinstance(cell.value, str) else text_of(cell.value)
    return cell if isinstance(cell, list | dict) else text_in_cell(f"field {field!r}", cell)


def _checked(item: object, position: int) -> Row:
    if isinstance(item, str):
        return row_from({"question": item}, position)
    if isinstance(item, Question):
        item = Row(str(position), item)
    if not isinstance(item, Row) or not isinstance(item.question, Question):
        raise InputError(f"must be a string, a mapping, a Question or a Row, not {type(item).__name__}")
    asked, own = item.question, {"gold": item.gold, "expert": item.expert, "draft": item.draft}
    row = row_from({**asdict(item), **asdict(asked), "question": asked.text, **own}, position)
    return replace(
        row,
        question=replace(
            row.question,
            scope=asked.scope,
            task=asked.task,
            chat=asked.chat,
            proposal=asked.proposal * bool(asked.chat),
        ),
    )


def _check_ids(placed: Iterable[tuple[str, Row]], path: Path | None = None) -> None:
    first_use: dict[str, str] = {}
    source = f"{path}, " if path else ""
    for place, row in placed:
        if (earlier := first_use.setdefault(row.id, place)) != place:
            raise InputError(
                f"{source}{place}: duplicate id {row.id!r}, also that of {earlier}; "
                "choose another --id-column, or `--id-column none` to number the rows"
            )
