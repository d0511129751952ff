"""A home's database: connections, transactions and migrations."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock
from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    bindparam,
    create_engine,
    event,
    func,
    inspect,
    select,
    text,
)
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DatabaseError, IntegrityError

from handraise.errors import UnavailableError
from handraise.store.tables import facts

T = TypeVar("T")
FORMAT = "0001"
"""The newest migration."""
POOL_SIZE = 48
"""Idle connections kept. A new one reads the schema, and prepares every statement anew."""
PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON")
_GET_FACT = select(facts.c.value).where(facts.c.name == bindparam("name"))
_SET_FACT = insert(facts).prefix_with("OR REPLACE")


class Database:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._turn = threading.RLock()
        """This process's writers queue here, since SQLite makes them poll and may starve one."""
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._engine = create_engine(
                URL.create("sqlite", database=str(home / "handraise.db")),
                connect_args={"timeout": 120, "isolation_level": None},
                pool_size=POOL_SIZE,
                max_overflow=-1,
            )
            event.listen(self._engine, "connect", _configure)
            with FileLock(home / "migration.lock"):
                self._migrate()
        except OSError as error:
            raise UnavailableError(f"cannot use {home} as a home: {error.strerror}") from error

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """The only writer until it ends, so what it reads stays true. It is on disk when it ends."""
        with self._turn, self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except IntegrityError as error:
            raise UnavailableError("questions were forgotten while in use; run the command again") from error
        except DatabaseError as error:
            raise UnavailableError(f"the database in {self.home} failed: {error.orig}") from error

    def fact(self, name: str, default: Any = None) -> Any:
        with self._engine.connect() as connection:
            return get_fact(connection, name, default)

    def remember(self, name: str, value: Any) -> None:
        if self.fact(name) != value:
            with self.write() as connection:
                set_fact(connection, name, value)

    def scrub(self) -> None:
        """Rewrite the files, so that no deleted byte stays in a free page or in the log."""
        with self._engine.connect() as connection:
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                raise UnavailableError("another process keeps the database's log open; run forget again")

    def close(self) -> None:
        self._engine.dispose()

    def _migrate(self) -> None:
        with self.read() as connection:
            created = inspect(connection).has_table("alembic_version")
            stored = connection.scalar(text("SELECT version_num FROM alembic_version")) if created else ""
        if stored > FORMAT:
            raise UnavailableError(f"{self.home} was written by a newer Handraise; upgrade to open it")
        if stored != FORMAT:
            from alembic import command
            from alembic.config import Config

            with self.write() as connection:
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", "handraise.store:migrations")
                command.upgrade(config, FORMAT)


def _configure(connection: sqlite3.Connection, _: object) -> None:
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def get_fact(connection: Connection, name: str, default: Any = None) -> Any:
    value = connection.scalar(_GET_FACT, {"name": name})
    return default if value is None else value


def set_fact(connection: Connection, name: str, value: Any) -> None:
    connection.execute(_SET_FACT, {"name": name, "value": value})


def new_epoch(connection: Connection) -> None:
    """Tell every process that what it has cached of the learned state is void."""
    set_fact(connection, "epoch", get_fact(connection, "epoch", 0) + 1)


def unindexed(column: ColumnElement[T]) -> ColumnElement[T]:
    """The column's value, for a condition that must not lure the planner from a better index."""
    return func.coalesce(column, column)


def chunks(keys: Iterable[Any], size: int = 5000) -> Iterator[list[Any]]:
    """Lists short enough for one IN clause."""
    keys = list(keys)
    return (keys[start : start + size] for start in range(0, len(keys), size))
