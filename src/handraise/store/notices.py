"""What each channel has been told of the tickets, and when it may be told more. No address is stored."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Column, Connection, Float, Table, bindparam, delete, select, update

from handraise import clock
from handraise.store.backends.sql import Integer, Text, insert_new
from handraise.store.database import Stored
from handraise.store.questions import existing
from handraise.store.tables import metadata, question_column

channels = Table(
    "channels",
    metadata,
    Column("id", Text, primary_key=True),
    Column("due", Float, nullable=False),
    Column("failures", Integer, nullable=False),  # since the last success
)

announced = Table(
    "announced",
    metadata,
    question_column(primary_key=True),
    Column("channel", Text, primary_key=True),
    Column("event", Text, primary_key=True),
    Column("happened", Float, primary_key=True),
)

TicketEvent = tuple[str, str, float]
"""A question, what happened to its ticket, and when."""


def register(connection: Connection, ids: Iterable[str]) -> None:
    connection.execute(insert_new(channels), [{"id": id, "due": 0, "failures": 0} for id in sorted(ids)])


def states(connection: Connection) -> dict[str, Stored]:
    return {row.id: row for row in connection.execute(select(channels))}


def claim(connection: Connection, id: str, seconds: float) -> bool:
    """True for one caller only. If that one dies, the channel is due again after so many seconds."""
    is_due = (channels.c.id == id) & (channels.c.due <= clock.now())
    return bool(connection.execute(update(channels).where(is_due).values(due=clock.now() + seconds)).rowcount)


def rest(connection: Connection, id: str, seconds: float, failures: int) -> None:
    values = {"due": clock.now() + seconds, "failures": failures}
    connection.execute(update(channels).where(channels.c.id == id).values(values))


def told(connection: Connection, id: str) -> set[TicketEvent]:
    query = select(*announced.c["question", "event", "happened"]).where(announced.c.channel == id)
    return {(key, event, happened) for key, event, happened in connection.execute(query)}


def note_told(
    connection: Connection, id: str, events: Sequence[TicketEvent], past: Sequence[TicketEvent]
) -> None:
    """The `past` ones cannot come up again, so they need no row."""
    names = ("question", "event", "happened")

    def rows(of: Sequence[TicketEvent]) -> list[dict[str, object]]:
        return [{"channel": id, **dict(zip(names, event, strict=True))} for event in of]

    if past:
        same = (announced.c[name] == bindparam(name) for name in ("channel", *names))
        connection.execute(delete(announced).where(*same), rows(past))
    kept = existing(connection, (key for key, *_ in events))  # some may have been forgotten meanwhile
    if new := rows([event for event in events if event[0] in kept]):
        connection.execute(insert_new(announced), new)
