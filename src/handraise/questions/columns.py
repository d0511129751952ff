"""Matches a table's own column names to the fields of a row."""

import difflib
from collections.abc import Iterable
from dataclasses import replace

from handraise.errors import InputError
from handraise.questions.tables import HEADER_ADVICE, Record
from handraise.questions.types import Columns

_SHOWN_TO_TEAM = ("kind", "choices", "context", "topic", "hint", "drafts")
_STANDARD = ("id", "gold", "expert", *_SHOWN_TO_TEAM)
_QUESTION_SYNONYMS = ("text", "problem", "prompt", "message")


class ColumnMapping:
    """Which column holds each field, settled once for all the records of a table."""

    def __init__(self, names: Iterable[str], columns: Columns, usual: Columns | None = None) -> None:
        """The `usual` id, question and expert columns serve where none is named, if the table has them."""
        self._spellings: dict[str, list[str]] = {}
        for name in dict.fromkeys(names):
            self._spellings.setdefault(_plain(name), []).append(name)
        if usual and not columns.id and usual.id and _plain(usual.id) in self._spellings:
            columns = replace(columns, id=usual.id)
        if usual and not columns.question and all(_plain(name) in self._spellings for name in usual.question):
            columns = replace(columns, question=usual.question)
        if usual and usual.expert in self._spellings and not (columns.expert or "expert" in self._spellings):
            columns = (
                columns if _plain(columns.gold) == usual.expert else replace(columns, expert=usual.expert)
            )
        named = {"id": columns.id, "gold": columns.gold, "expert": columns.expert}
        self.fields = {field: field for field in _STANDARD if field in self._spellings}
        if columns.id == "none" and "none" not in self._spellings:  # number the rows instead
            del named["id"]
            self.fields.pop("id", None)
        self.fields |= {field: self._find(name, field) for field, name in named.items() if name is not None}
        answers = {self.fields[field] for field in ("gold", "expert") if field in self.fields}
        self.question = [self._find(name, "question") for name in columns.question]
        self.question = self.question or [self._obvious_question(answers)]
        if leaked := answers.intersection(self.question):
            raise InputError(f"the column {self._list(leaked)} cannot be both the question and its answer")
        for field in _SHOWN_TO_TEAM:  # gold that is kept under "topic" must not reach the team
            if field in answers or field in self.question:
                self.fields.pop(field, None)

    def title(self, column: str) -> str:
        return self._spellings[column][0]

    def cell(self, record: Record, column: str) -> object:
        names = [name for name in self._spellings[column] if name in record.cells]
        if len(names) > 1:
            raise InputError(f"the columns {names[0]!r} and {names[1]!r} have the same name; rename one")
        return record.cells[names[0]] if names else None

    def _find(self, name: str, field: str) -> str:
        if _plain(name) in self._spellings:
            return _plain(name)
        close = difflib.get_close_matches(_plain(name), self._spellings, n=1)
        advice = f"did you mean {self._list(close)}?" if close else HEADER_ADVICE
        raise InputError(f"--{field}-column {name!r} is not among {self._list(self._spellings)}; {advice}")

    def _obvious_question(self, answers: set[str]) -> str:
        if "question" in self._spellings:
            return "question"
        obvious = [name for name in _QUESTION_SYNONYMS if name in self._spellings and name not in answers]
        if len(obvious) != 1:
            raise InputError(
                f"none of the columns is called 'question' ({self._list(self._spellings)}); "
                f"choose one with --question-column; {HEADER_ADVICE}"
            )
        return obvious[0]

    def _list(self, columns: Iterable[str]) -> str:
        titles = [repr(str(self.title(column))[:40]) for column in columns]
        return ", ".join(titles if len(titles) <= 30 else [*titles[:30], "..."])


def _plain(name: object) -> str:
    return "".join(str(name).split()).casefold()
