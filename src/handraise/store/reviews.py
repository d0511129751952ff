"""Reviewers at work: who looks at which ticket, what each has passed over, and all that each has said."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Float,
    Index,
    Row,
    Table,
    bindparam,
    delete,
    insert,
    select,
    update,
)

from handraise.store.backends.sql import Integer, Text
from handraise.store.tables import metadata, question_column

# A browser can vanish without a word, so its lease is timed, where a process's lasts with its lock.
holds = Table(
    "holds",
    metadata,
    question_column(primary_key=True),
    Column("reviewer", Text, nullable=False, index=True),
    Column("since", Float, nullable=False),
    Column("until", Float, nullable=False),
)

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
    Column("settled", Float),
    Column("undone", Float),
    Column("seconds", Float),  # for which the reviewer held the ticket
    Column("created", Float, nullable=False),
    Index("ix_reviews_role", "role", "id"),
    sqlite_autoincrement=True,
)

_HOLD = select(holds).where(holds.c.question == bindparam("question"), holds.c.until > bindparam("now"))
_OF = select(reviews).where(reviews.c.question == bindparam("question")).order_by(reviews.c.id)


def holder(connection: Connection, question: str) -> Row[Any] | None:
    return connection.execute(_HOLD, {"question": question, "now": time.time()}).first()


def hold(connection: Connection, question: str, reviewer: str, seconds: float) -> bool:
    """Take or renew a lease, unless another reviewer has it. Each holds one ticket at a time."""
    now, held = time.time(), holder(connection, question)
    if held and held.reviewer != reviewer:
        return False
    connection.execute(delete(holds).where((holds.c.question == question) | (holds.c.reviewer == reviewer)))
    times = {"since": held.since if held else now, "until": now + seconds}
    connection.execute(insert(holds), {"question": question, "reviewer": reviewer} | times)
    return True


def release(connection: Connection, question: str, reviewer: str) -> float | None:
    """End the reviewer's lease, and give the seconds that it lasted. None if it had run out."""
    own = delete(holds).where(holds.c.question == question, holds.c.reviewer == reviewer)
    held, now = connection.execute(own.returning(holds)).first(), time.time()
    return now - held.since if held and held.until > now else None


def set_skipped(connection: Connection, question: str, reviewer: str, skipped: bool) -> None:
    connection.execute(delete(skips).where(skips.c.question == question, skips.c.reviewer == reviewer))
    if skipped:
        connection.execute(insert(skips), {"question": question, "reviewer": reviewer})


def add(connection: Connection, **values: Any) -> Row[Any]:
    flags = {"general": False, "wants_second": False, "disputed": False}
    return connection.execute(insert(reviews).returning(reviews), flags | values).one()


def of(connection: Connection, question: str) -> Sequence[Row[Any]]:
    """The oldest first."""
    return connection.execute(_OF, {"question": question}).all()


def change(connection: Connection, *where: ColumnElement[bool], **values: Any) -> None:
    connection.execute(update(reviews).where(*where).values(values))


def settle(connection: Connection, question: str, reviewer: str, now: float) -> None:
    open_disputes = (reviews.c.question == question, reviews.c.disputed)
    change(connection, *open_disputes, disputed=False, settled_by=reviewer, settled=now)
