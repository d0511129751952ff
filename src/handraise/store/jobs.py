"""The one queue. A job is a submission, an upload or a hint that the team has yet to work on.

Its row is deleted once it is done, and stays with its error if it has failed.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Float,
    ForeignKey,
    Index,
    Table,
    UniqueConstraint,
    bindparam,
    delete,
    func,
    insert,
    select,
    update,
)

from handraise import clock
from handraise.store.backends.sql import Integer, Text, unindexed
from handraise.store.database import Stored, chunks
from handraise.store.leases import is_held
from handraise.store.tables import metadata

JobKind = Literal["submission", "upload", "hint"]
SERVE = "serve"
"""The queue of the service that has the pages, and so takes uploads and hints."""

jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),  # the id of the submission, upload or hint
    Column("question", Text, ForeignKey("questions.key", ondelete="CASCADE"), index=True),  # not of an upload
    Column("queue", Text, nullable=False),  # `serve` and `mcp` each work on their own, by their own settings
    Column("caller", Text, nullable=False),
    Column("due", Float),  # null once it has failed for good
    Column("again", Boolean, nullable=False),  # it was asked for anew while a worker had it
    Column("lease", Text, index=True),
    Column("retries", Integer),  # left, should the models be unavailable; null for no limit, or if futile
    Column("error", Text),
    UniqueConstraint("subject", "kind", name="uq_jobs"),
    Index("ix_jobs_due", "queue", "kind", "due"),
    sqlite_autoincrement=True,
)

_GET = select(jobs).where(jobs.c.subject == bindparam("subject"), jobs.c.kind == bindparam("kind"))
_ADD, _CHANGE = insert(jobs).returning(jobs), update(jobs).where(jobs.c.id == bindparam("of"))
_DONE = delete(jobs).where(jobs.c.id == bindparam("of"), ~jobs.c.again)
_FREE = (
    select(jobs)
    .where(jobs.c.queue == bindparam("queue"), jobs.c.kind == bindparam("kind"))
    .where(jobs.c.due <= bindparam("now"), unindexed(jobs.c.lease).is_(None))
    .order_by(jobs.c.due, jobs.c.id)
    .limit(bindparam("count"))
)
_CLAIMABLE = _FREE.with_for_update(skip_locked=True)
_BEHIND = (
    select(jobs.c.due)
    .where(jobs.c.queue == bindparam("queue"), jobs.c.kind == "submission", jobs.c.due > 0)
    .offset(bindparam("ahead"))
    .limit(1)
)
_BEHIND_OWN = _BEHIND.where(jobs.c.caller == bindparam("caller"))
_LEASES = select(jobs.c.lease).where(jobs.c.lease > "").distinct()


def get(connection: Connection, kind: JobKind, subject: str) -> Stored | None:
    return connection.execute(_GET, {"kind": kind, "subject": subject}).first()


def enqueue(
    connection: Connection,
    kind: JobKind,
    subject: str,
    *,
    question: str | None = None,
    queue: str = SERVE,
    caller: str = "",
    retries: int | None = 0,
    head_start: float = 0,
) -> Stored:
    """Make a job due. If a worker has it now, it gets another turn afterwards."""
    values = {"due": clock.now() - head_start, "again": True, "retries": retries, "error": None}
    if job := get(connection, kind, subject):
        return connection.execute(_CHANGE.returning(jobs), {"of": job.id} | values).one()
    about = {"kind": kind, "subject": subject, "question": question, "queue": queue, "caller": caller}
    return connection.execute(_ADD, about | values).one()


def free(
    connection: Connection, queue: str, kinds: Iterable[JobKind], count: int, *, to_claim: bool = False
) -> list[Stored]:
    """Those that are due and in no worker's hands: kind after kind, the oldest first."""
    query, values = _CLAIMABLE if to_claim else _FREE, {"queue": queue, "now": clock.now(), "count": count}
    return [job for kind in kinds for job in connection.execute(query, values | {"kind": kind})][:count]


def claim(connection: Connection, claimed: Sequence[Stored], worker: str) -> None:
    if claimed:
        connection.execute(_CHANGE, [{"of": job.id, "lease": worker, "again": False} for job in claimed])


def finish(connection: Connection, job: Stored) -> bool:
    """Returns False if it has been asked for anew, and so stays."""
    if not (is_done := bool(connection.execute(_DONE, {"of": job.id}).rowcount)):
        connection.execute(_CHANGE, {"of": job.id, "lease": None})
    return is_done


def fail(connection: Connection, job: Stored, error: str, pause: float | None, is_outage: bool) -> None:
    """It is tried again after the `pause`, if there is one, or at once if it has been asked for anew."""
    due = None if pause is None else clock.now() + pause
    retries = None if pause is None and not is_outage else job.retries and job.retries - 1
    connection.execute(
        _CHANGE.where(~jobs.c.again), {"of": job.id, "due": due, "error": error, "retries": retries}
    )
    connection.execute(_CHANGE, {"of": job.id, "lease": None})


def failed_in_outage(job: Stored) -> bool:
    """Whether it was given up only because its retries ran out."""
    return job.due is None and job.retries is not None


def abandoned(connection: Connection) -> list[str]:
    """The leases of workers that have died."""
    return [lease for lease in connection.scalars(_LEASES) if not is_held(connection, lease)]


def release(connection: Connection, leases: Iterable[str]) -> None:
    for part in chunks(leases):
        connection.execute(update(jobs).where(jobs.c.lease.in_(part)).values(lease=None))


def unfinished(connection: Connection, subjects: Iterable[str]) -> set[str]:
    """Those of these on which the team still has work to do."""
    query = select(jobs.c.subject).where(unindexed(jobs.c.due).is_not(None))
    return {
        id for part in chunks(subjects) for id in connection.scalars(query.where(jobs.c.subject.in_(part)))
    }


def count_due(
    connection: Connection, queue: str | None = None, kinds: Iterable[JobKind] = ("submission",)
) -> int:
    query = select(func.count()).where(jobs.c.due <= clock.now(), jobs.c.kind.in_(kinds))
    return connection.scalar(query.where(jobs.c.queue == queue) if queue else query) or 0


def is_full(connection: Connection, queue: str, caller: str, most: int) -> bool:
    """Whether so many of a caller's submissions wait. The index alone rules that out, unless many do."""
    values = {"queue": queue, "caller": caller, "ahead": most - 1}
    return all(connection.scalar(query, values) for query in (_BEHIND, _BEHIND_OWN))
