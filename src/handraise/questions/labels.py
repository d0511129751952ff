"""A file of labels: one a line, all on one line, or a table's column."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from handraise.errors import InputError, log
from handraise.questions.cells import is_blank
from handraise.questions.delimited import DELIMITERS, delimited_grid
from handraise.questions.files import format_of, read_lines
from handraise.questions.header import plain_name
from handraise.questions.notes import FileNotes
from handraise.questions.records import Record
from handraise.questions.rows import MAX_NAME_CHARS, errors_at, name_in
from handraise.questions.tables import FORMATS, MAX_JSON_BYTES, read_table
from handraise.questions.totals import TOTALS, says_total
from handraise.questions.workbooks import WORKBOOKS, workbook_grid

MAX_LABELS = 2_000
"""Beyond this the student's fit, which is cubic in the labels, takes most of a run."""
STANDARD = ("label", "labels")
HEADINGS = (
    *STANDARD,
    *("queue", "queues", "category", "categories", "intent", "intents"),
    *("class", "classes", "tag", "tags", "topic", "topics"),
)
"""What lists of labels are called. Nothing in a file's shape tells a heading from a first label."""

Placed = tuple[str, object]
Line = tuple[str, str]
"""Its place, and its text."""
_LIST = re.compile(r"""\s*\[\s*["']""")
_BULLET = re.compile(r"\s*[-*•]\s+")


def read_labels(path: str | PathLike[str]) -> list[str]:
    """In order, without blanks and repeats."""
    labels, notes = dict[str, str](), FileNotes()
    for place, cell in _cells(Path(path), notes):
        with errors_at(f"{path}, {place}"):
            label = name_in("label", cell)
            if label and (earlier := labels.setdefault(label.casefold(), label)) != label:
                raise InputError(f"the labels {earlier!r} and {label!r} differ only in case")
            if len(labels) > MAX_LABELS:
                raise InputError(f"there are more than {MAX_LABELS:,} labels; route in two steps")
    if not labels:
        raise InputError(f"{path}: holds no labels")
    for note in notes:
        _warn_once(f"{path}: {note}")
    return list(labels.values())


@lru_cache(maxsize=64)
def _warn_once(text: str) -> None:
    """A service reads the file for every question."""
    log.warning("%s", text)


def _cells(path: Path, notes: FileNotes) -> Iterable[Placed]:
    if (format := format_of(path)) in WORKBOOKS:
        grid = workbook_grid(path, HEADINGS, notes)
        return _in_table(path, grid, notes, grid.names)
    if format in (".parquet", ".jsonl", ".ndjson"):
        return _in_table(path, read_table(path, notes=notes), notes)
    most = MAX_JSON_BYTES if format in FORMATS else MAX_LABELS * MAX_NAME_CHARS
    lines = [*read_lines(path, most=most, notes=notes)]
    if _LIST.match(text := "".join(lines)):
        return _in_list(path, text)
    if format == ".json":
        return _in_table(path, read_table(path, notes=FileNotes()), notes)
    filled = [(f"line {number}", line.strip()) for number, line in enumerate(lines, 1) if line.strip()]
    first = _parted(filled[0][1]) if filled else []
    if len(filled) > 1 and (format in FORMATS or (len(first) > 1 and plain_name(first[0]) in HEADINGS)):
        grid = delimited_grid(path, lines, HEADINGS, notes)
        return _in_table(path, grid, notes, grid.names)
    return _in_lines(path, filled, notes)


def _in_list(path: Path, text: str) -> Iterator[Placed]:
    try:
        items = TypeAdapter(list[str | int]).validate_json(text)
    except ValidationError:
        raise InputError(f'{path}: a list of labels must be like ["billing", "returns"]') from None
    return ((f"item {number}", item) for number, item in enumerate(items, 1))


def _in_table(
    path: Path, records: Iterable[Record], notes: FileNotes, names: Sequence[str] = ()
) -> Iterator[Placed]:
    record = None
    for record in records:
        named = [name for name in record.cells if plain_name(name) in STANDARD]
        named = named or [name for name in record.cells if plain_name(name) in HEADINGS]
        if len(named) != 1:
            found = ", ".join(repr(name[:40]) for name in list(record.cells)[:5])
            raise InputError(
                f"{path}: cannot tell which column holds the labels, or whether its first row ({found}) is a "
                "label too; give that column the header 'label'"
            )
        if says_total(record) and not all(map(is_blank, [*record.cells.values()][1:])):
            notes.skip(record.place, TOTALS)
        else:
            yield from ((record.place, cell) for cell in record.all_under(named[0]))
    if record is None and not any(plain_name(name) in HEADINGS for name in names):
        yield from (("its only row", name) for name in names)


def _in_lines(path: Path, lines: Sequence[Line], notes: FileNotes) -> Iterable[Placed]:
    listed, has_heading = _below_heading(lines, notes)
    if len(listed) != 1:
        is_bulleted = all(_BULLET.match(line) for _, line in listed)
        return [(place, _BULLET.sub("", line, 1) if is_bulleted else line) for place, line in listed]
    [(place, line)] = listed
    first, *others = labels = _parted(line)
    if not has_heading and (plain_name(first) in HEADINGS if others else " " in line):
        doubt = "a table's header, or begin with a heading" if others else "one label or several"
        raise InputError(
            f"{path}: {line[:60]!r} may be {doubt}; put each label on a line of its own, "
            "under a first line 'label'"
        )
    return [(place, label) for label in labels]


def _below_heading(lines: Sequence[Line], notes: FileNotes) -> tuple[Sequence[Line], bool]:
    """The lines that hold labels, and whether a heading came first: "Queue", "Teams:" or "Queues: a, b"."""
    if not lines:
        return lines, False
    (place, first), *others = lines
    heading, colon, rest = first.removeprefix("#").partition(":")
    is_known = plain_name(heading) in HEADINGS and not (others and rest)  # "topic:tax" is a label
    if is_known or (colon and not rest):
        if plain_name(heading) not in STANDARD:
            notes.add(f"{heading!r} is taken as a heading. If it is a label, put a line 'label' above it.")
        return [(place, rest.strip())] if rest else others, True
    is_capitalised = first[0].isupper() and first.replace(" ", "").isalpha()
    if is_capitalised and len(others) > 1 and all(line.islower() for _, line in others):
        notes.add(f"{first!r} is taken as a label. If it is a heading, delete it.")
    return lines, False


def _parted(line: str) -> list[str]:
    """A comma is the likeliest of the delimiters to stand within a label, so it is tried last."""
    csv.field_size_limit(max(csv.field_size_limit(), len(line)))
    delimiter = next((each for each in DELIMITERS[::-1] if each in line), ",")
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
