"""Public benchmarks as their authors publish them. Each is known by its exact columns."""

import csv
import io
import re
import tarfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from handraise.errors import InputError
from handraise.questions.files import read_bytes
from handraise.questions.records import Record
from handraise.questions.types import Columns, digest

Cells = Mapping[str, Any]
_MMLU_FILE = re.compile(r"(\w+)_(dev|val|test)\.csv")
_MMLU_SPLITS = ("dev", "val", "test")
_ARCHIVES = (".tar", ".tar.gz")
_LETTERS = ("A", "B", "C", "D")


def _gsm8k(cells: Cells) -> Cells | None:
    _, marked, gold = str(cells["answer"]).rpartition("\n#### ")
    return {"kind": "number", "gold": gold, "expert": cells["answer"]} if marked else None


def _math(cells: Cells) -> Cells:
    return {
        "id": cells["unique_id"],
        "kind": "math",
        "topic": cells["subject"],
        "gold": cells["answer"],
        "expert": cells["solution"],
    }


def _competition(cells: Cells) -> Cells:
    """AMC and AIME. Their ids repeat, and their solutions are wiki pages that may not end in the answer."""
    return {"id": None, "kind": "math", "gold": cells["answer"]}


def _humaneval(cells: Cells) -> Cells:
    solution = f"{cells['prompt']}{cells['canonical_solution']}"
    return {"id": cells["task_id"], "kind": "code", "gold": cells["test"], "expert": solution}


def _mmlu(cells: Cells) -> Cells | None:
    if cells["answer"] not in range(len(_LETTERS)):
        return None
    return {"kind": "choice", "topic": cells["subject"], "gold": f"({_LETTERS[int(cells['answer'])]})"}


_BY_COLUMNS: dict[frozenset[str], Callable[[Cells], Cells | None]] = {
    frozenset({"question", "answer"}): _gsm8k,
    frozenset({"problem", "solution", "answer", "subject", "level", "unique_id"}): _math,
    frozenset({"id", "question", "answer", "url", "solution"}): _competition,
    frozenset({"task_id", "prompt", "entry_point", "canonical_solution", "test"}): _humaneval,
    frozenset({"question", "subject", "choices", "answer"}): _mmlu,
}


def is_published(record: Record) -> bool:
    return _standard_fields(record.cells) is not None


def with_standard_fields(record: Record, columns: Columns) -> Record:
    """A benchmark's record gains the fields of a row. A user who names an answer column gets no other."""
    named = ("gold", "expert") if columns.gold or columns.expert else ()
    added = {name: cell for name, cell in (_standard_fields(record.cells) or {}).items() if name not in named}
    return replace(record, cells={**record.cells, **added})


def _standard_fields(cells: Cells) -> Cells | None:
    read = _BY_COLUMNS.get(frozenset(cells))
    return read(cells) if read else None


def read_mmlu(path: Path) -> list[Record] | None:
    """MMLU's CSV files, or None if `path` is something else. `mmlu.tar.gz/val` names a split.

    Subjects are mixed in a fixed order, so that the first rows are a fair sample.
    """
    source, split = (path.parent, path.name) if path.name in _MMLU_SPLITS else (path, "test")
    if source.name.lower().endswith(_ARCHIVES):
        files = dict(_archived(source, split))
    elif path.is_dir():
        found = [*path.glob(f"*_{split}.csv"), *path.glob(f"{split}/*_{split}.csv")]
        files = {each.name: read_bytes(each) for each in found if _MMLU_FILE.fullmatch(each.name)}
    elif _MMLU_FILE.fullmatch(path.name) and _is_mmlu(next(_csv_rows(content := read_bytes(path)), [])):
        files = {path.name: content}
    else:
        return None
    if not files:
        raise InputError(f"{path}: a folder or archive must hold MMLU's files, named SUBJECT_{split}.csv")
    records = [record for name, content in files.items() for record in _subject(path, name, content)]
    return sorted(records, key=lambda record: digest(record.place))


def _archived(path: Path, split: str) -> Iterator[tuple[str, bytes]]:
    content = read_bytes(path)  # unzipped within the size limit, so tarfile is given nothing to unzip
    try:
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
            for member in archive:
                named = _MMLU_FILE.fullmatch(PurePosixPath(member.name).name)
                plain = member.isfile() and not member.issparse()
                if named and named[2] == split and plain and (stream := archive.extractfile(member)):
                    yield named[0], stream.read()
    except tarfile.TarError as error:
        raise InputError(f"{path}: cannot be read as a .tar or .tar.gz archive ({error})") from None


def _csv_rows(content: bytes) -> Iterator[list[str]]:
    try:
        yield from filter(None, csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    except (csv.Error, UnicodeDecodeError):
        yield []


def _is_mmlu(cells: Sequence[str]) -> bool:
    return len(cells) == len(_LETTERS) + 2 and cells[-1] in _LETTERS


def _subject(path: Path, name: str, content: bytes) -> Iterator[Record]:
    subject = name.rpartition("_")[0]
    for number, cells in enumerate(_csv_rows(content), 1):
        place = f"{name} row {number}"
        if not _is_mmlu(cells):
            raise InputError(f"{path}, {place}: MMLU has a question, four options and a letter, in UTF-8")
        question, *choices, letter = cells
        known = {"id": f"{subject}-{number}", "kind": "choice", "topic": subject, "gold": f"({letter})"}
        yield Record(place, {"question": question, "choices": choices, **known})
