"""What the store needs of a database engine."""

from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import Connection


class Backend(Protocol):
    name: str
    """For messages. It holds no password."""
    begin_reading: str
    """Begins a transaction that sees one moment."""
    begin_writing: str
    """Begins a transaction once no other writes."""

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
