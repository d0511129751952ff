"""What reviewers' work tells of itself: how often two agree, and how long an answer takes."""

import statistics
from dataclasses import dataclass

from scipy.special import betaincinv
from sqlalchemy import Connection, func, select

from handraise.store.reviews import reviews

LATEST = 2_000
_KEPT = reviews.c.undone.is_(None)


@dataclass(frozen=True, slots=True)
class Agreement:
    reviews: int
    agreed: int
    share: float
    low: float
    high: float
    """The ends of its 95% Jeffreys interval."""


@dataclass(frozen=True, slots=True)
class Pace:
    tickets: int
    median: float
    mean: float
    """Seconds from getting a ticket to answering it."""


def agreement(connection: Connection) -> Agreement | None:
    """Between first and second reviewers. Late answers are left out, since they are no random sample."""
    second = (reviews.c.role == "second", reviews.c.agrees.is_not(None), _KEPT)
    total, agreed = connection.execute(
        select(func.count(), func.count().filter(reviews.c.agrees)).where(*second)
    ).one()
    if not total:
        return None
    low, high = betaincinv(agreed + 0.5, total - agreed + 0.5, [0.025, 0.975]).tolist()
    return Agreement(total, agreed, agreed / total, low if agreed else 0.0, high if agreed < total else 1.0)


def seconds_per_ticket(connection: Connection) -> Pace | None:
    """Over the latest first answers that were given within a lease."""
    query = select(reviews.c.seconds).where(reviews.c.role == "first", reviews.c.seconds.is_not(None), _KEPT)
    seconds = connection.scalars(query.order_by(reviews.c.id.desc()).limit(LATEST)).all()
    return Pace(len(seconds), statistics.median(seconds), statistics.fmean(seconds)) if seconds else None
