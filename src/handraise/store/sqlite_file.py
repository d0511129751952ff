"""A SQLite home's file as a whole: a snapshot of it, putting one in its place, and setting it aside."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError, OperationalError

from handraise.errors import InputError, UnavailableError
from handraise.store.backends.base import DatabaseFailedError
from handraise.store.backends.sqlite import FILE, MOVED, Sqlite
from handraise.store.copying import Census, census, require_empty
from handraise.store.database import Database, opening_lock


def require(home: Path) -> None:
    if not (home / FILE).is_file():
        raise InputError(f"there is no SQLite home at {home}; --home or --database names another")


def snapshot(home: Path, folder: Path) -> Census:
    """Write its file into the folder, as it is at one moment. No writer waits, and no format is upgraded."""
    require(home)
    try:
        with closing(Sqlite(home)) as source, source.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(folder / FILE),))
        with closing(Sqlite(folder)) as copy, copy.connect() as connection:
            return census(connection)
    except DBAPIError as error:
        raise DatabaseFailedError(str(home / FILE), error.orig) from error


@contextmanager
def leaving(home: Path) -> Iterator[Connection]:
    """The only connection to it, so that no answer comes too late. If all goes well, it is then set aside."""
    require(home)
    if (home / MOVED).exists():
        raise InputError(f"{home / MOVED} is left from an earlier move; delete it, or put it elsewhere")
    Database(home).close()  # which upgrades its format
    with opening_lock(home):
        with _alone(home) as connection:
            yield connection
        (home / FILE).rename(home / MOVED)


def install(folder: Path, home: Path) -> None:
    """Put the folder's file, which is closed and on the same disk, in the place of the home's empty one."""
    with (folder / FILE).open("rb") as file:
        os.fsync(file.fileno())
    with opening_lock(home):
        with _alone(home) as connection:
            require_empty(connection)
        (folder / FILE).replace(home / FILE)


def check(connection: Connection) -> None:
    if (verdict := connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()) != "ok":
        raise InputError(f"the backup's database is damaged ({' '.join(str(verdict).split())})")


@contextmanager
def _alone(home: Path) -> Iterator[Connection]:
    with closing(Sqlite(home)) as source, source.connect() as connection:
        try:
            for statement in (
                "PRAGMA busy_timeout = 0",
                "PRAGMA locking_mode = EXCLUSIVE",
                "BEGIN EXCLUSIVE",
            ):
                connection.exec_driver_sql(statement)
        except OperationalError:
            raise UnavailableError(f"{home} is in use; stop `serve` and every other command first") from None
        yield connection
