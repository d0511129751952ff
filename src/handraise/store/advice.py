"""Advice that was given, which is also its long-term memory, and what people decided about it."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Float,
    ForeignKey,
    Table,
    exists,
    select,
)

from handraise import clock
from handraise.store.backends.sql import Integer, Json, OptionalJson, Text, insert_new
from handraise.store.database import Stored, chunks
from handraise.store.tables import metadata, questions, recalls

advice = Table(
    "advice",
    metadata,
    Column("id", Text, primary_key=True),
    Column("question", Text, ForeignKey("questions.key", ondelete="CASCADE"), nullable=False, index=True),
    Column("follows", Text, ForeignKey("advice.id", ondelete="CASCADE"), index=True),  # rejected or revised
    Column(
        "subject", Text, nullable=False, index=True
    ),  # memory stays within one scope and kind of catalogue
    Column("catalogue", Text),  # its path, or a name for rows in memory
    Column("budget", Float, index=True),
    Column("wish", Json, nullable=False),
    Column("method", Json, nullable=False),
    Column("body", Json, nullable=False),
    Column("answer", Text),
    Column("lesson", Text, nullable=False),
    Column("created", Float, nullable=False),
)

decisions = Table(
    "decisions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("advice", Text, ForeignKey("advice.id", ondelete="CASCADE"), nullable=False, unique=True),
    Column("person", Text),
    Column("shown", Float, nullable=False),
    Column("agrees", Boolean, nullable=False),
    Column("verified", Boolean, nullable=False),
    Column("accepted", Boolean, nullable=False),
    Column("traits", OptionalJson),
    Column("reason", Text, nullable=False),
    Column("created", Float, nullable=False),
    sqlite_autoincrement=True,
)


def add(connection: Connection, **values: Any) -> None:
    """Add advice, unless its id is taken."""
    connection.execute(insert_new(advice).values(**values, created=clock.now()))


def change(connection: Connection, id: str, **values: Any) -> None:
    connection.execute(advice.update().where(advice.c.id == id).values(values))


def get(connection: Connection, id: str) -> Stored | None:
    """With its scope, and `accepted` and `reason` if it was decided."""
    query = (
        select(advice, questions.c.scope, decisions.c.accepted, decisions.c.reason)
        .select_from(advice.join(questions).outerjoin(decisions))
        .where(advice.c.id == id)
    )
    return connection.execute(query).first()


def latest(connection: Connection, subject: str, count: int) -> Sequence[Stored]:
    """The newest that left something to learn from, with their questions and decisions."""
    query = (
        select(questions.c.body, advice.c.question, advice.c.answer, advice.c.lesson)
        .add_columns(decisions.c.accepted, decisions.c.reason)
        .select_from(advice.join(questions).outerjoin(decisions))
        .where(advice.c.subject == subject, advice.c.answer.is_not(None))
    )
    return connection.execute(query.order_by(advice.c.created.desc()).limit(count)).all()


def later_wishes(connection: Connection, subject: str, catalogue: str | None, count: int) -> Sequence[Any]:
    """Of the newest advice that followed other advice, over this catalogue if one is named."""
    query = select(advice.c.wish).where(advice.c.subject == subject, advice.c.follows.is_not(None))
    query = query.where(advice.c.catalogue == catalogue) if catalogue else query
    return connection.scalars(query.order_by(advice.c.created.desc()).limit(count)).all()


def follow_ups(connection: Connection, keys: set[str]) -> set[str]:
    """The requests that grew out of these, or out of advice that recalled them. They quote that advice."""
    found: set[str] = set()
    for part in chunks(keys):
        echoes = select(recalls.c.question).where(recalls.c.solved.in_(part))
        roots = select(advice.c.id).where(advice.c.question.in_(part) | advice.c.question.in_(echoes))
        columns = select(advice.c.id, advice.c.question)
        chain = columns.where(advice.c.follows.in_(roots)).cte(recursive=True)
        chain = chain.union(columns.join(chain, advice.c.follows == chain.c.id))
        found.update(connection.scalars(select(chain.c.question)))
    return found


def add_decision(connection: Connection, **values: Any) -> None:
    """The first decision on a piece of advice stands."""
    connection.execute(insert_new(decisions).values(**values, created=clock.now()))


def latest_decisions(connection: Connection, count: int) -> Sequence[Stored]:
    return connection.execute(select(decisions).order_by(decisions.c.id.desc()).limit(count)).all()


def was_admitted(connection: Connection, question: str, budget: float) -> bool:
    return bool(
        connection.scalar(select(exists().where(advice.c.question == question, advice.c.budget == budget)))
    )


def scope_of_named(connection: Connection, name: str) -> Stored | None:
    """The `id` and `scope` of the latest advice with this id, or with this ticket."""
    named = (advice.c.id == name) | advice.c.question.between(name, f"{name}g")
    query = select(advice.c.id, questions.c.scope).join_from(advice, questions).where(named)
    return connection.execute(query.order_by(advice.c.created.desc())).first()


def follower_of(connection: Connection, id: str) -> str | None:
    """The latest advice that was given after this one was rejected, explained or revised."""
    query = select(advice.c.id).where(advice.c.follows == id).order_by(advice.c.created.desc())
    follower: str | None = connection.scalar(query.limit(1))
    return follower


def latest_ids(connection: Connection, scope: str, count: int, skipped: int = 0) -> Sequence[str]:
    own = select(questions.c.scope).where(questions.c.key == advice.c.question).scalar_subquery()
    query = select(advice.c.id).where(own == scope).order_by(advice.c.created.desc(), advice.c.id)
    return connection.scalars(query.limit(count).offset(skipped)).all()
