"""Closing tickets. Each leaves a span, which lasts from its opening and lies under its question's."""

from collections.abc import Sequence
from typing import Literal

from sqlalchemy import ColumnElement, Connection, update

from handraise import tracing
from handraise.store.backends.sql import unindexed
from handraise.store.tables import tickets

_CLOSE = (
    update(tickets)
    .where(unindexed(tickets.c.closed).is_(None))
    .returning(*tickets.c["id", "kind", "reason", "opened", "traceparent"])
)


def close(
    connection: Connection,
    questions: Sequence[str],
    outcome: Literal["answered", "withdrawn"],
    now: float,
    *where: ColumnElement[bool],
    released: str | None = None,
) -> None:
    """The open tickets of the questions with these keys. `released` is the team's own answer."""
    closed = connection.execute(
        _CLOSE.where(tickets.c.question.in_(questions), *where).values(closed=now, released=released)
    ).all()
    for ticket in closed if tracing.is_on() else ():
        about = {"id": ticket.id, "kind": ticket.kind, "reason": ticket.reason, "outcome": outcome}
        span = tracing.tracer.start_span(
            "ticket",
            tracing.context_of(ticket.traceparent),
            attributes={f"handraise.ticket.{name}": value for name, value in about.items()},
            start_time=int(ticket.opened * 1e9),
        )
        span.end(int(now * 1e9))
