"""Reviewers' hints. While the team works on one, its ticket stays open but is offered to nobody."""

from collections.abc import Sequence

from sqlalchemy import Column, Connection, Float, Index, Table, bindparam, insert, select, update

from handraise import clock
from handraise.store import jobs
from handraise.store.backends.sql import Integer, OptionalJson, Text
from handraise.store.database import Stored
from handraise.store.tables import metadata, question_column

LONGEST_OUTCOME = 600
"""Characters. It is indexed, and PostgreSQL limits an index's entries."""

hints = Table(
    "hints",
    metadata,
    Column("id", Integer, primary_key=True),
    question_column(),
    Column("text", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("created", Float, nullable=False),
    Column("outcome", Text, index=True),  # a sentence for the reviewer; null while the team works
    Column("drafts", OptionalJson),  # the ids of those that the ticket had
    Index("ix_hints_question", "question", "outcome"),
)

_OF = select(hints).where(hints.c.question == bindparam("question")).order_by(hints.c.id)


def add(connection: Connection, question: str, text: str, author: str, drafts: list[str]) -> None:
    """Store a hint, and queue it for the team."""
    values = {"question": question, "text": text, "author": author, "drafts": drafts, "created": clock.now()}
    id = connection.scalar(insert(hints).returning(hints.c.id), values)
    jobs.enqueue(connection, "hint", str(id), question=question)


def try_again(connection: Connection, hint: Stored) -> None:
    connection.execute(update(hints).where(hints.c.id == hint.id).values(outcome=None))
    jobs.enqueue(connection, "hint", str(hint.id), question=hint.question)


def of(connection: Connection, question: str) -> Sequence[Stored]:
    """A question's hints, the oldest first."""
    return connection.execute(_OF, {"question": question}).all()


def is_with_the_team(connection: Connection, question: str) -> bool:
    return any(hint.outcome is None for hint in of(connection, question))


def conclude(connection: Connection, id: int, outcome: str) -> None:
    connection.execute(update(hints).where(hints.c.id == id).values(outcome=outcome[:LONGEST_OUTCOME]))
