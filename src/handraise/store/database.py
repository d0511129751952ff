"""A home's database: transactions and migrations."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import SecretStr
from sqlalchemy import Connection, Row
from sqlalchemy.exc import DBAPIError, IntegrityError

from handraise import extras
from handraise.errors import UnavailableError
from handraise.store import home_state
from handraise.store.backends.base import Backend, DatabaseFailedError
from handraise.store.backends.locks import COMMON, Locks
from handraise.store.backends.sql import unindexed
from handraise.store.backends.sqlite import FILE, MOVED, Sqlite
from handraise.store.disk_full import is_full
from handraise.store.home_state import HomeState, Moment
from handraise.store.migrating import FORMAT, migrate, stored_format

__all__ = ["COMMON", "Connection", "Database", "Locks", "Stored", "backend_of", "chunks", "unindexed"]

Stored = Row[*tuple[Any, ...]]
"""A row of a table, or of a query."""


class Database:
    def __init__(self, home: Path, url: SecretStr | None = None) -> None:
        """With a PostgreSQL `url`, the home holds only caches."""
        self.home, self.url = home, url or None
        self.backend = _postgres(url) if url else Sqlite(home)
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            with opening_lock(home):
                if not url and (home / MOVED).exists() and not (home / FILE).exists():
                    raise UnavailableError(
                        f"{home} has moved to PostgreSQL; give --database, or set HANDRAISE_DATABASE. "
                        f"To go back, rename its {MOVED} to {FILE}"
                    )
                self._migrate()
        except OSError as error:
            raise UnavailableError(f"cannot use {home} as a home: {error.strerror}") from error

    @property
    def place(self) -> str:
        """Where the data is, without any password."""
        return self.backend.name if self.url else str(self.home)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """It sees one moment."""
        with self._failing(), self.backend.connect() as connection, connection.begin():
            connection.exec_driver_sql(self.backend.begin_reading)
            yield connection

    @contextmanager
    def write(self, *, locks: Locks = None, durable: bool = True) -> Iterator[Connection]:
        """The only writer until it ends, so what it reads stays true. It is on disk when it ends.

        Frequent work names its `locks`, and is then the only writer of those (see `backends/locks.py`).

        Work that can be redone need not be `durable`. It outlives a kill, and reaches the disk with the next
        durable write at the latest.
        """
        backend = self.backend
        with backend.turn(locks), self._failing(), backend.connect() as connection, connection.begin():
            backend.begin_writing(connection, locks, durable)
            yield connection

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError as error:
            raise UnavailableError("questions were forgotten while in use; run the command again") from error
        except DBAPIError as error:
            cause = "the disk is full" if not self.url and is_full(self.home) else error.orig
            raise DatabaseFailedError(self.backend.name, cause) from error

    def state(self) -> HomeState:
        with self._failing(), self.backend.connect() as connection:
            return home_state.load(connection)

    def moment(self) -> Moment:
        with self._failing(), self.backend.connect() as connection:
            return home_state.moment(connection)

    def remember(self, **values: Any) -> None:
        """Set fields of the `HomeState`. It writes only if one differs."""
        if replace(state := self.state(), **values) != state:
            with self.write() as connection:
                home_state.change(connection, **values)

    def scrub(self) -> None:
        with self._failing():
            self.backend.scrub()

    def close(self) -> None:
        self.backend.close()

    def _migrate(self) -> None:
        with self.read() as connection:
            stored = stored_format(connection)
        if stored > FORMAT:
            raise UnavailableError(f"{self.place} was written by a newer Handraise; upgrade to open it")
        if stored != FORMAT:
            with self.write() as connection:
                migrate(connection)


def opening_lock(home: Path) -> FileLock:
    """No process opens the home while another holds it."""
    return FileLock(home / "migration.lock")


def _postgres(url: SecretStr) -> Backend:
    extras.require("postgres", "--database")
    from handraise.store.backends.postgres import Postgres

    return Postgres(url.get_secret_value())


def backend_of(connection: Connection) -> Backend:
    backend: Backend = connection.get_execution_options()["backend"]
    return backend


def chunks(keys: Iterable[Any], size: int = 5000) -> Iterator[list[Any]]:
    """Lists short enough for one IN clause."""
    keys = list(keys)
    return (keys[start : start + size] for start in range(0, len(keys), size))
