"""Who is looking at which ticket.

A browser can vanish without a word, so its hold is timed. A terminal's or an expert's lasts as long as its
worker does.
"""

from sqlalchemy import Column, Connection, Float, Table, bindparam, delete, insert, select

from handraise import clock
from handraise.store.backends.sql import Text
from handraise.store.database import Stored
from handraise.store.leases import is_held
from handraise.store.tables import metadata, question_column

NEVER = 1e18

holds = Table(
    "holds",
    metadata,
    question_column(primary_key=True),
    Column("reviewer", Text, nullable=False, index=True),
    Column("since", Float, nullable=False),
    Column("until", Float, nullable=False),
    Column("worker", Text),
)

_UNEXPIRED = select(holds).where(holds.c.until > bindparam("now"))
_OF = _UNEXPIRED.where(holds.c.question == bindparam("question"))
_ADD, _DROP = insert(holds), delete(holds).where(holds.c.question == bindparam("question"))


def live(connection: Connection) -> dict[str, Stored]:
    """By question."""
    rows = connection.execute(_UNEXPIRED, {"now": clock.now()}).all()
    return {row.question: row for row in rows if _is_live(connection, row)}


def holder(connection: Connection, question: str) -> Stored | None:
    row = connection.execute(_OF, {"question": question, "now": clock.now()}).first()
    return row if row and _is_live(connection, row) else None


def is_own(hold: Stored, reviewer: str, worker: str | None = None) -> bool:
    """Two terminals may have one login name, so the worker must match too."""
    return (hold.reviewer, hold.worker) == (reviewer, worker)


def take(
    connection: Connection, question: str, reviewer: str, *, seconds: float = NEVER, worker: str | None = None
) -> bool:
    """Take or renew a hold, unless someone else has it. A reviewer has one timed hold at a time."""
    now, held = clock.now(), holder(connection, question)
    if held and not is_own(held, reviewer, worker):
        return False
    connection.execute(_DROP, {"question": question})
    if worker is None:
        connection.execute(delete(holds).where(holds.c.reviewer == reviewer, holds.c.worker.is_(None)))
    times = {"since": held.since if held else now, "until": now + seconds}
    connection.execute(_ADD, {"question": question, "reviewer": reviewer, "worker": worker} | times)
    return True


def release(connection: Connection, question: str, reviewer: str) -> float | None:
    """End the reviewer's hold, and give the seconds that it lasted. None if it had run out."""
    if (held := holder(connection, question)) is None or held.reviewer != reviewer:
        return None
    connection.execute(_DROP, {"question": question})
    return float(clock.now() - held.since)


def _is_live(connection: Connection, hold: Stored) -> bool:
    return hold.worker is None or is_held(connection, hold.worker)
