"""The inbox's lists of tickets, and the order in which they are offered."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Literal, get_args

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    case,
    exists,
    false,
    func,
    literal,
    select,
)

from handraise import clock
from handraise.questions.chat import TOOL
from handraise.store import holds, routing
from handraise.store.backends.sql import Folded, Text, unindexed
from handraise.store.database import Stored
from handraise.store.hints import hints
from handraise.store.questions import author_of, text_of_answer
from handraise.store.reviews import reviews, skips
from handraise.store.routing import assignees
from handraise.store.tables import aliases, answers, questions, tickets
from handraise.store.tickets import IS_BLIND, IS_OPEN, PRIORITY, get
from handraise.store.word_search import has_words, question_has_words

View = Literal["waiting", "overdue", "second", "conflicts", "others", "skipped", "hinted", "answered"]
VIEWS: tuple[View, ...] = get_args(View)

_HINTED = tickets.c.question.in_(select(hints.c.question).where(hints.c.outcome.is_(None)))
_MOST_PRESSING = (PRIORITY.desc(), tickets.c.worth.desc(), tickets.c.question)
_LATEST = [column.desc() for column in tickets.c["closed", "worth", "opened", "question"]]
_WANT_SECOND = select(reviews.c.question).where(reviews.c.wants_second)
_UNDER_AUDIT = (
    select(questions.c.content).join_from(tickets, questions).where(IS_OPEN, IS_BLIND).correlate(None)
)
_AUDITED_ELSEWHERE = tickets.c.question.in_(
    select(questions.c.key).where(questions.c.content.in_(_UNDER_AUDIT)).correlate(None)
)
"""The same question awaits a blind audit in another scope."""


@dataclass(frozen=True, slots=True)
class TicketSearch:
    """A ticket must meet all that is given."""

    words: str = ""
    """Of its question, context or topic; or its id, or its row's."""
    answer: str = ""
    """Words of the answer that stands."""
    reviewer: str = ""
    """Who has answered it, or has it now."""

    def __bool__(self) -> bool:
        return bool(f"{self.words}{self.answer}{self.reviewer}".strip())


NO_SEARCH = TicketSearch()


def all_open(connection: Connection) -> Sequence[Stored]:
    """The tickets that wait for a person, each with its question's `body` and whether anyone `skipped` it."""
    skipped = exists().where(skips.c.question == tickets.c.question).label("skipped")
    query = select(tickets, questions.c.body, skipped).join_from(tickets, questions).where(IS_OPEN, ~_HINTED)
    return connection.execute(query.order_by(*_MOST_PRESSING)).all()


def unfinished(connection: Connection) -> list[Stored]:
    """The tickets that are open or await a second review, in brief, and whether each is `hinted`."""
    query = select(*tickets.c["id", "question", "opened", "closed"], _HINTED.label("hinted"))
    conditions = (IS_OPEN, tickets.c.question.in_(_WANT_SECOND) & unindexed(tickets.c.closed).is_not(None))
    return [
        row for each in conditions for row in connection.execute(query.where(each).order_by(*_MOST_PRESSING))
    ]


