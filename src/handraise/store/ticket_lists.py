"""The inbox's lists of tickets, and the order in which they are offered."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, get_args

from sqlalchemy import ColumnElement, Connection, Select, case, exists, func, select

from handraise import clock
from handraise.questions.chat import TOOL
from handraise.store import holds
from handraise.store.backends.sql import unindexed
from handraise.store.database import Stored
from handraise.store.hints import hints
from handraise.store.questions import author_of
from handraise.store.reviews import reviews, skips
from handraise.store.tables import questions, tickets
from handraise.store.tickets import IS_OPEN, PRIORITY

View = Literal["waiting", "overdue", "second", "conflicts", "skipped", "hinted", "answered"]
VIEWS: tuple[View, ...] = get_args(View)

_HINTED = tickets.c.question.in_(select(hints.c.question).where(hints.c.outcome.is_(None)))
_MOST_PRESSING = (PRIORITY.desc(), tickets.c.worth.desc(), tickets.c.question)


def all_open(connection: Connection) -> Sequence[Stored]:
    """The tickets that wait for a person, each with its question's `body` and whether anyone `skipped` it."""
    skipped = exists().where(skips.c.question == tickets.c.question).label("skipped")
    query = select(tickets, questions.c.body, skipped).join_from(tickets, questions).where(IS_OPEN, ~_HINTED)
    return connection.execute(query.order_by(*_MOST_PRESSING)).all()


@dataclass(frozen=True, slots=True)
class TicketLists:
    """As one reviewer sees them, within one transaction."""

    connection: Connection
    reviewer: str
    deadline: float | None

    def count(self, view: View) -> int:
        keys = self._keys(view).order_by(None).subquery()
        return self.connection.scalar(select(func.count()).select_from(keys)) or 0

    def page(self, view: View, limit: int, offset: int = 0) -> list[Stored]:
        """Tickets, each with its question's `body` and its answer's `author`. Only tools' have `drafts`."""
        keys = self.connection.scalars(self._keys(view).limit(limit).offset(offset)).all()
        query = select(
            *tickets.c["id", "question", "kind", "reason", "worth", "opened", "closed"],
            case((tickets.c.kind == TOOL, tickets.c.drafts)).label("drafts"),
            questions.c.body,
            author_of(tickets.c.question).label("author"),
        ).join_from(tickets, questions)
        rows = {
            row.question: row for row in self.connection.execute(query.where(tickets.c.question.in_(keys)))
        }
        return [rows[key] for key in keys]

    def candidates(self, count: int) -> Sequence[str]:
        """The questions to offer in turn: the one in hand, overdue ones, second reviews, then the rest."""
        held = holds.live(self.connection)
        in_hand = [key for key, hold in held.items() if holds.is_own(hold, self.reviewer)]
        own, free = tickets.c.question.in_(in_hand), tickets.c.question.not_in(held)
        second = self._keys("second")
        queries = [self._keys("waiting", few=True).where(own), second.where(own)]
        if self.deadline:
            queries.append(self._keys("overdue").where(free, ~self._skipped))
        queries += [second.where(free), self._keys("waiting").where(free)]
        keys = (key for query in queries for key in self.connection.scalars(query.limit(count)).all())
        return list(islice(keys, count))

    @property
    def _skipped(self) -> ColumnElement[bool]:
        return tickets.c.question.in_(select(skips.c.question).where(skips.c.reviewer == self.reviewer))

    def _keys(self, view: View, few: bool = False) -> Select[str]:
        """With `few`, another condition will pick the rows, so the index of open tickets is passed by."""
        keys, flagged = select(tickets.c.question), select(reviews.c.question)
        is_open = unindexed(tickets.c.closed).is_(None) if few or view in ("skipped", "hinted") else IS_OPEN
        late = unindexed(tickets.c.opened) < clock.now() - (self.deadline or 0)
        others_first = flagged.where(reviews.c.wants_second, reviews.c.reviewer != self.reviewer)
        second = tickets.c.question.in_(others_first)
        match view:
            case "waiting":
                order = (late.desc(), *_MOST_PRESSING) if self.deadline else _MOST_PRESSING
                return keys.where(is_open, ~_HINTED, ~self._skipped).order_by(*order)
            case "overdue":
                overdue = late if self.deadline else tickets.c.id.is_(None)
                return keys.where(is_open, ~_HINTED, overdue).order_by(*_MOST_PRESSING)
            case "hinted":
                return keys.where(is_open, _HINTED).order_by(*_MOST_PRESSING)
            case "skipped":
                return keys.where(self._skipped, is_open | second).order_by(*_MOST_PRESSING)
            case "second":
                return keys.where(second, ~self._skipped).order_by(unindexed(tickets.c.closed))
            case "conflicts":
                disputed = tickets.c.question.in_(flagged.where(reviews.c.disputed))
                return keys.where(disputed).order_by(unindexed(tickets.c.closed))
            case "answered":
                latest = (column.desc() for column in tickets.c["closed", "worth", "opened", "question"])
                return keys.where(tickets.c.closed.is_not(None)).order_by(*latest)
