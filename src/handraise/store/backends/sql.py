"""Column types and clauses that mean the same on both engines."""

import json
import re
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
