"""Whose ticket is whose: the routes, and the people to whom a route or a colleague has given each ticket.

An assignment only says who is offered a ticket. Anyone may answer it, and it is everyone's again once none of
its people is going to.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Float,
    Select,
    Table,
    bindparam,
    delete,
    exists,
    select,
)

from handraise import clock
from handraise.clock import DAY
from handraise.questions.chat import TOOL
from handraise.questions.json_values import parse
from handraise.questions.names import matches
from handraise.store.backends.sql import JsonField, Text, insert_new
from handraise.store.database import Stored, chunks
from handraise.store.reviews import reviews, skips
from handraise.store.tables import metadata, question_column, questions, tickets
from handraise.store.tokens import tokens

Subject = Literal["topic", "label", "tool"]
EVERYONE = ""
"""The assignee of a ticket that was passed back to all, which keeps the routes from taking it again."""
LONGEST_ASSIGNMENT = DAY

routes = Table(
    "routes",
    metadata,
    *(Column(name, Text, primary_key=True) for name in ("reviewer", "subject", "pattern")),
)

assignees = Table(
    "assignees",
    metadata,
    question_column(primary_key=True),
    Column("reviewer", Text, primary_key=True),
    Column("since", Float, nullable=False, index=True),
    Column("passed_by", Text),  # null if a route chose
    Column("note", Text),
)

_ROUTES = select(routes).order_by(*routes.c)
_PASSED = assignees.c.passed_by.is_not(None)
_SHUT_OUT = select(tokens.c.name).where(tokens.c.revoked.is_not(None) | (tokens.c.role == "application"))
_DROP = delete(assignees).where(
    assignees.c.question == bindparam("of"), assignees.c.reviewer == bindparam("to"), ~_PASSED
)


def all_routes(connection: Connection) -> Sequence[Stored]:
    return connection.execute(_ROUTES).all()


def set_routes(connection: Connection, reviewer: str, wanted: Iterable[tuple[Subject, str]]) -> None:
    """They replace the reviewer's earlier ones, and hold for the tickets that wait already."""
    connection.execute(delete(routes).where(routes.c.reviewer == reviewer))
    if rows := [{"reviewer": reviewer, "subject": subject, "pattern": text} for subject, text in wanted]:
        connection.execute(insert_new(routes), rows)
    second = tickets.c.question.in_(select(reviews.c.question).where(reviews.c.wants_second))
    _assign(connection, all_routes(connection), tickets.c.closed.is_(None) | second)


def follow_routes(connection: Connection, chosen: ColumnElement[bool]) -> None:
    """For tickets that are new, or have new drafts. Those that a person has passed on stay where they are."""
    if found := all_routes(connection):
        _assign(connection, found, chosen)


def clear(connection: Connection, chosen: ColumnElement[bool]) -> None:
    """For tickets that are asked afresh. Who had one, and why, could give its earlier answer away."""
    keys = select(tickets.c.question).where(chosen)
    connection.execute(delete(assignees).where(assignees.c.question.in_(keys)))


def pass_on(connection: Connection, question: str, to: str, by: str, note: str) -> None:
    clear(connection, tickets.c.question == question)
    row = {"question": question, "reviewer": to, "since": clock.now(), "passed_by": by, "note": note}
    connection.execute(insert_new(assignees), row)


def last_pass(connection: Connection, question: str) -> Stored | None:
    return connection.execute(select(assignees).where(assignees.c.question == question, _PASSED)).first()


def times_passed(connection: Connection, keys: Iterable[str]) -> dict[str, float]:
    """When each of these questions' tickets was last passed on, if it was."""
    query = select(*assignees.c["question", "since"]).where(_PASSED)
    found = (connection.execute(query.where(assignees.c.question.in_(part))) for part in chunks(keys))
    return {key: since for rows in found for key, since in rows}


def in_force(deadline: float | None) -> Select[str]:
    """The questions of the assignments that keep a ticket from the others.

    One ends after a day or the deadline, and when its reviewer skips the ticket, loses their token, or has
    given the answer that is to get a second review.
    """
    question, reviewer = assignees.c.question, assignees.c.reviewer
    return select(question).where(
        assignees.c.since >= clock.now() - min(deadline or LONGEST_ASSIGNMENT, LONGEST_ASSIGNMENT),
        reviewer != EVERYONE,
        reviewer.not_in(_SHUT_OUT),
        ~exists().where(skips.c.question == question, skips.c.reviewer == reviewer),
        ~exists().where(
            reviews.c.question == question, reviews.c.reviewer == reviewer, reviews.c.wants_second
        ),
    )


def assigned(
    connection: Connection, keys: Iterable[str], deadline: float | None
) -> dict[str, tuple[str, ...]]:
    """Each ticket's people, by its question. A question with none is everyone's."""
    found: dict[str, tuple[str, ...]] = {}
    query = in_force(deadline).add_columns(assignees.c.reviewer).order_by(assignees.c.reviewer)
    for part in chunks(keys):
        for key, reviewer in connection.execute(query.where(assignees.c.question.in_(part))):
            found[key] = (*found.get(key, ()), reviewer)
    return found


def people(connection: Connection) -> list[str]:
    """Those with a token that may review, or with a route."""
    names = select(tokens.c.name).union(select(routes.c.reviewer)).subquery()
    return sorted(connection.scalars(select(names).where(names.c.name.not_in(_SHUT_OUT))))


def is_shut_out(connection: Connection, name: str) -> bool:
    """Whether the name is that of a revoked token, or of an application's."""
    return connection.scalar(_SHUT_OUT.where(tokens.c.name == name)) is not None


def _assign(connection: Connection, found: Sequence[Stored], chosen: ColumnElement[bool]) -> None:
    """An assignment that is still right keeps its time."""
    chosen &= ~exists().where(assignees.c.question == tickets.c.question, _PASSED).correlate(tickets)
    topic = JsonField(questions.c.body, "topic").label("topic")
    query = select(*tickets.c["question", "kind", "reason", "drafts"], topic).join_from(tickets, questions)
    wanted = {
        (ticket.question, route.reviewer)
        for ticket in connection.execute(query.where(chosen)).all()
        for subject, name in _subjects(ticket)
        for route in found
        if route.subject == subject and matches(name, [route.pattern])
    }
    keys = select(tickets.c.question).where(chosen)
    present = select(*assignees.c["question", "reviewer"]).where(assignees.c.question.in_(keys))
    had = {(key, reviewer) for key, reviewer in connection.execute(present)}
    if gone := [{"of": key, "to": reviewer} for key, reviewer in sorted(had - wanted)]:
        connection.execute(_DROP, gone)
    if new := [{"question": key, "reviewer": to, "since": clock.now()} for key, to in sorted(wanted - had)]:
        connection.execute(insert_new(assignees), new)


def _subjects(ticket: Stored) -> list[tuple[Subject, str]]:
    """Its topic, and the labels or tools of its best draft. An audit's label must stay secret."""
    found: list[tuple[Subject, str]] = [("topic", ticket.topic)] if ticket.topic else []
    answer = next((draft["answer"] for draft in ticket.drafts if draft["answer"]), None)
    if answer and ticket.kind == TOOL:
        found += [("tool", call["function"]["name"]) for call in parse(answer).get("tool_calls") or ()]
    elif answer and ticket.kind in ("label", "tags") and ticket.reason != "audit":
        found += [("label", label) for label in (parse(answer) if ticket.kind == "tags" else [answer])]
    return found
