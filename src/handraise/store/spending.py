"""What has been used of the models and of people, by UTC day."""

from sqlalchemy import Connection

from handraise.store.counts import SpreadCounts
from handraise.store.database import Stored
from handraise.store.tables import spending

RESERVING = "reserving"
"""The lock of a write that spends only what a cap has left."""
_DAYS = SpreadCounts(spending, "day")


def by_day(connection: Connection) -> dict[int, Stored]:
    """Each day's `tokens`, `money` and how many were `asked`."""
    return _DAYS.by_key(connection)


def spent_on(connection: Connection, day: int) -> Stored:
    return _DAYS.of(connection, day)


def spend(connection: Connection, day: int, tokens: int, money: float) -> None:
    """Add to a day's totals, or take back with negative amounts."""
    _DAYS.add(connection, day, tokens=tokens, money=money)


def add_asks(connection: Connection, day: int, asks: int) -> None:
    _DAYS.add(connection, day, asked=asks)
