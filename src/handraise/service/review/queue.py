"""The lists of tickets, and which one a reviewer gets next."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, get_args

from sqlalchemy import ColumnElement, Connection, Row, Select, func, select

from handraise.questions.types import Reason
from handraise.store import tables
from handraise.store.database import unindexed
from handraise.store.hints import hints
from handraise.store.questions import QUESTION, author_of
from handraise.store.reviews import holds, reviews, skips
from handraise.store.tables import questions
from handraise.store.tickets import IS_OPEN, PRIORITY
from handraise.team.answering import is_advice

View = Literal["waiting", "overdue", "second", "conflicts", "skipped", "hinted", "answered"]
VIEWS: tuple[View, ...] = get_args(View)
EXCERPT = 200
CANDIDATES = 32
_TICKET = tables.tickets.c
_HINTED = select(hints.c.question).where(hints.c.outcome.is_(None))


@dataclass(frozen=True, slots=True)
class Line:
    """A ticket in a list. It holds no draft and no answer, so a list can unblind nobody."""

    id: str
    question: str
    """Its start."""
    kind: str
    scope: str
    reason: Reason
    worth: float
    opened: float
    closed: float | None
    due: float | None
    overdue: bool
    held_by: str | None
    answered_by: str | None


@dataclass(frozen=True, slots=True)
class Queue:
    """As one reviewer sees it, within one transaction."""

    connection: Connection
    reviewer: str
    deadline: float | None

    def count(self, view: View) -> int:
        keys = self._keys(view).order_by(None).subquery()
        return self.connection.scalar(select(func.count()).select_from(keys)) or 0

    def lines(self, view: View, limit: int, offset: int = 0) -> list[Line]:
        keys = self.connection.scalars(self._keys(view).limit(limit).offset(offset)).all()
        holder = select(holds.c.reviewer).where(holds.c.question == _TICKET.question)
        query = select(
            *_TICKET["id", "question", "kind", "reason", "worth", "opened", "closed"],
            questions.c.body,
            author_of(_TICKET.question).label("author"),
            holder.where(holds.c.until > time.time()).scalar_subquery().label("holder"),
        ).join_from(tables.tickets, questions)
        rows = {row.question: row for row in self.connection.execute(query.where(_TICKET.question.in_(keys)))}
        return [self._line(rows[key]) for key in keys]

    def candidates(self) -> Sequence[str]:
        """The questions to offer in turn: the one in hand, overdue ones, second reviews, then the rest."""
        live = select(holds.c.question).where(holds.c.until > time.time())
        free = _TICKET.question.not_in(live.where(holds.c.reviewer != self.reviewer))
        own = _TICKET.question.in_(live.where(holds.c.reviewer == self.reviewer))
        waiting, second = self._keys("waiting"), self._keys("second")
        queries = [self._keys("waiting", few=True).where(own), second.where(own)]
        if self.deadline:
            queries.append(self._keys("overdue").where(free, self._unskipped))
        queries += [second.where(free), waiting.where(free)]
        keys = (key for query in queries for key in self.connection.scalars(query.limit(CANDIDATES)).all())
        return list(islice(keys, CANDIDATES))

    @property
    def _unskipped(self) -> ColumnElement[bool]:
        return _TICKET.question.not_in(select(skips.c.question).where(skips.c.reviewer == self.reviewer))

    def _keys(self, view: View, few: bool = False) -> Select[str]:
        """With `few`, another condition will pick the rows, so the index of open tickets is passed by."""
        keys, late = select(_TICKET.question), unindexed(_TICKET.opened) < time.time() - (self.deadline or 0)
        is_open = unindexed(_TICKET.closed).is_(None) if few or view in ("skipped", "hinted") else IS_OPEN
        here = keys.where(is_open, _TICKET.question.not_in(_HINTED))
        order = (PRIORITY.desc(), _TICKET.worth.desc(), _TICKET.question)
        if view == "waiting":
            return here.where(self._unskipped).order_by(*([late.desc()] if self.deadline else []), *order)
        if view == "overdue":
            return here.where(late if self.deadline else _TICKET.id.is_(None)).order_by(*order)
        if view == "hinted":
            return keys.where(is_open, _TICKET.question.in_(_HINTED)).order_by(*order)
        if view == "answered":
            return keys.where(_TICKET.closed.is_not(None)).order_by(
                _TICKET.closed.desc(), _TICKET.worth.desc(), _TICKET.opened.desc(), _TICKET.question.desc()
            )
        flagged = select(reviews.c.question)
        second = _TICKET.question.in_(
            flagged.where(reviews.c.wants_second, reviews.c.reviewer != self.reviewer)
        )
        if view == "skipped":
            own = _TICKET.question.in_(select(skips.c.question).where(skips.c.reviewer == self.reviewer))
            return keys.where(own, is_open | second).order_by(*order)
        if view == "second":
            return keys.where(second, self._unskipped).order_by(unindexed(_TICKET.closed))
        return keys.where(_TICKET.question.in_(flagged.where(reviews.c.disputed))).order_by(
            _TICKET.closed + 0
        )

    def _line(self, row: Row[*tuple[Any, ...]]) -> Line:
        question = QUESTION.validate_json(row.body)
        text = " ".join(question.text[: 4 * EXCERPT].split())
        return Line(
            row.id,
            text if len(text) <= EXCERPT else f"{text[: EXCERPT - 1]}…",
            "advice" if is_advice(question) else row.kind,
            question.scope,
            row.reason,
            row.worth,
            row.opened,
            row.closed,
            *due(row, self.deadline),
            row.holder,
            row.author if row.closed else None,
        )


def due(ticket: Row[*tuple[Any, ...]], deadline: float | None) -> tuple[float | None, bool]:
    """When an open ticket is due, and whether that has passed."""
    if deadline is None or ticket.closed is not None:
        return None, False
    return ticket.opened + deadline, ticket.opened + deadline < time.time()
