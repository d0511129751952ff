"""What has been used of the models and of people, by UTC day."""

from sqlalchemy import Connection, select, update

from handraise.store.backends.sql import insert_new
from handraise.store.database import Stored
from handraise.store.tables import spending


def by_day(connection: Connection) -> dict[int, Stored]:
    """Each day's `tokens`, `money` and how many were `asked`."""
    return {row.day: row for row in connection.execute(select(spending))}


def spend(connection: Connection, day: int, tokens: int, money: float) -> tuple[int, float]:
    """Add to a day's totals, or take back with negative amounts, and give the new totals.

    The day's row is then locked, so they stay true until the write ends.
    """
    added = {"tokens": spending.c.tokens + tokens, "money": spending.c.money + money}
    connection.execute(insert_new(spending), {"day": day, "tokens": 0, "money": 0})
    statement = update(spending).where(spending.c.day == day).values(added)
    total = connection.execute(statement.returning(spending.c.tokens, spending.c.money)).one()
    return total.tokens, total.money


def asked_on(connection: Connection, day: int) -> int:
    return connection.scalar(select(spending.c.asked).where(spending.c.day == day)) or 0


def add_asks(connection: Connection, day: int, asks: int) -> None:
    connection.execute(insert_new(spending), {"day": day, "tokens": 0, "money": 0})
    connection.execute(update(spending).where(spending.c.day == day).values(asked=spending.c.asked + asks))