@dataclass(frozen=True)
class TicketLists:
    """As one reviewer sees them, within one transaction. The view None has all tickets."""

    connection: Connection
    reviewer: str
    deadline: float | None

    def count(self, view: View | None) -> int:
        keys = self._keys(view).order_by(None).subquery()
        return self.connection.scalar(select(func.count()).select_from(keys)) or 0

    def page(self, view: View | None, limit: int, offset: int) -> list[str]:
        """The keys of their questions."""
        return list(self.connection.scalars(self._keys(view).limit(limit).offset(offset)))

    def found(
        self, view: View | None, search: TicketSearch, limit: int, offset: int
    ) -> tuple[list[str], int]:
        """A page's keys, and how many there are in all. One pass over the texts gives both."""
        conditions = []
        if words := search.words.strip():
            conditions.append(self._is_about(words))
        if search.answer.strip():
            conditions.append(self._is_answered_with(search.answer))
        if name := search.reviewer.strip():
            conditions.append(self._is_reviewed_by(name))
        query = self._keys(view).where(*conditions).add_columns(func.count().over())
        page = self.connection.execute(query.limit(limit).offset(offset)).all()
        counted = page or (self.connection.execute(query.limit(1)).all() if offset else ())
        return [key for key, _ in page], counted[0][1] if counted else 0

    def rows(self, keys: Sequence[str]) -> list[Stored]:
        """Tickets, each with its question's `body`, `answer` and `author`. Only tools' have `drafts`."""
        query = select(
            *tickets.c["id", "question", "kind", "reason", "worth", "opened", "closed"],
            case((tickets.c.kind == TOOL, tickets.c.drafts)).label("drafts"),
            questions.c.body,
            author_of(tickets.c.question).label("author"),
            self._answer.label("answer"),
            tickets.c.question.in_(_WANT_SECOND).label("wants_second"),
        ).join_from(tickets, questions)
        rows = {
            row.question: row for row in self.connection.execute(query.where(tickets.c.question.in_(keys)))
        }
        return [rows[key] for key in keys]

    def candidates(self, count: int) -> Sequence[str]:
        """The questions to offer in turn: the one in hand, overdue ones, second reviews, then the rest.

        Of the rest, those that are assigned to this reviewer come before those that anyone can take.
        """
        held = holds.live(self.connection)
        in_hand = [key for key, hold in held.items() if holds.is_own(hold, self.reviewer)]
        own, free = tickets.c.question.in_(in_hand), tickets.c.question.not_in(held)
        second = self._keys("second")
        queries = [self._keys("waiting", few=True).where(own), second.where(own)]
        if self.deadline:
            queries.append(self._keys("overdue").where(free, ~self._skipped, ~self._with_others))
        queries.append(second.where(free))
        if self._has_assignments:
            queries.append(self._keys("waiting", few=True).where(free, self._assigned_to(self.reviewer)))
        queries.append(self._keys("waiting").where(free))
        keys = (key for query in queries for key in self.connection.scalars(query.limit(count)).all())
        return list(dict.fromkeys(islice(keys, count)))

    @property
    def _skipped(self) -> ColumnElement[bool]:
        return tickets.c.question.in_(select(skips.c.question).where(skips.c.reviewer == self.reviewer))

    @property
    def _second(self) -> ColumnElement[bool]:
        return tickets.c.question.in_(_WANT_SECOND.where(reviews.c.reviewer != self.reviewer))

    @cached_property
    def _has_assignments(self) -> bool:
        return self.connection.scalar(routing.in_force(self.deadline).limit(1)) is not None

    def _assigned_to(self, name: str) -> ColumnElement[bool]:
        return tickets.c.question.in_(routing.in_force(self.deadline).where(assignees.c.reviewer == name))

    @property
    def _with_others(self) -> ColumnElement[bool]:
        if not self._has_assignments:
            return false()
        return tickets.c.question.in_(routing.in_force(self.deadline)) & ~self._assigned_to(self.reviewer)

    @property
    def _answer(self) -> ColumnElement[Any]:
        """A person's, or else the team's. It is null while this reviewer may have to answer unaided."""
        given = func.coalesce(text_of_answer(tickets.c.question), tickets.c.released, type_=Text)
        return case((unindexed(tickets.c.closed).is_not(None) & ~self._second & ~_AUDITED_ELSEWHERE, given))

    def _is_about(self, words: str) -> ColumnElement[bool]:
        if get(self.connection, words):
            return tickets.c.id == words
        named = select(aliases.c.question).where(aliases.c.id == words)
        worded = select(questions.c.key).where(question_has_words(words, "text", "context", "topic"))
        return tickets.c.question.in_(named.union_all(worded))

    def _is_answered_with(self, words: str) -> ColumnElement[bool]:
        """Which answer stands is looked up only where some answer has the words."""
        given = select(answers.c.question).where(has_words(words, answers.c.text))
        released = select(tickets.c.question).where(
            tickets.c.released.is_not(None), has_words(words, tickets.c.released)
        )
        may_be = tickets.c.question.in_(given.union_all(released.correlate(None)))
        return may_be & has_words(words, self._answer)

    def _is_reviewed_by(self, name: str) -> ColumnElement[bool]:
        def is_theirs(column: ColumnElement[Any]) -> ColumnElement[bool]:
            return Folded(func.coalesce(column, "")) == Folded(literal(name, Text))

        key = unindexed(tickets.c.question)
        assigned = routing.in_force(self.deadline).where(is_theirs(assignees.c.reviewer))
        reviewed = select(reviews.c.question).where(is_theirs(reviews.c.reviewer), reviews.c.undone.is_(None))
        answered = select(answers.c.question).where(is_theirs(answers.c.author))
        has_now = key.in_(assigned) & (IS_OPEN | key.in_(_WANT_SECOND))
        stands = key.in_(answered) & is_theirs(author_of(tickets.c.question))
        return has_now | (~IS_OPEN & (key.in_(reviewed) | stands))

    def _keys(self, view: View | None, few: bool = False) -> Select[str]:
        """With `few`, another condition will pick the rows, so the index of open tickets is passed by."""
        keys, second, others = select(tickets.c.question), self._second, self._with_others
        is_open = unindexed(tickets.c.closed).is_(None) if few or view in ("skipped", "hinted") else IS_OPEN
        late = unindexed(tickets.c.opened) < clock.now() - (self.deadline or 0)
        match view:
            case "waiting":
                order = (late.desc(), *_MOST_PRESSING) if self.deadline else _MOST_PRESSING
                return keys.where(is_open, ~_HINTED, ~self._skipped, ~others).order_by(*order)
            case "overdue":
                overdue = late if self.deadline else tickets.c.id.is_(None)
                return keys.where(is_open, ~_HINTED, overdue).order_by(*_MOST_PRESSING)
            case "hinted":
                return keys.where(is_open, _HINTED).order_by(*_MOST_PRESSING)
            case "others":
                return keys.where(others, (is_open & ~_HINTED) | second).order_by(*_MOST_PRESSING)
            case "skipped":
                return keys.where(self._skipped, is_open | second).order_by(*_MOST_PRESSING)
            case "second":
                return keys.where(second, ~self._skipped, ~others).order_by(unindexed(tickets.c.closed))
            case "conflicts":
                disputed = tickets.c.question.in_(select(reviews.c.question).where(reviews.c.disputed))
                return keys.where(disputed).order_by(unindexed(tickets.c.closed))
            case "answered":
                return keys.where(tickets.c.closed.is_not(None)).order_by(*_LATEST)
            case None:
                return keys.order_by(_LATEST[0].nulls_first(), *_LATEST[1:])
