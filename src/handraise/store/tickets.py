"""Tickets: one for each question that was ever asked, opened within the caps."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Index, Row, bindparam, delete, func, insert, select, update

from handraise.store import reviews
from handraise.store.database import chunks, get_fact, set_fact
from handraise.store.leases import is_held
from handraise.store.questions import ID_LENGTH
from handraise.store.tables import questions, tickets

DAY = 86400
IS_OPEN = tickets.c.closed.is_(None)
SKIPPED = "(skipped)"
"""Stands among a ticket's unreadable replies once a reviewer has passed it over."""
PRIORITY = tickets.c.worth - tickets.c.opened / DAY
"""The wrong answers that an answer is expected to save, and one more for each day of waiting."""
Index("ix_tickets_queue", *tickets.c["closed", "worth", "opened", "question"])  # ranks without the rows
_OF_QUESTIONS = select(tickets).where(tickets.c.question.in_(bindparam("keys")))
_BLIND_KINDS = ("label", "choice")
IS_BLIND = (tickets.c.reason == "audit") & tickets.c.kind.in_(_BLIND_KINDS)


def is_blind(reason: str | None, kind: str | None) -> bool:
    """An audit of a label or choice shows nothing of the team's, so that no quick accept can pass it."""
    return reason == "audit" and kind in _BLIND_KINDS


def ticket_id(question_key: str) -> str:
    return question_key[:ID_LENGTH]


@dataclass(frozen=True, slots=True)
class Caps:
    budget: float | None = None
    daily_asks: int | None = None

    def admit(self, connection: Connection, questions: int) -> None:
        """Count new questions, each of which adds its share to the budget."""
        if self.budget is not None and questions:
            name = f"admitted {self.budget}"
            set_fact(connection, name, get_fact(connection, name, 0) + questions)

    def budget_left(self, connection: Connection) -> float:
        """Asks that the budget still allows, over all runs that named it."""
        if self.budget is None:
            return math.inf
        allowed = math.floor(self.budget * get_fact(connection, f"admitted {self.budget}", 0) + 1e-9)
        return max(0, allowed - count(connection, tickets.c.budget == self.budget))

    def left_today(self, connection: Connection) -> float:
        if self.daily_asks is None:
            return math.inf
        return max(0, self.daily_asks - count(connection, tickets.c.opened >= time.time() // DAY * DAY))


def count(connection: Connection, *where: ColumnElement[bool]) -> int:
    return connection.scalar(select(func.count()).select_from(tickets).where(*where)) or 0


def existing(connection: Connection, keys: Iterable[str]) -> dict[str, Row[Any]]:
    return {
        row.question: row
        for part in chunks(keys)
        for row in connection.execute(_OF_QUESTIONS, {"keys": part})
    }


def open_within(connection: Connection, caps: Caps, wanted: Sequence[Mapping[str, Any]]) -> set[str]:
    """Open as many of these new tickets as the caps allow, in order, and give their questions' keys."""
    room = int(min(len(wanted), caps.budget_left(connection), caps.left_today(connection)))
    shared: dict[str, Any] = {"budget": caps.budget, "opened": time.time(), "unreadable": {}}
    for part in chunks(wanted[:room]):
        connection.execute(insert(tickets), [{"id": ticket_id(t["question"]), **shared, **t} for t in part])
    return {ticket["question"] for ticket in wanted[:room]}


def drop_closed(connection: Connection, keys: Iterable[str]) -> None:
    for part in chunks(keys):
        connection.execute(delete(tickets).where(tickets.c.question.in_(part), ~IS_OPEN))


def change(connection: Connection, ticket: str, **values: Any) -> None:
    connection.execute(update(tickets).where(tickets.c.id == ticket).values(values))


def reopen(connection: Connection, ticket: str, **values: Any) -> None:
    """It counts as opened anew: its deadline starts again, and the webhook announces it."""
    change(connection, ticket, closed=None, opened=time.time(), **values)


def find(connection: Connection, *where: ColumnElement[bool]) -> Sequence[Row[Any]]:
    """Tickets with their questions, the most pressing first."""
    query = select(tickets, questions.c.body).join_from(tickets, questions).where(*where)
    return connection.execute(
        query.order_by(PRIORITY.desc(), tickets.c.worth.desc(), tickets.c.question)
    ).all()


def claim(connection: Connection, ticket: str, worker: str) -> Row[Any] | None:
    """Lease a ticket, unless it is answered or someone else is looking at it."""
    row = next(iter(find(connection, tickets.c.id == ticket, IS_OPEN)), None)
    if row is None or (row.lease != worker and is_held(connection, row.lease)):
        return None
    if reviews.holder(connection, row.question):
        return None
    change(connection, ticket, lease=worker)
    return row


def hold(connection: Connection, question: str, reviewer: str, seconds: float) -> bool:
    """Lease a ticket for a time, unless someone else is looking at it."""
    worker = connection.scalar(select(tickets.c.lease).where(tickets.c.question == question))
    return not is_held(connection, worker) and reviews.hold(connection, question, reviewer, seconds)


def pass_over(connection: Connection, ticket: str) -> None:
    """Leave a ticket open without letting it hold back the next wave."""
    for row in find(connection, tickets.c.id == ticket):
        change(connection, ticket, unreadable=row.unreadable | {SKIPPED: ""})
