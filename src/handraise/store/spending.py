"""What the models have used, by UTC day."""

import time

from sqlalchemy import Connection
from sqlalchemy.dialects.sqlite import insert

from handraise.store.tables import spending
from handraise.store.tickets import DAY


def today() -> int:
    return int(time.time() // DAY)


def spend(connection: Connection, day: int, tokens: int, money: float) -> tuple[int, float]:
    """Add to a day's totals, or take back with negative amounts, and give the new totals."""
    added = {"tokens": spending.c.tokens + tokens, "money": spending.c.money + money}
    statement = insert(spending).values(day=day, tokens=tokens, money=money)
    statement = statement.on_conflict_do_update(index_elements=["day"], set_=added)
    total = connection.execute(statement.returning(spending.c.tokens, spending.c.money)).one()
    return total.tokens, total.money
