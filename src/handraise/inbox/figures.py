"""What reviewers' work tells of itself: how often two agree, and how long an answer takes."""

import statistics
from dataclasses import dataclass

from handraise.numerics.probability import wilson_interval
from handraise.store import reviews
from handraise.store.database import Connection

LATEST = 2_000


@dataclass(frozen=True, slots=True)
class Agreement:
    reviews: int
    agreed: int
    share: float
    low: float
    high: float
    """The ends of its 95% Wilson interval."""


@dataclass(frozen=True, slots=True)
class Pace:
    tickets: int
    median: float
    mean: float
    """Seconds from getting a ticket to answering it."""


def agreement(connection: Connection) -> Agreement | None:
    """Between first and second reviewers. Late answers are left out, since they are no random sample."""
    total, agreed = reviews.second_reviews(connection)
    if not total:
        return None
    return Agreement(total, agreed, agreed / total, *wilson_interval(agreed / total, total))


def seconds_per_ticket(connection: Connection) -> Pace | None:
    """Over the latest first answers that were given within a lease."""
    seconds = reviews.latest_seconds(connection, LATEST)
    return Pace(len(seconds), statistics.median(seconds), statistics.fmean(seconds)) if seconds else None
