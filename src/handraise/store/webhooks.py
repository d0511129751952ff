"""The webhook's outbox. Events are read off the tickets, so they come from any process."""

import time
import uuid
from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Column,
    Connection,
    Float,
    Row,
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

from handraise.store.backends.sql import Integer, Text
from handraise.store.database import chunks, get_fact, set_fact
from handraise.store.questions import author_of
from handraise.store.tables import metadata, question_column, tickets

CURSOR = "webhook cursor"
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
    if get_fact(connection, CURSOR) is None:
        set_fact(connection, CURSOR, time.time())


def unannounced(connection: Connection, limit: int | None = None) -> list[Row[Any]]:
    since, found = get_fact(connection, CURSOR), list[Row[Any]]()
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
    return bool(get_fact(connection, CURSOR) < time.time() - 3 * OVERLAP)


def queue(connection: Connection, events: Sequence[tuple[Row[Any], str]]) -> None:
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
                "due": min(row.happened, time.time()),
            }
            for row, body in part
        ]
        connection.execute(insert(deliveries), rows)
    cursor = max(get_fact(connection, CURSOR), time.time() - OVERLAP)
    set_fact(connection, CURSOR, cursor)
    delivered = deliveries.c.due.is_(None) & deliveries.c.error.is_(None)
    connection.execute(delete(deliveries).where(delivered, deliveries.c.happened < cursor))


def due(connection: Connection, limit: int) -> Sequence[Row[Any]]:
    query = select(deliveries).where(deliveries.c.due <= time.time())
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
