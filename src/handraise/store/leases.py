"""A lease names a worker, and lasts as long as that worker holds its lock.

The lock ends when the process dies, so a killed run's work is free at once. On PostgreSQL it also ends with
a broken connection, so a worker confirms its lease in each write that rests on it.
"""

import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from sqlalchemy import Connection, delete, insert, select

from handraise.errors import UnavailableError
from handraise.store.database import COMMON, Database, backend_of
from handraise.store.tables import roles


@contextmanager
def worker(database: Database) -> Iterator[str]:
    """A new worker's name. Its leases end with the block."""
    with database.backend.hold(name := uuid.uuid4().hex):
        yield name


def is_held(connection: Connection, lease: str | None) -> bool:
    return lease is not None and backend_of(connection).is_held(connection, lease)


def is_lost(connection: Connection, own: str) -> bool:
    return backend_of(connection).has_lost(connection, own)


def confirm(connection: Connection, own: str) -> None:
    """In a write. Work changes hands only under its locks, so the worker keeps its own to this one's end."""
    if is_lost(connection, own):
        raise UnavailableError(
            "the connection to the database broke, and with it this run's lease; run again"
        )


def holder(connection: Connection, role: str) -> str | None:
    """The live worker that has a role which only one may have, such as training."""
    name: str | None = connection.scalar(select(roles.c.worker).where(roles.c.name == role))
    return name if is_held(connection, name) else None


def take(database: Database, role: str, own: str) -> bool:
    """Give a worker a role for as long as it lives, unless another has it."""
    with database.read() as connection:
        if name := holder(connection, role):
            return name == own
    with database.write(locks=[COMMON]) as connection:
        if is_free := holder(connection, role) is None:
            connection.execute(delete(roles).where(roles.c.name == role))
            connection.execute(insert(roles).values(name=role, worker=own))
    return is_free


class LastingWorker:
    """A service's place as a worker. When its lease is lost, it goes on under a new name."""

    def __init__(self, database: Database) -> None:
        self._database, self._stack, self._lock = database, ExitStack(), threading.Lock()
        self._name, self._is_closed = "", False

    def name(self, connection: Connection) -> str:
        with self._lock:
            if self._is_closed:
                raise UnavailableError("the service has stopped")
            if not self._name or is_lost(connection, self._name):
                self._stack.close()
                self._name = self._stack.enter_context(worker(self._database))
            return self._name

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._stack.close()
