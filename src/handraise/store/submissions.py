"""The service's queue: questions that applications have submitted, and what they said of the answers."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Float,
    ForeignKey,
    Index,
    Row,
    Table,
    bindparam,
    delete,
    exists,
    insert,
    select,
    update,
)

from handraise.store.backends.sql import Integer, Text
from handraise.store.database import chunks, unindexed
from handraise.store.leases import is_held
from handraise.store.tables import episodes, metadata, question_column

AFTER_NEWS = 0.15
"""Seconds by which the reviewer's next page goes first. Results show an answer without waiting for a turn."""

submissions = Table(
    "submissions",
    metadata,
    Column("id", Text, primary_key=True),  # also its episode's key
    question_column(index=True),
    Column("content", Text, nullable=False, index=True),
    Column("caller", Text, nullable=False),
    Column("idempotency", Text, unique=True),
    Column("body", Text, nullable=False),
    Column("created", Float, nullable=False),
    Column("queue", Text, nullable=False),  # `serve` and `mcp` each work on their own, by their own settings
    Column("due", Float),  # when a worker is to take it; null while there is nothing to do
    Column("lease", Text, index=True),
    Column("retries", Integer, nullable=False),  # left, should the models be unavailable
    Column("error", Text),
    Column("overdue", Boolean, nullable=False),  # its provisional answer was released at the deadline
    Index("ix_submissions_due", "queue", "due"),
)

feedback = Table(
    "feedback",
    metadata,
    Column("submission", Text, ForeignKey("submissions.id", ondelete="CASCADE"), primary_key=True),
    question_column(),
    Column("correct", Boolean, nullable=False),
    Column("answer", Text),
    Column("comment", Text, nullable=False),
    Column("referred", Boolean, nullable=False),  # it put the question to a reviewer
    Column("created", Float, nullable=False),
    Index("ix_feedback_question", "question", "referred"),
)

_WITH_EPISODE = (
    select(submissions, episodes.c.body.label("episode"), episodes.c.batch)
    .outerjoin(episodes, episodes.c.key == submissions.c.id)
    .where(submissions.c.id == bindparam("id"))
)
_FREE = (
    select(submissions)
    .where(submissions.c.due <= bindparam("now"), unindexed(submissions.c.lease).is_(None))
    .where(submissions.c.queue == bindparam("queue"))
    .order_by(submissions.c.due)
    .limit(bindparam("count"))
)
_WAITS = exists().where(episodes.c.key == submissions.c.id, unindexed(episodes.c.stage) == "waiting")
_LEASES = select(submissions.c.lease).where(submissions.c.lease > "").distinct()
_CHANGE = update(submissions).where(submissions.c.id == bindparam("of"))
_FINISH = _CHANGE.where(submissions.c.due == bindparam("was_due"))


def add(connection: Connection, **values: Any) -> None:
    connection.execute(insert(submissions), {"created": time.time(), "overdue": False} | values)


def get(connection: Connection, id: str) -> Row[Any] | None:
    """With its episode's body and batch, once it has one."""
    return connection.execute(_WITH_EPISODE, {"id": id}).first()


def latest_on(connection: Connection, ticket: str, caller: str | None) -> str | None:
    """The id of the last submission of the question that has this ticket."""
    query = select(submissions.c.id).where(submissions.c.question.between(ticket, f"{ticket}g"))
    query = query if caller is None else query.where(submissions.c.caller == caller)
    found: str | None = connection.scalar(query.order_by(submissions.c.created.desc()).limit(1))
    return found


def sent_as(connection: Connection, idempotency: str) -> Row[Any] | None:
    return connection.execute(select(submissions).where(submissions.c.idempotency == idempotency)).first()


def change(connection: Connection, ids: Iterable[str], **values: Any) -> None:
    if rows := [{"of": id} | values for id in ids]:
        connection.execute(_CHANGE, rows)


def free(connection: Connection, queue: str, count: int) -> Sequence[Row[Any]]:
    """Those that are due and in no worker's hands, the oldest first."""
    return connection.execute(_FREE, {"queue": queue, "now": time.time(), "count": count}).all()


def at_rest(connection: Connection, ids: Iterable[str]) -> set[str]:
    """Those of these on which the team has nothing to do."""
    query = select(submissions.c.id).where(unindexed(submissions.c.due).is_(None))
    return {id for part in chunks(ids) for id in connection.scalars(query.where(submissions.c.id.in_(part)))}


def is_full(connection: Connection, queue: str, caller: str, most: int) -> bool:
    """Whether so many of a caller's await drafts. The index alone rules that out, unless many are due."""
    due = select(submissions.c.due).where(submissions.c.queue == queue, submissions.c.due > 0)
    tests = (due, due.where(submissions.c.caller == caller, ~_WAITS))
    return all(connection.scalar(query.offset(most - 1).limit(1)) for query in tests)


def finish(connection: Connection, claimed: Row[Any], **values: Any) -> None:
    """End a worker's turn. If the submission fell due again meanwhile, it stays so."""
    connection.execute(_FINISH, {"of": claimed.id, "was_due": claimed.due} | values)
    change(connection, [claimed.id], lease=None)


def retry_if_failed(connection: Connection, id: str, retries: int) -> None:
    failed = exists().where(episodes.c.key == id, unindexed(episodes.c.stage) == "failed")
    stopped = submissions.c.due.is_(None) & (failed | submissions.c.error.is_not(None))
    connection.execute(
        _CHANGE.where(stopped), {"of": id, "due": time.time(), "error": None, "retries": retries}
    )


def abandoned(connection: Connection) -> list[str]:
    """The leases of workers that have died."""
    return [lease for lease in connection.scalars(_LEASES) if not is_held(connection, lease)]


def release(connection: Connection, leases: Iterable[str]) -> None:
    for part in chunks(leases):
        connection.execute(update(submissions).where(submissions.c.lease.in_(part)).values(lease=None))


def questions_of(connection: Connection, where: ColumnElement[bool]) -> list[str]:
    return list(connection.scalars(select(submissions.c.question).where(where).distinct()))


def nudge(connection: Connection, questions: Iterable[str]) -> None:
    """Make due those submissions of these questions that are unfinished, since there is news for them."""
    unfinished = (
        update(submissions)
        .where(_WAITS | submissions.c.due.is_not(None))
        .values(due=time.time() + AFTER_NEWS)
    )
    for part in chunks(questions):
        connection.execute(unfinished.where(submissions.c.question.in_(part)))


def put_feedback(connection: Connection, submission: str, **values: Any) -> None:
    """Later feedback on one submission replaces the earlier."""
    connection.execute(delete(feedback).where(feedback.c.submission == submission))
    connection.execute(insert(feedback).values(submission=submission, created=time.time(), **values))


def referrals(connection: Connection, question: str) -> Sequence[Row[Any]]:
    """The feedback that put this question to a reviewer."""
    return connection.execute(
        select(feedback).where(feedback.c.question == question, feedback.c.referred)
    ).all()
