"""A home's database: transactions, migrations and facts."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import SecretStr
from sqlalchemy import Connection, bindparam, insert, inspect, select, text, update
from sqlalchemy.exc import DBAPIError, IntegrityError

from handraise import extras
from handraise.errors import UnavailableError
from handraise.store.backends.base import Backend, DatabaseFailedError
from handraise.store.backends.sql import unindexed
from handraise.store.backends.sqlite import Sqlite
from handraise.store.disk_full import is_full
from handraise.store.tables import facts

__all__ = ["Database", "backend_of", "chunks", "get_fact", "new_epoch", "set_fact", "unindexed"]

FORMAT = "0001"
"""The newest migration."""
_GET_FACT = select(facts.c.value).where(facts.c.name == bindparam("name"))
_SET_FACT, _ADD_FACT = update(facts).where(facts.c.name == bindparam("of")), insert(facts)


class Database:
    def __init__(self, home: Path, url: SecretStr | None = None) -> None:
        """With a PostgreSQL `url`, the home holds only caches."""
        self.home, self.url = home, url or None
        self.backend = _postgres(url) if url else Sqlite(home)
        self._turn = threading.RLock()
        """This process's writers queue here, since SQLite makes them poll and may starve one."""
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(home / "migration.lock"):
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
    def write(self, *, durable: bool = True) -> Iterator[Connection]:
        """The only writer until it ends, so what it reads stays true. It is on disk when it ends.

        Work that can be redone need not be `durable`. It outlives a kill, and reaches the disk with the next
        durable write at the latest.
        """
        with self._turn, self._failing(), self.backend.connect() as connection, connection.begin():
            self.backend.begin_writing(connection, durable)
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

    def fact(self, name: str, default: Any = None) -> Any:
        with self._failing(), self.backend.connect() as connection:
            return get_fact(connection, name, default)

    def remember(self, name: str, value: Any) -> None:
        if self.fact(name) != value:
            with self.write() as connection:
                set_fact(connection, name, value)

    def scrub(self) -> None:
        with self._failing():
            self.backend.scrub()

    def close(self) -> None:
        self.backend.close()

    def _migrate(self) -> None:
        with self.read() as connection:
            created = inspect(connection).has_table("alembic_version")
            stored = connection.scalar(text("SELECT version_num FROM alembic_version")) if created else ""
        if stored > FORMAT:
            raise UnavailableError(f"{self.place} was written by a newer Handraise; upgrade to open it")
        if stored != FORMAT:
            from alembic import command
            from alembic.config import Config

            with self.write() as connection:
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", "handraise.store:migrations")
                command.upgrade(config, FORMAT)


def _postgres(url: SecretStr) -> Backend:
    extras.require("postgres", "--database")
    from handraise.store.backends.postgres import Postgres

    return Postgres(url.get_secret_value())


def backend_of(connection: Connection) -> Backend:
    backend: Backend = connection.get_execution_options()["backend"]
    return backend


def get_fact(connection: Connection, name: str, default: Any = None) -> Any:
    value = connection.scalar(_GET_FACT, {"name": name})
    return default if value is None else value


def set_fact(connection: Connection, name: str, value: Any) -> None:
    if not connection.execute(_SET_FACT, {"of": name, "value": value}).rowcount:
        connection.execute(_ADD_FACT, {"name": name, "value": value})


def new_epoch(connection: Connection) -> None:
    """Tell every process that what it has cached of the learned state is void."""
    set_fact(connection, "epoch", get_fact(connection, "epoch", 0) + 1)


def chunks(keys: Iterable[Any], size: int = 5000) -> Iterator[list[Any]]:
    """Lists short enough for one IN clause."""
    keys = list(keys)
    return (keys[start : start + size] for start in range(0, len(keys), size))
