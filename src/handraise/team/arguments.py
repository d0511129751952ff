"""Reads the loose forms that `Team`'s methods take."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from handraise.errors import InputError
from handraise.questions.notes import FileNotes
from handraise.questions.reading import QuestionFile, rows_from, rows_of
from handraise.questions.rows import QUESTION_FIELDS, own_draft, single_row
from handraise.questions.tables import MAX_ROWS, read_table
from handraise.questions.types import Columns, Question, Result, Row
from handraise.questions.writing import TABLES, check_output, write_results

File = str | PathLike[str]
Questions = File | Iterable[str | Mapping[str, Any] | Question | Row]
STANDARD_COLUMNS = Columns()
ROW_FIELDS = {"id", "gold", "expert", *QUESTION_FIELDS}


def one_row(question: str | Question | None, fields: Mapping[str, Any]) -> Row:
    if isinstance(question, Question) and fields.keys() - {"draft", "confidence"}:
        raise InputError("give fields with a question's text, not with a Question")
    if unknown := fields.keys() - ROW_FIELDS:
        raise InputError(f"a question has no field {min(unknown)!r}; it has {', '.join(sorted(ROW_FIELDS))}")
    if isinstance(question, Question):
        row = replace(rows_from([question])[0], draft=own_draft(fields, bool(question.chat)))
    else:
        row = single_row({"question": question, **fields})
    return row if "id" in fields else replace(row, id=row.question.key[-12:])


class Source:
    """The questions of a run, from a file or a list, and the way back for their results."""

    def __init__(
        self, questions: Questions, columns: Columns, limit: int | None, usual: Columns | None = None
    ) -> None:
        self._fields = columns.fields
        self.rows: QuestionFile | list[Row]
        """Has a length, and can be gone through again and again."""
        if isinstance(questions, str | PathLike):
            self.name = str(Path(questions).resolve())
            self.rows = QuestionFile(questions, columns, limit, usual=usual)
        else:
            usual = usual and Columns(expert=usual.expert)  # the home's columns are those of its files
            self.name, self.rows = "", rows_of(_bounded(questions, limit), columns, limit, usual)

    def check_output(self, out: File) -> None:
        """Results replace earlier results, and no other table."""
        check_output(out)
        if self.name and Path(out).exists() and Path(self.name).exists() and Path(out).samefile(self.name):
            raise InputError(f"{out} is the file of questions; write the results elsewhere")
        if _holds_other_rows(Path(out)):
            raise InputError(f"{out} exists and does not hold results; choose another --out, or delete it")

    def write(self, out: File, results: Iterable[Result], cited: bool = False) -> None:
        if isinstance(self.rows, QuestionFile):
            write_results(out, results, self.rows.own_rows(), self.rows.has_gold, cited, self._fields)
        else:
            write_results(out, results, fields=self._fields)


def _bounded(items: Iterable[Any], limit: int | None) -> Iterable[Any]:
    """A generator may be endless."""
    if isinstance(items, Mapping):  # which the reader refuses by name
        return items
    first = list(islice(items, limit if limit and 0 < limit <= MAX_ROWS else MAX_ROWS + 1))
    if len(first) > MAX_ROWS:
        raise InputError(f"there are more than {MAX_ROWS:,} questions; split them")
    return first


def _holds_other_rows(path: Path) -> bool:
    if not path.exists() or not path.stat().st_size:
        return False
    with suppress(InputError):
        first = next(read_table(path, notes=FileNotes()), None)
        return first is None or not {"id", "status", "provisional"} <= first.cells.keys()
    return path.suffix.lower() in TABLES


def named_rows(
    questions: Questions | None, columns: Columns, limit: int | None, usual: Columns | None = None
) -> tuple[str, list[Row]]:
    if questions is None:
        return "", []
    source = Source(questions, columns, limit, usual)
    return source.name, source.rows.without_blanks() if isinstance(source.rows, QuestionFile) else source.rows


def age_of(age: timedelta | str | None) -> timedelta | None:
    if not isinstance(age, str):
        return age
    if not (parts := re.fullmatch(r"(\d{1,7})([smhdw])", age.strip())):
        raise InputError(f"--older-than {age!r}: write a number and a unit, such as 90d, 12h or 2w")
    units = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
    return timedelta(**{units[parts[2]]: int(parts[1])})
