"""Questions that applications have submitted, and what they said of the answers."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Float,
    ForeignKey,
    Index,
    Table,
    bindparam,
    delete,
    func,
    insert,
    select,
    update,
)

from handraise import clock
from handraise.store import jobs
from handraise.store.backends.sql import Text
from handraise.store.database import Stored, chunks
from handraise.store.tables import episodes, metadata, question_column

RETRIES = 12
"""How often a patient submission is tried while the models are unavailable: for about half an hour."""

submissions = Table(
    "submissions",
    metadata,
    Column("id", Text, primary_key=True),  # also its episode's key
    question_column(index=True),
    Column("caller", Text, nullable=False),
    Column("idempotency", Text, unique=True),
    Column("body", Text, nullable=False),
    Column("created", Float, nullable=False),
    Column("queue", Text, nullable=False),
    Column("overdue", Boolean, nullable=False),  # its provisional answer was released at the deadline
    Column("collected", Float),  # when its caller first read a person's answer; for a call, see `polled`
    Column("traceparent", Text),  # the span of the request that brought it
    Index("ix_submissions_caller", "caller", "created"),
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

_ADD = insert(submissions)
_WITH_EPISODE = select(
    submissions, episodes.c.body.label("episode"), episodes.c.batch, episodes.c.stage
).outerjoin(episodes, episodes.c.key == submissions.c.id)
_GET = _WITH_EPISODE.where(submissions.c.id == bindparam("id"))


def add(connection: Connection, **values: Any) -> None:
    connection.execute(_ADD, {"created": clock.now(), "overdue": False} | values)


def enqueue(connection: Connection, id: str, retries: int = RETRIES, head_start: float = 0) -> None:
    """Give a submission a turn with the team. An id that is no submission's is passed over."""
    if stored := get(connection, id):
        about = {"question": stored.question, "queue": stored.queue, "caller": stored.caller}
        jobs.enqueue(connection, "submission", id, retries=retries, head_start=head_start, **about)


def get(connection: Connection, id: str) -> Stored | None:
    """With its `episode`'s body, `batch` and `stage`, once it has one."""
    return connection.execute(_GET, {"id": id}).first()


def sent_as(connection: Connection, idempotency: str) -> Stored | None:
    return connection.execute(_WITH_EPISODE.where(submissions.c.idempotency == idempotency)).first()


def latest_on(connection: Connection, ticket: str, caller: str | None) -> str | None:
    """The id of the last submission of the question that has this ticket."""
    query = select(submissions.c.id).where(submissions.c.question.between(ticket, f"{ticket}g"))
    query = query if caller is None else query.where(submissions.c.caller == caller)
    found: str | None = connection.scalar(query.order_by(submissions.c.created.desc()).limit(1))
    return found


def latest_of(connection: Connection, caller: str, count: int, among: int) -> Sequence[Stored]:
    """A caller's latest, and as many again that still wait, `among` so many of that caller's."""
    own = select(*submissions.c["id", "created"]).where(submissions.c.caller == caller)
    recent = own.order_by(submissions.c.created.desc()).limit(among).subquery()
    query = (
        select(recent, submissions.c.body, episodes.c.stage)
        .join_from(recent, submissions, submissions.c.id == recent.c.id)
        .outerjoin(episodes, episodes.c.key == recent.c.id)
        .order_by(recent.c.created.desc())
        .limit(count)
    )
    latest = connection.execute(query).all()
    older = query.where(episodes.c.stage == "waiting", recent.c.id.not_in([row.id for row in latest]))
    return [*latest, *connection.execute(older)]


def latest_episodes(connection: Connection, count: int) -> Iterable[str]:
    """The bodies of the latest submissions' episodes."""
    query = select(episodes.c.body).join_from(episodes, submissions, submissions.c.id == episodes.c.key)
    return connection.scalars(query.order_by(episodes.c.id.desc()).limit(count))


def mark_overdue(connection: Connection, ids: Iterable[str]) -> None:
    for part in chunks(ids):
        connection.execute(update(submissions).where(submissions.c.id.in_(part)).values(overdue=True))


def put_feedback(connection: Connection, submission: str, **values: Any) -> None:
    """Later feedback on one submission replaces the earlier."""
    connection.execute(delete(feedback).where(feedback.c.submission == submission))
    connection.execute(insert(feedback).values(submission=submission, created=clock.now(), **values))


def referrals(connection: Connection, question: str) -> Sequence[Stored]:
    """The feedback that put this question to a reviewer."""
    query = select(feedback).where(feedback.c.question == question, feedback.c.referred)
    return connection.execute(query).all()


def mark_collected(connection: Connection, id: str) -> None:
    unread = update(submissions).where(submissions.c.id == id, submissions.c.collected.is_(None))
    connection.execute(unread.values(collected=clock.now()))


def set_polled(connection: Connection, id: str, polled: bool) -> None:
    marked = update(submissions).where(submissions.c.id == id)
    connection.execute(marked.values(collected=clock.now() if polled else None))


def polled(connection: Connection, ids: Iterable[str]) -> set[str]:
    """Those of these calls whose answer was fetched by id, and whose request has not come again since."""
    query = select(submissions.c.id).where(submissions.c.collected.is_not(None))
    return {id for part in chunks(ids) for id in connection.scalars(query.where(submissions.c.id.in_(part)))}


def first_collected(connection: Connection, question: str, since: float) -> float | None:
    """When a caller first read the answer that a person gave to this question at that time."""
    query = select(func.min(submissions.c.collected)).where(submissions.c.question == question)
    collected: float | None = connection.scalar(query.where(submissions.c.collected >= since))
    return collected
