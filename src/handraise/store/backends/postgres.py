"""Several machines: a PostgreSQL server, whose advisory locks end with the connection that holds them."""

import hashlib
import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import Connection, create_engine, event, text
from sqlalchemy.exc import DisconnectionError

from handraise.errors import InputError, UnavailableError
from handraise.store.backends.base import DatabaseFailedError
from handraise.store.backends.locks import COMMON, Locks, NotExclusiveError, is_exclusive

POOL_SIZE, WRITERS = 12, 6
"""So many of the pool's connections may write without `COMMON`, which leaves some for readers."""
SEAT_SECONDS = 1.0
"""A thread waits so long for one of the pool's connections. Then it opens another, as it may hold one."""
CLIENT: dict[str, Any] = {
    "application_name": "handraise",
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
"""The URL may set these otherwise."""
SESSION = {
    # The server drops a machine that has been silent for 25 seconds, and with it that machine's locks.
    "tcp_keepalives_idle": "10s",
    "tcp_keepalives_interval": "5s",
    "tcp_keepalives_count": "3",
    "tcp_user_timeout": "25s",
    "idle_session_timeout": "0",
    # A process that is frozen in a write gives way before the others give up.
    "idle_in_transaction_session_timeout": "90s",
    "lock_timeout": "120s",
    "extra_float_digits": "1",
    "jit": "off",
}
HOME = int.from_bytes(b"handrais")
"""Every write holds this lock: shared if it names others, and else exclusively."""
_IS_HELD = text(
    "SELECT CASE WHEN pg_try_advisory_lock_shared(:key) "
    "THEN NOT pg_advisory_unlock_shared(:key) ELSE true END"
)


class Postgres:
    begin_reading = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"
    has_one_writer = False

    def __init__(self, url: str) -> None:
        parts = _parse(url)
        self._address = make_conninfo("", **CLIENT | parts | {"client_encoding": "utf8"})
        port = f":{parts['port']}" if "port" in parts else ""
        self.name = f"postgresql://{parts.get('host', '')}{port}/{parts.get('dbname', '')}"
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=self._open,
            pool_size=POOL_SIZE,
            max_overflow=-1,
            pool_use_lifo=True,
            use_native_hstore=False,
            execution_options={"backend": self},
        )
        event.listen(self._engine, "checkout", _refuse_if_ended)
        self._seats = threading.Semaphore(POOL_SIZE)
        self._one_writer, self._writers = threading.RLock(), threading.Semaphore(WRITERS)
        self._keeper: psycopg.Connection[Any] | None = None
        """The connection that holds this process's locks. If it breaks, they are lost for good."""
        self._keeping, self._held = threading.RLock(), set[str]()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        seated = self._seats.acquire(timeout=SEAT_SECONDS)
        try:
            with self._engine.connect() as connection:
                yield connection
        finally:
            if seated:
                self._seats.release()

    def turn(self, locks: Locks) -> AbstractContextManager[object]:
        """Those that would wait for each other anyway do so here, and keep no question's write waiting."""
        return self._one_writer if is_exclusive(locks) or COMMON in (locks or ()) else self._writers

    def begin_writing(self, connection: Connection, locks: Locks, durable: bool) -> None:
        """In one round trip. Each later statement sees all that the locks' earlier holders wrote."""
        statements = ["BEGIN ISOLATION LEVEL READ COMMITTED"]
        connection.info["is_exclusive"] = is_exclusive(locks)
        if locks is None or is_exclusive(locks):
            statements.append(f"SELECT pg_advisory_xact_lock({HOME})")
        else:
            statements.append(f"SELECT pg_advisory_xact_lock_shared({HOME})")
            if keys := ",".join(map(str, sorted({*map(write_key, locks)}))):
                statements.append(f"SELECT pg_advisory_xact_lock(unnest('{{{keys}}}'::bigint[]))")
        if not durable:
            statements.append("SET LOCAL synchronous_commit = off")
        connection.exec_driver_sql("; ".join(statements))

    def lock_common(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({write_key(COMMON)})")

    def require_exclusive(self, connection: Connection) -> None:
        if not connection.info["is_exclusive"]:
            raise NotExclusiveError

    @contextmanager
    def hold(self, name: str) -> Iterator[None]:
        with self._keeping:
            keeper = self._lock(name)
            self._held.add(name)
        try:
            yield
        finally:
            with self._keeping, suppress(psycopg.Error):
                self._held.remove(name)
                keeper.execute("SELECT pg_advisory_unlock(%s)", [_key(name)])

    def is_held(self, connection: Connection, name: str) -> bool:
        return bool(connection.scalar(_IS_HELD, {"key": _key(name)}))

    def has_lost(self, connection: Connection, name: str) -> bool:
        return not self.is_held(connection, name)

    def scrub(self) -> None:
        """Free the deleted rows' space, and renew the planner's samples. The server's log is out of reach."""
        with self.connect() as connection:
            connection.exec_driver_sql("VACUUM (ANALYZE)")

    def close(self) -> None:
        self._engine.dispose()
        with self._keeping:
            if self._keeper and not self._held:
                self._keeper.close()

    def _lock(self, name: str) -> psycopg.Connection[Any]:
        statement = "SELECT pg_advisory_lock(%s)", [_key(name)]
        if self._keeper and not self._keeper.closed:
            try:
                return self._keeper.execute(*statement).connection
            except psycopg.Error:
                self._keeper.close()
        try:
            self._keeper = self._open()
            return self._keeper.execute(*statement).connection
        except psycopg.Error as error:
            raise DatabaseFailedError(self.name, error) from error

    def _open(self) -> psycopg.Connection[Any]:
        connection = psycopg.connect(self._address, autocommit=True)
        if (
            connection.info.server_version < 140000
            or connection.info.parameter_status("server_encoding") != "UTF8"
        ):
            connection.close()
            raise UnavailableError(f"{self.name} must be PostgreSQL 14 or later, with the encoding UTF8")
        connection.execute("; ".join(f"SET {name} = '{value}'" for name, value in SESSION.items()).encode())
        connection.adapters.register_loader("numeric", _Number)
        return connection


class _Number(Loader):
    """Sums and means of integers, which would come as `Decimal`."""

    def load(self, data: Buffer) -> float:
        return float(digits) if b"." in (digits := bytes(data)) else int(digits)


def _refuse_if_ended(connection: psycopg.Connection[Any], *_: object) -> None:
    """Have the pool replace a connection that ended while it was idle. A ping would cost a round trip."""
    try:
        connection.pgconn.consume_input()  # the server's last words
        connection.pgconn.consume_input()  # the end of the stream
    except psycopg.OperationalError as error:
        raise DisconnectionError from error


def _parse(url: str) -> dict[str, Any]:
    """A URL that cannot be read is not repeated, nor read so that a part of its password names the host."""
    if re.fullmatch(r"postgres(ql)?://([^@/]*@)?[^@\0]*", url):
        with suppress(psycopg.Error, UnicodeError):
            return conninfo_to_dict(url)
    raise InputError(
        "--database takes postgresql://USER:PASSWORD@HOST:PORT/NAME, "
        "with any @ / % or space inside a part percent-encoded"
    )


def _key(name: str) -> int:
    """Of a name of random hexadecimal digits."""
    return int(name[-15:], 16)


def write_key(name: str) -> int:
    """A ticket's id is its question's first 12 digits, so both have one lock. `COMMON` sorts last."""
    if name == COMMON:
        return 2**63 - 1
    return int.from_bytes(hashlib.sha256(name[:12].encode(errors="replace")).digest()[:7])
