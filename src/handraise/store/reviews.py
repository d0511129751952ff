"""All that reviewers have said, and which tickets each has passed over."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Float,
    Index,
    Table,
    bindparam,
    delete,
    func,
    insert,
    select,
    update,
)

from handraise.store.backends.sql import Integer, Text
from handraise.store.database import Stored, chunks
from handraise.store.tables import metadata, question_column

skips = Table(
    "skips",
    metadata,
    Column("reviewer", Text, primary_key=True),
    question_column(primary_key=True, index=True),
)

reviews = Table(
    "reviews",
    metadata,
    Column("id", Integer, primary_key=True),
    question_column(index=True),
    Column("reviewer", Text, nullable=False),
    Column("action", Text, nullable=False),  # accept, edit or write
    Column("text", Text, nullable=False),
    Column("role", Text, nullable=False),  # first, correction, late or second
    Column("answer", Integer),  # the row of `answers` that it became
    Column("met", Integer),  # the answer that stood when it came
    Column("agrees", Boolean),  # with that one
    Column("general", Boolean, nullable=False),  # it marked the question as general
    Column("wants_second", Boolean, nullable=False, index=True),
    Column("disputed", Boolean, nullable=False, index=True),
    Column("settled_by", Text),
    Column("settled", Float),  # with no `settled_by`: its author's next answer took its place
    Column("undone", Float),
    Column("seconds", Float),  # for which the reviewer held the ticket
    Column("created", Float, nullable=False),
    Index("ix_reviews_role", "role", "id"),
    sqlite_autoincrement=True,
)

_OF = select(reviews).where(reviews.c.question == bindparam("question")).order_by(reviews.c.id)
_CHANGE = update(reviews).where(reviews.c.id == bindparam("of"))
_KEPT = reviews.c.undone.is_(None)


def set_skipped(connection: Connection, question: str, reviewer: str, skipped: bool) -> None:
    connection.execute(delete(skips).where(skips.c.question == question, skips.c.reviewer == reviewer))
    if skipped:
        connection.execute(insert(skips), {"question": question, "reviewer": reviewer})


def clear_skips(connection: Connection, questions: Iterable[str]) -> None:
    for part in chunks(questions):
        connection.execute(delete(skips).where(skips.c.question.in_(part)))


def add(connection: Connection, **values: Any) -> Stored:
    flags = {"general": False, "wants_second": False, "disputed": False}
    return connection.execute(insert(reviews).returning(reviews), flags | values).one()


def of(connection: Connection, question: str) -> Sequence[Stored]:
    """The oldest first."""
    return connection.execute(_OF, {"question": question}).all()


def change(connection: Connection, changed: Iterable[Stored], **values: Any) -> None:
    if rows := [{"of": review.id} | values for review in changed]:
        connection.execute(_CHANGE, rows)


def has_reviewed(connection: Connection, reviewer: str) -> bool:
    return connection.scalar(select(reviews.c.id).where(reviews.c.reviewer == reviewer).limit(1)) is not None


def second_reviews(connection: Connection) -> tuple[int, int]:
    """How many there are, and how many of them agreed with the first."""
    second = (reviews.c.role == "second", reviews.c.agrees.is_not(None), _KEPT)
    query = select(func.count(), func.count().filter(reviews.c.agrees)).where(*second)
    total, agreed = connection.execute(query).one()
    return total, agreed


def latest_seconds(connection: Connection, count: int) -> Sequence[float]:
    """What the latest first answers took, of those that were given while their ticket was held."""
    query = select(reviews.c.seconds).where(reviews.c.role == "first", reviews.c.seconds.is_not(None), _KEPT)
    return connection.scalars(query.order_by(reviews.c.id.desc()).limit(count)).all()
