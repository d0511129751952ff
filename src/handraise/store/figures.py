"""The queries behind the dashboard. They read whole tables."""

from collections.abc import Sequence

from sqlalchemy import Connection, case, func, select

from handraise.store.backends.sql import Floor, unindexed
from handraise.store.database import Stored
from handraise.store.tables import episodes, lessons, questions, tickets

_GRADED = (lessons.c.took_right.is_not(None), lessons.c.take.is_not(None), ~lessons.c.by_gold)


def arrivals(connection: Connection) -> Sequence[Stored]:
    """For each `minute`, the questions that first came in it: all, asked, audited, and answered alone."""
    minute = Floor(questions.c.created / 60).label("minute")
    answered = func.max(case((episodes.c.stage == "answered", 1), else_=0)).label("answered")
    worked = select(episodes.c.question, answered).group_by(episodes.c.question).subquery()
    query = select(
        minute,
        func.count(),
        func.count(tickets.c.id),
        func.count(case((tickets.c.reason == "audit", 1))),
        func.sum(case((tickets.c.id.is_(None), worked.c.answered), else_=0)),
    ).select_from(worked.join(questions).outerjoin(tickets))
    return connection.execute(query.group_by(minute).order_by(minute)).all()


def count_overruled(connection: Connection) -> int:
    """The questions on which a person overruled the draft that the team would have given."""
    query = select(func.count(lessons.c.question.distinct())).where(*_GRADED, ~lessons.c.took_right)
    return connection.scalar(query) or 0


def latest_graded(connection: Connection, count: int) -> Sequence[Stored]:
    """Lessons' `checks`, the body of the `episode` that asked, the `probability` of asking, and the grade."""
    own = select(episodes.c.body).where(episodes.c.question == lessons.c.question)
    first = own.where(unindexed(episodes.c.batch) == lessons.c.batch).order_by(episodes.c.id).limit(1)
    query = select(
        lessons.c.checks, first.scalar_subquery().label("episode"), *lessons.c["probability", "took_right"]
    )
    return connection.execute(query.where(*_GRADED).order_by(lessons.c.id.desc()).limit(count)).all()
