"""Column types and clauses that mean the same on both engines."""

import json
import re
import unicodedata
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

T = TypeVar("T")
_ESCAPED = re.compile("\1([\1\2])")


class _AnyText(sa.TypeDecorator[str]):
    """Ordered by code point. PostgreSQL refuses NUL, so it is escaped in a way that keeps the order."""

    impl, cache_ok = sa.Text(collation="C"), True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\1", "\1\2").replace("\0", "\1\1")

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and _ESCAPED.sub(lambda match: chr(ord(match[1]) - 1), value)


class _AnyJson(sa.TypeDecorator[Any]):
    """As text, since PostgreSQL's own types refuse NaN or NUL."""

    impl, cache_ok = sa.Text(), True

    def __init__(self, none_as_null: bool) -> None:
        super().__init__()
        self.none_as_null = none_as_null

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None and self.none_as_null else json.dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return value and json.loads(value)


Text = sa.Text().with_variant(_AnyText(), "postgresql")
Integer = sa.Integer().with_variant(sa.BigInteger(), "postgresql")
Json = sa.JSON().with_variant(_AnyJson(False), "postgresql")
OptionalJson = sa.JSON(none_as_null=True).with_variant(_AnyJson(True), "postgresql")


class _InsertNew(sa.Insert):
    inherit_cache = True


@compiles(_InsertNew)
def _skipping_conflicts(statement: _InsertNew, compiler: SQLCompiler, **options: Any) -> str:
    plain = compiler.visit_insert(statement, **options)  # type: ignore[no-untyped-call]
    return f"{plain} ON CONFLICT DO NOTHING"


def insert_new(table: sa.Table) -> sa.Insert:
    """Rows whose keys are taken are left out."""
    return _InsertNew(table).inline()


class Floor(sa.FunctionElement[int]):
    """Of a positive number. A cast would round on PostgreSQL."""

    inherit_cache, type = True, Integer


@compiles(Floor)
def _rounding_down(element: Floor, compiler: SQLCompiler, **options: Any) -> str:
    number = compiler.process(element.clauses, **options)
    return f"CAST({number if compiler.dialect.name == 'sqlite' else f'floor({number})'} AS BIGINT)"


class Folded(sa.FunctionElement[str]):
    """Text in one case and one Unicode form. The engines' own `lower` may know only ASCII."""

    inherit_cache, type = True, Text


@compiles(Folded)
def _folding(element: Folded, compiler: SQLCompiler, **options: Any) -> str:
    if compiler.dialect.name != "sqlite":
        text = compiler.process(element.clauses, **options)
        return f'upper(lower(normalize({text}, NFKC) COLLATE "und-x-icu"))'
    # A call into Python waits for the interpreter's lock, so SQLite folds what is ASCII by itself.
    [given] = element.clauses
    is_ascii = sa.func.length(given) == sa.func.length(sa.cast(given, sa.LargeBinary))
    return compiler.process(sa.case((is_ascii, sa.func.upper(given)), else_=sa.func.fold(given)), **options)


def fold(text: str) -> str:
    """SQLite's side of `Folded`. It ends in capitals, where ß is SS and there is one sigma."""
    return unicodedata.normalize("NFKC", text).lower().upper()


class Position(sa.FunctionElement[int]):
    """Of the second text in the first, from 1. It is 0 if it is not there."""

    inherit_cache, type = True, Integer


@compiles(Position)
def _finding(element: Position, compiler: SQLCompiler, **options: Any) -> str:
    name = "instr" if compiler.dialect.name == "sqlite" else "strpos"
    return f"{name}({compiler.process(element.clauses, **options)})"


class JsonField(sa.FunctionElement[str]):
    """A string in a JSON object that is stored as text. NUL, which neither engine reads, becomes a space."""

    inherit_cache, type = True, Text

    def __init__(self, column: sa.ColumnElement[str], name: str) -> None:
        super().__init__(sa.func.replace(column, r"\u0000", r"\u0020"), sa.literal(name))


@compiles(JsonField)
def _extracting(element: JsonField, compiler: SQLCompiler, **options: Any) -> str:
    body, name = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"json_extract({body}, '$.' || {name})"
    return f"(CAST({body} AS json) ->> {name})"


def unindexed(column: sa.ColumnElement[T]) -> sa.ColumnElement[T]:
    """The column's value, for a condition that must not lure SQLite's planner from a better index."""
    return _Unindexed(column)


class _Unindexed(sa.FunctionElement[Any]):
    inherit_cache = True

    def __init__(self, column: sa.ColumnElement[Any]) -> None:
        super().__init__(column)
        self.type = column.type


@compiles(_Unindexed)
def _as_it_is(element: _Unindexed, compiler: SQLCompiler, **options: Any) -> str:
    column = compiler.process(element.clauses, **options)
    return f"coalesce({column}, {column})" if compiler.dialect.name == "sqlite" else column
