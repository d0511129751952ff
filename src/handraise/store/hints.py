"""Reviewers' hints. While the team works on one, its ticket stays open but is out of the queue."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Column,
    Connection,
    Float,
    Index,
    Row,
    Table,
    bindparam,
    exists,
    insert,
    select,
    update,
)

from handraise.errors import InputError
from handraise.store.backends.sql import Integer, Text
from handraise.store.leases import is_held
from handraise.store.tables import metadata, question_column, tickets

MAX_HINT_CHARACTERS = 4_000

hints = Table(
    "hints",
    metadata,
    Column("id", Integer, primary_key=True),
    question_column(),
    Column("text", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("created", Float, nullable=False),
    Column("lease", Text),
    Column("outcome", Text, index=True),  # a sentence for the reviewer; null while the team works
    Index("ix_hints_question", "question", "outcome"),
)

WITH_THE_TEAM = exists().where(hints.c.question == tickets.c.question, hints.c.outcome.is_(None))
"""True of a ticket whose hint the team has yet to try. A queue of tickets leaves these out."""
_UNTRIED = select(hints).where(hints.c.outcome.is_(None)).order_by(hints.c.id)
_OF = select(hints).where(hints.c.question == bindparam("question")).order_by(hints.c.id)


def send_hint(connection: Connection, ticket: str, hint: str, author: str) -> None:
    """Have the team try an open ticket again. Call `Service.wake` once the transaction has ended."""
    if not 0 < len(hint.strip()) <= MAX_HINT_CHARACTERS:
        raise InputError(f"a hint must have 1 to {MAX_HINT_CHARACTERS:,} characters")
    if any("\ud800" <= character <= "\udfff" for character in hint):
        raise InputError("the hint is not valid Unicode text")
    query = select(tickets.c.question, tickets.c.reason, tickets.c.closed, WITH_THE_TEAM.label("away"))
    row = connection.execute(query.where(tickets.c.id == ticket)).first()
    if row is None or row.closed is not None:
        raise InputError(f"no open ticket has the id {ticket!r}")
    if row.reason == "audit":
        raise InputError("an audit checks the team, so it needs your own answer and takes no hint")
    if row.away:
        raise InputError("the team is still working on an earlier hint for this ticket")
    connection.execute(
        insert(hints).values(question=row.question, text=hint.strip(), author=author, created=time.time())
    )


def of(connection: Connection, question: str) -> Sequence[Row[Any]]:
    """A question's hints, the oldest first."""
    return connection.execute(_OF, {"question": question}).all()


def free(connection: Connection) -> list[Row[Any]]:
    """Those that are untried and in no worker's hands."""
    return [row for row in connection.execute(_UNTRIED).all() if not is_held(connection, row.lease)]


def change(connection: Connection, id: int, **values: Any) -> None:
    connection.execute(update(hints).where(hints.c.id == id).values(values))
