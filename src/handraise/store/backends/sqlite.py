"""One machine: a database file in the home, and lock files that the system frees when a process dies."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Dialect, NullPool, create_engine, event
from sqlalchemy.util import LRUCache

from handraise.errors import UnavailableError
from handraise.store.backends.locks import Locks
from handraise.store.backends.sql import fold

FILE, MOVED = "handraise.db", "moved.db"
"""A home's database, and its name once `move` has copied it to PostgreSQL."""
POOL_SIZE = 48
"""Idle connections kept. A new one reads the schema, and prepares every statement anew."""
PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON")
_COMPILED = LRUCache[object, object](2_000)
"""Shared by all homes, so that a process compiles each statement once."""


class Sqlite:
    begin_reading = "BEGIN"
    has_one_writer = True

    def __init__(self, home: Path) -> None:
        self._home, self.name = home, str(home / FILE)
        self._engine = create_engine(
            URL.create("sqlite", database=self.name),
            connect_args={"timeout": 120, "isolation_level": None},
            pool_size=POOL_SIZE,
            max_overflow=-1,
            execution_options={"backend": self, "compiled_cache": _COMPILED},
        )
        self._engine.dialect = _dialect()
        event.listen(self._engine, "connect", _configure)
        self._turn = threading.RLock()

    def connect(self) -> Connection:
        return self._engine.connect()

    def turn(self, locks: Locks) -> AbstractContextManager[object]:
        """SQLite itself makes writers poll, and may starve one."""
        return self._turn

    def begin_writing(self, connection: Connection, locks: Locks, durable: bool) -> None:
        if connection.info.get("durable", True) != durable:
            connection.exec_driver_sql(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.info["durable"] = durable
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def lock_common(self, connection: Connection) -> None:
        pass

    def require_exclusive(self, connection: Connection) -> None:
        pass

    @contextmanager
    def hold(self, name: str) -> Iterator[None]:
        path = self._lock_file(name)
        path.parent.mkdir(exist_ok=True)
        try:
            with FileLock(path, thread_local=False):
                yield
        finally:
            path.unlink(missing_ok=True)

    def is_held(self, connection: Connection, name: str) -> bool:
        if not (path := self._lock_file(name)).exists():
            return False
        try:
            with FileLock(path, blocking=False):
                pass
        except Timeout:
            return True
        path.unlink(missing_ok=True)
        return False

    def has_lost(self, connection: Connection, name: str) -> bool:
        return False

    def scrub(self) -> None:
        """Rewrite the files, so that no deleted byte stays in a free page or in the log."""
        with self.connect() as connection:
            connection.exec_driver_sql("VACUUM")
            if connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]:
                raise UnavailableError("another process keeps the database's log open; run forget again")

    def close(self) -> None:
        self._engine.dispose()

    def _lock_file(self, name: str) -> Path:
        return self._home / "workers" / f"{name}.lock"


@cache
def _dialect() -> Dialect:
    """One for all homes, since a compiled statement is kept under its dialect."""
    with create_engine("sqlite://", poolclass=NullPool).connect() as connection:
        return connection.dialect


def _configure(connection: sqlite3.Connection, _: object) -> None:
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")
    connection.create_function("fold", 1, fold, deterministic=True)
