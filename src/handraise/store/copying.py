"""Copying every row of one database into an empty one, of either engine."""

import json
from collections.abc import Iterator, Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple

from sqlalchemy import JSON, Connection, Table, bindparam, delete, exists, func, insert, select, update

from handraise import store
from handraise.errors import InputError, UnavailableError
from handraise.store.backends import sequences
from handraise.store.database import Stored, backend_of
from handraise.store.tables import answers, home, metadata, questions, versions

AT_ONCE = 1_000
OF_FILES = ("versions", "catalogues")
"""Tables whose rows are read one at a time, since each may hold a large file."""


class Census(NamedTuple):
    questions: int
    answers: int
    adapters: int


def census(connection: Connection) -> Census:
    """Of a database in any format."""
    adapters = select(func.count()).where(versions.c.kind == "adapter", func.length(versions.c.payload) > 0)
    counts = (*(select(func.count()).select_from(table) for table in (questions, answers)), adapters)
    return Census(*(connection.scalar(count) or 0 for count in counts))


def all_tables() -> list[Table]:
    """Each after those that it points to."""
    for module in iter_modules(store.__path__):  # a feature's table is defined beside its queries
        import_module(f"{store.__name__}.{module.name}")
    return metadata.sorted_tables


def require_empty(connection: Connection) -> None:
    for table in all_tables():
        if table is not home and connection.scalar(select(exists().select_from(table))):
            raise InputError(
                f"{backend_of(connection).name} is not empty: it has {table.name}. "
                "Nothing is merged or overwritten, so name a new --home or --database"
            )


def copy(source: Connection, target: Connection) -> None:
    """Within a transaction on each. Every table is read back, and a difference fails the whole copy."""
    require_empty(target)
    target.execute(delete(home))
    for table in all_tables():
        if _copy_rows(source, target, table) != sum(_checksum(table, rows) for rows in _pages(target, table)):
            raise UnavailableError(f"the copy of the table {table.name} differs from it, so nothing is kept")
        if table.autoincrement_column is not None and (id := sequences.last_id(source, table)):
            sequences.set_last_id(target, table, id)


def _copy_rows(source: Connection, target: Connection, table: Table) -> int:
    """Returns their checksum. A link to a row of the same table is set last, once that row is there."""
    links = [key for key in table.foreign_keys if key.column.table is table]
    checksum, unlinked = 0, {link.parent.name: None for link in links}
    for rows in _pages(source, table):
        target.execute(insert(table), [row._asdict() | unlinked for row in rows])
        checksum += _checksum(table, rows)
    for link in links:
        linked = select(link.column.label("of"), link.parent).where(link.parent.is_not(None))
        if values := [row._asdict() for row in source.execute(linked)]:
            target.execute(update(table).where(link.column == bindparam("of")), values)
    return checksum


def _pages(connection: Connection, table: Table) -> Iterator[Sequence[Stored]]:
    size = 1 if table.name in OF_FILES else AT_ONCE
    with connection.execute(select(table).execution_options(yield_per=size)) as result:
        yield from result.partitions(size)


def _checksum(table: Table, rows: Sequence[Stored]) -> int:
    """The same in any order of the rows, within one process."""
    is_json = [isinstance(column.type, JSON) for column in table.c]
    return sum(
        hash(tuple(json.dumps(value) if dumps else value for value, dumps in zip(row, is_json, strict=True)))
        for row in rows
    )
