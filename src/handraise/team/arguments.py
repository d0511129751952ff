"""Reads the loose forms that `Team`'s methods take."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any

from handraise.errors import InputError
from handraise.questions.reading import rows_from, rows_of
from handraise.questions.types import Columns, Question, Row

File = str | PathLike[str]
Questions = File | Iterable[str | Mapping[str, Any] | Question | Row]
STANDARD_COLUMNS = Columns()
ROW_FIELDS = {"id", "kind", "choices", "context", "topic", "hint", "gold", "expert", "drafts"}


def one_row(question: str | Question, fields: Mapping[str, Any]) -> Row:
    if fields and not isinstance(question, str):
        raise InputError("give fields with a question's text, not with a Question")
    if unknown := fields.keys() - ROW_FIELDS:
        raise InputError(f"a question has no field {min(unknown)!r}; it has {', '.join(sorted(ROW_FIELDS))}")
    [row] = rows_from([{"question": question, **fields} if isinstance(question, str) else question])
    return row if "id" in fields else replace(row, id=row.question.key[-12:])


def named_rows(questions: Questions, columns: Columns, limit: int | None) -> tuple[str, list[Row]]:
    name = str(Path(questions).resolve()) if isinstance(questions, str | PathLike) else ""
    return name, rows_of(questions, columns, limit)


def age_of(age: timedelta | str | None) -> timedelta | None:
    if not isinstance(age, str):
        return age
    if not (parts := re.fullmatch(r"(\d{1,7})([smhdw])", age.strip())):
        raise InputError(f"--older-than {age!r}: write a number and a unit, such as 90d, 12h or 2w")
    units = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
    return timedelta(**{units[parts[2]]: int(parts[1])})
