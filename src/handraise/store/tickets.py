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
from handraise.questions.types import Question
from handraise.store import news, reviews, routing, spending, ticket_closing
from handraise.store.backends.sql import unindexed
from handraise.store.counts import SpreadCounts
from handraise.store.database import Stored, backend_of, chunks
from handraise.store.questions import ID_LENGTH
from handraise.store.scopes import content_of
from handraise.store.tables import budgets, episodes, questions, tickets

IS_OPEN = tickets.c.closed.is_(None)
PRIORITY = tickets.c.worth - tickets.c.opened / DAY
"""The wrong answers that an answer is expected to save, and one more for each day of waiting."""
Index("ix_tickets_queue", *tickets.c["closed", "worth", "opened", "question"])  # ranks without the rows
_WITH_QUESTIONS = select(tickets, questions.c.body).join_from(tickets, questions)
_GET = _WITH_QUESTIONS.where(tickets.c.id == bindparam("id"))
_CHANGE = update(tickets).where(tickets.c.id == bindparam("of"))
_OF_QUESTIONS = select(tickets).where(tickets.c.question.in_(bindparam("keys")))
_BUDGETS = SpreadCounts(budgets, "budget")
_BLIND_KINDS = ("label", "tags", "choice")
IS_BLIND = (tickets.c.reason == "audit") & tickets.c.kind.in_(_BLIND_KINDS)


def is_blind(reason: str | None, kind: str | None) -> bool:
    """An audit of a label or choice shows nothing of the team's, so that no quick accept can pass it."""
    return reason == "audit" and kind in _BLIND_KINDS


def ticket_id(question_key: str) -> str:
    return question_key[:ID_LENGTH]


def locks_of(*asked: Question) -> set[str]:
    """For a write that may change these questions' tickets."""
    return {name for question in asked for name in (question.key, content_of(question))}


@dataclass(frozen=True, slots=True)
class Caps:
    budget: float | None = None
    daily_asks: int | None = None

    @property
    def are_set(self) -> bool:
        return self.budget is not None or self.daily_asks is not None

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
        admitted, asked = _BUDGETS.of(connection, self.budget)
        return int(max(0, math.floor(self.budget * admitted + 1e-9) - asked))

    def left_today(self, connection: Connection) -> float:
        if self.daily_asks is None:
            return math.inf
        return int(max(0, self.daily_asks - spending.spent_on(connection, clock.today()).asked))

    def left(self, connection: Connection) -> float:
        """In a write, until whose end nobody else can spend it."""
        if self.are_set:
            backend_of(connection).lock_common(connection)
        return min(self.budget_left(connection), self.left_today(connection))

    def _add_to_budget(self, connection: Connection, **counts: int) -> None:
        if self.budget is not None and any(counts.values()):
            _BUDGETS.add(connection, self.budget, **counts)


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
