"""Matches a table's own column names to the fields of a row."""

import difflib
from collections.abc import Iterable
from dataclasses import replace

from handraise.errors import InputError, log
from handraise.questions.cells import is_blank
from handraise.questions.header import plain_name
from handraise.questions.records import Record
from handraise.questions.types import Columns

_SHOWN_TO_TEAM = ("kind", "choices", "context", "topic", "hint", "drafts", "messages", "tools", "options")
_STANDARD = ("id", "gold", "expert", *_SHOWN_TO_TEAM)
_QUESTION_SYNONYMS = ("text", "problem", "prompt", "message")


class RepeatedCells(list[object]):
    """The differing cells of columns that share a name, as Jira's `Labels` do."""


def question_names(columns: Columns, usual: Columns | None) -> list[str]:
    """What the column of questions may be called."""
    usually = ("question", "messages", *_QUESTION_SYNONYMS, *(usual.question if usual else ()))
    return [part for name in columns.question or usually for part in (name, *name.split(","))]


class ColumnMapping:
    """Which column holds each field, settled once for all the records of a table."""

    def __init__(self, names: Iterable[str], columns: Columns, usual: Columns | None = None) -> None:
        """The `usual` id, question and expert columns serve where none is named, if the table has them."""
        self._spellings: dict[str, list[str]] = {}
        for name in dict.fromkeys(names):
            self._spellings.setdefault(plain_name(name), []).append(name)
        if usual and not columns.id and usual.id and plain_name(usual.id) in self._spellings:
            columns = replace(columns, id=usual.id)
        if usual and not columns.question and all(map(self._has, usual.question)):
            columns = replace(columns, question=usual.question)
        if usual and usual.expert in self._spellings and not (columns.expert or "expert" in self._spellings):
            columns = (
                columns if plain_name(columns.gold) == usual.expert else replace(columns, expert=usual.expert)
            )
        if usual and not columns.draft and plain_name(usual.draft) in self._spellings.keys() - {"none"}:
            confidence = usual.confidence if plain_name(usual.confidence) in self._spellings else None
            columns = replace(columns, draft=usual.draft, confidence=columns.confidence or confidence)
        if columns.draft == "none" and "none" not in self._spellings:
            columns = replace(columns, draft=None)
        self._has_warned = False
        named = {field: getattr(columns, field) for field in ("id", "gold", "expert", "draft", "confidence")}
        if columns.confidence and not columns.draft:
            raise InputError("--confidence-column needs --draft-column")
        self.records = {
            role: self._by_field(columns.fields, named[role] or role) for role in ("gold", "expert")
        }
        """For an answer that has a column for each of its fields, those columns by the fields' names."""
        named = {field: name for field, name in named.items() if not self.records.get(field)}
        self.fields = {field: field for field in _STANDARD if field in self._spellings}
        if columns.id == "none" and "none" not in self._spellings:  # number the rows instead
            del named["id"]
            self.fields.pop("id", None)
        self.fields |= {field: self._find(name, field) for field, name in named.items() if name is not None}
        answers = {self.fields[field] for field in ("gold", "expert") if field in self.fields}
        self.question = [
            self._find(part, "question") for name in columns.question for part in self._parts(name)
        ]
        self.question = self.question or self._obvious_question(answers)
        if not (self.records["expert"] or "expert" in self.fields):
            taken = {*self.question, *answers, *(self.fields.get(each) for each in ("draft", "confidence"))}
            found = self._by_field(columns.fields) | self._by_field(columns.fields, "answer")
            self.records["expert"] = {name: column for name, column in found.items() if column not in taken}
        answers |= {column for columns_of in self.records.values() for column in columns_of.values()}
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
        if not (names and record.repeats):
            return record.cells[names[0]] if names else None
        first, *others = [cell for cell in record.all_under(names[0]) if not is_blank(cell)] or [None]
        return RepeatedCells([first, *others]) if any(cell != first for cell in others) else first

    def is_teams_own(self, record: Record) -> bool:
        """In a table of results, whether the row's fields are the team's guess and no person's answer."""
        is_own = "provisional" in record.cells and record.cells.get("source") == "team"
        if is_own and not self._has_warned:
            self._has_warned = True
            log.warning(
                "Rows whose `source` is team are not read as experts' answers. Change it in those that are."
            )
        return is_own

    def _has(self, name: str) -> bool:
        return all(plain_name(part) in self._spellings for part in self._parts(name))

    def _parts(self, name: str) -> list[str]:
        """Both columns for "Subject, Body", unless one is called just that."""
        return (
            [name] if plain_name(name) in self._spellings else [*filter(str.strip, name.split(","))] or [name]
        )

    def _find(self, name: str, field: str) -> str:
        if plain_name(name) in self._spellings:
            return plain_name(name)
        close = difflib.get_close_matches(plain_name(name), self._spellings, n=1)
        advice = (
            f"did you mean {self._list(close)}?"
            if close
            else "a row above the questions must name the columns"
        )
        raise InputError(f"--{field}-column {name!r} is not among {self._list(self._spellings)}; {advice}")

    def _by_field(self, fields: Iterable[str], prefix: str = "") -> dict[str, str]:
        """The columns that are named as these fields, or with a prefix as `expert.city` is."""
        columns = {column.replace("_", ""): column for column in self._spellings}
        wanted = {name: plain_name(f"{prefix}.{name}" if prefix else name) for name in fields}
        found = {
            name: title if title in self._spellings else columns.get(title.replace("_", ""))
            for name, title in wanted.items()
        }
        return {name: column for name, column in found.items() if column}

    def _obvious_question(self, answers: set[str]) -> list[str]:
        """There is none in a table of conversations."""
        if "question" in self._spellings:
            return ["question"]
        obvious = [name for name in _QUESTION_SYNONYMS if name in self._spellings and name not in answers]
        if len(obvious) != 1 and "messages" not in self._spellings:
            raise InputError(
                f"none of the columns is called 'question' ({self._list(self._spellings)}); "
                "choose one with --question-column"
            )
        return obvious if len(obvious) == 1 else []

    def _list(self, columns: Iterable[str]) -> str:
        titles = [repr(str(self.title(column))[:40]) for column in columns]
        return ", ".join(titles if len(titles) <= 30 else [*titles[:30], "..."])
