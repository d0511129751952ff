"""What the store needs of a database engine."""

from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection

from handraise.errors import UnavailableError
from handraise.store.backends.locks import Locks


class DatabaseFailedError(UnavailableError):
    """It names where the database is, which a service keeps from its callers."""

    def __init__(self, name: str, cause: object) -> None:
        first_line = str(cause).partition("\n")[0]  # the others may quote a row
        super().__init__(f"the database {name} failed: {first_line}")


class Backend(Protocol):
    name: str
    """For messages. It holds no password."""
    begin_reading: str
    """Begins a transaction that sees one moment."""
    has_one_writer: bool

    def turn(self, locks: Locks) -> AbstractContextManager[object]:
        """This process's writers queue here, before they take a connection."""

    def begin_writing(self, connection: Connection, locks: Locks, durable: bool) -> None:
        """Begin a transaction once it has these locks."""

    def lock_common(self, connection: Connection) -> None:
        """Add `COMMON` to the locks of a write that has begun."""

    def require_exclusive(self, connection: Connection) -> None:
        """Raise `NotExclusiveError` if others may be writing."""

    def connect(self) -> AbstractContextManager[Connection]:
        """A connection on which each statement commits by itself, until one begins a transaction."""

    def hold(self, name: str) -> AbstractContextManager[object]:
        """A lock under a new name. It ends with the block, or with this process."""

    def is_held(self, connection: Connection, name: str) -> bool: ...

    def has_lost(self, connection: Connection, name: str) -> bool:
        """Whether a lock of this process has ended before its block."""

    def scrub(self) -> None:
        """Leave as little of deleted rows as the engine allows."""

    def close(self) -> None: ...
