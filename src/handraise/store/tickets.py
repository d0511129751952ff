"""Tickets: one for each question that was ever asked, opened within the caps."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Index,
    bindparam,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from handraise import clock
from handraise.clock import DAY
from handraise.store import news, reviews, routing, spending, ticket_closing
from handraise.store.backends.sql import unindexed
from handraise.store.database import Stored, chunks
from handraise.store.questions import ID_LENGTH
from handraise.store.tables import budgets, episodes, questions, tickets

IS_OPEN = tickets.c.closed.is_(None)
PRIORITY = tickets.c.worth - tickets.c.opened / DAY
"""The wrong answers that an answer is expected to save, and one more for each day of waiting."""
Index("ix_tickets_queue", *tickets.c["closed", "worth", "opened", "question"])  # ranks without the rows
_WITH_QUESTIONS = select(tickets, questions.c.body).join_from(tickets, questions)
_GET = _WITH_QUESTIONS.where(tickets.c.id == bindparam("id"))
_CHANGE = update(tickets).where(tickets.c.id == bindparam("of"))
_OF_QUESTIONS = select(tickets).where(tickets.c.question.in_(bindparam("keys")))
_OF_BUDGET = budgets.c.budget == bindparam("of")
_COUNTS = select(func.sum(budgets.c.admitted), func.sum(budgets.c.asked)).where(_OF_BUDGET)
_UNLOCKED = select(budgets.c.id).where(_OF_BUDGET).limit(1).with_for_update(skip_locked=True)
_COUNT = (
    update(budgets)
    .where(budgets.c.id == _UNLOCKED.correlate(None).scalar_subquery())
    .values(admitted=budgets.c.admitted + bindparam("questions"), asked=budgets.c.asked + bindparam("asks"))
)
_BLIND_KINDS = ("label", "tags", "choice")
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
        self._add_to_budget(connection, admitted=questions)

    def spend(self, connection: Connection, asks: int) -> None:
        """The caller has checked `left` in this transaction."""
        self._add_to_budget(connection, asked=asks)
        spending.add_asks(connection, clock.today(), asks)

    def budget_left(self, connection: Connection) -> float:
        """Asks that the budget still allows, over all runs that named it."""
        if self.budget is None:
            return math.inf
        admitted, asked = connection.execute(_COUNTS, {"of": self.budget}).one()
        return max(0, math.floor(self.budget * admitted + 1e-9) - asked) if admitted else 0

    def left_today(self, connection: Connection) -> float:
        if self.daily_asks is None:
            return math.inf
        return max(0, self.daily_asks - spending.asked_on(connection, clock.today()))

    def left(self, connection: Connection) -> float:
        return min(self.budget_left(connection), self.left_today(connection))

    def _add_to_budget(self, connection: Connection, admitted: int = 0, asked: int = 0) -> None:
        """To any of its rows that no other write holds, or to a new one."""
        added = {"of": self.budget, "questions": admitted, "asks": asked}
        if self.budget is not None and (admitted or asked) and not connection.execute(_COUNT, added).rowcount:
            connection.execute(insert(budgets), {"budget": self.budget, "admitted": admitted, "asked": asked})


def count_all(connection: Connection) -> int:
    return _count(connection)


def count_open(connection: Connection) -> int:
    return _count(connection, IS_OPEN)


def _count(connection: Connection, *where: ColumnElement[bool]) -> int:
    return connection.scalar(select(func.count()).select_from(tickets).where(*where)) or 0


def oldest_open(connection: Connection) -> float | None:
    """When it was opened."""
    opened: float | None = connection.scalar(select(func.min(tickets.c.opened)).where(IS_OPEN))
    return opened


def get(connection: Connection, id: str) -> Stored | None:
    """With its question's `body`."""
    return connection.execute(_GET, {"id": id}).first()


def is_open(connection: Connection, question: str) -> bool:
    ticket = existing(connection, [question]).get(question)
    return ticket is not None and ticket.closed is None


def existing(connection: Connection, keys: Iterable[str]) -> dict[str, Stored]:
    return {
        row.question: row
        for part in chunks(keys)
        for row in connection.execute(_OF_QUESTIONS, {"keys": part})
    }


def open_drafts(connection: Connection, kind: str) -> dict[str, Any]:
    """The drafts of each open ticket of this kind, by its id."""
    return dict(
        connection.execute(select(*tickets.c["id", "drafts"]).where(IS_OPEN, tickets.c.kind == kind)).all()
    )


def open_new(connection: Connection, caps: Caps, wanted: Sequence[Mapping[str, Any]]) -> None:
    """The caller has checked `caps.left` in this transaction. A question's closed ticket gives way."""
    shared: dict[str, Any] = {"opened": clock.now(), "unreadable": {}}
    for part in chunks(wanted):
        keys = [ticket["question"] for ticket in part]
        if closed := list(existing(connection, keys)):
            routing.clear(connection, tickets.c.question.in_(closed))
            connection.execute(delete(tickets).where(tickets.c.question.in_(closed)))
            reviews.clear_skips(connection, closed)
        connection.execute(insert(tickets), [{"id": ticket_id(t["question"]), **shared, **t} for t in part])
        routing.follow_routes(connection, tickets.c.question.in_(keys))
        caps.spend(connection, len(part))
        news.add(connection, keys)


def change(connection: Connection, ticket: str, **values: Any) -> None:
    connection.execute(_CHANGE, {"of": ticket, **values})
    if "drafts" in values:
        routing.follow_routes(connection, tickets.c.id == ticket)


def reopen(connection: Connection, ticket: str, **values: Any) -> None:
    """It counts as opened anew: its deadline starts again, and the webhook announces it."""
    if "drafts" in values:
        routing.clear(connection, tickets.c.id == ticket)
    change(connection, ticket, closed=None, released=None, opened=clock.now(), **values)


def withdraw(connection: Connection, keys: Iterable[str], released: str | None = None) -> None:
    """Close these questions' open tickets with no person's answer, but perhaps the team's. Audits stay."""
    for part in chunks(keys):
        ticket_closing.close(
            connection, part, "withdrawn", clock.now(), tickets.c.reason != "audit", released=released
        )


def releasable(connection: Connection, opened_by: float, count: int) -> dict[str, str]:
    """By question, the reasons of old open tickets on which someone waits, and for which there is a guess."""
    own = episodes.c.question == tickets.c.question
    waited_on = exists().where(own, unindexed(episodes.c.stage) == "waiting")
    guessed = exists().where(own, episodes.c.has_guess, episodes.c.ticket.is_not(None))
    old = (IS_OPEN, unindexed(tickets.c.opened) <= opened_by)
    query = select(*tickets.c["question", "reason"]).where(*old, waited_on, guessed)
    return dict(connection.execute(query.limit(count)).all())
