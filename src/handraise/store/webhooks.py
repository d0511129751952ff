"""The webhook's outbox. Events are read off the tickets, so they come from any process."""

import uuid
from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Column,
    Connection,
    Float,
    Table,
    UniqueConstraint,
    delete,
    exists,
    func,
    insert,
    literal,
    select,
    update,
)

from handraise import clock
from handraise.store import home_state
from handraise.store.backends.sql import Integer, Text
from handraise.store.database import Stored, chunks
from handraise.store.questions import author_of
from handraise.store.tables import metadata, question_column, tickets

OVERLAP = 30
"""Seconds by which one scan reaches back into the last, in case two clocks differ."""
EVENTS = {"ticket.opened": tickets.c.opened, "ticket.resolved": tickets.c.closed}

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Text, primary_key=True),
    question_column(),
    Column("event", Text, nullable=False),
    Column("happened", Float, nullable=False),
    Column("body", Text, nullable=False),  # the same bytes at every attempt
    Column("attempts", Integer, nullable=False),
    Column("due", Float, index=True),  # null once it is delivered or given up
    Column("error", Text),
    UniqueConstraint("question", "event", "happened", name="uq_deliveries"),
)


def begin(connection: Connection) -> None:
    """What happened before a home first had a webhook is not announced."""
    if not _cursor(connection):
        home_state.change(connection, webhook_cursor=clock.now())


def unannounced(connection: Connection, limit: int | None = None) -> list[Stored]:
    since, found = _cursor(connection), list[Stored]()
    author = author_of(tickets.c.question).label("author")
    for event, moment in EVENTS.items():
        known = exists().where(
            deliveries.c.question == tickets.c.question,
            deliveries.c.event == event,
            deliveries.c.happened == moment,
        )
        query = select(
            tickets.c.id,
            tickets.c.question,
            tickets.c.kind,
            tickets.c.reason,
            author,
            moment.label("happened"),
        )
        query = query.add_columns(literal(event).label("event")).where(moment >= since, ~known)
        found += connection.execute(query.limit(limit))
    return found


def cursor_is_old(connection: Connection) -> bool:
    return _cursor(connection) < clock.now() - 3 * OVERLAP


def queue(connection: Connection, events: Sequence[tuple[Stored, str]]) -> None:
    """Add all that is unannounced, each with its body, and move the cursor past it."""
    for part in chunks(events):
        rows = [
            {
                "id": f"msg_{uuid.uuid4().hex}",
                "question": row.question,
                "event": row.event,
                "happened": row.happened,
                "body": body,
                "attempts": 0,
                "due": min(row.happened, clock.now()),
            }
            for row, body in part
        ]
        connection.execute(insert(deliveries), rows)
    cursor = max(_cursor(connection), clock.now() - OVERLAP)
    home_state.change(connection, webhook_cursor=cursor)
    delivered = deliveries.c.due.is_(None) & deliveries.c.error.is_(None)
    connection.execute(delete(deliveries).where(delivered, deliveries.c.happened < cursor))


def due(connection: Connection, limit: int) -> Sequence[Stored]:
    query = select(deliveries).where(deliveries.c.due <= clock.now())
    return connection.execute(query.order_by(deliveries.c.due).limit(limit)).all()


def change(connection: Connection, id: str, **values: Any) -> None:
    connection.execute(update(deliveries).where(deliveries.c.id == id).values(values))


def backlog(connection: Connection) -> tuple[int, int, str | None]:
    """How many wait, how many were given up, and the newest failure among them."""
    waits, failed = deliveries.c.due.is_not(None), deliveries.c.error.is_not(None)
    count = select(func.count()).select_from(deliveries)
    newest = select(deliveries.c.error).where(failed).order_by(deliveries.c.happened.desc()).limit(1)
    return (
        connection.scalar(count.where(waits)) or 0,
        connection.scalar(count.where(failed, ~waits)) or 0,
        connection.scalar(newest),
    )


def _cursor(connection: Connection) -> float:
    """What happened before this time has been queued. It is 0 until the home first has a webhook."""
    return home_state.load(connection).webhook_cursor or 0
