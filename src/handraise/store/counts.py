"""Counts that many writes add to at once. Each is the sum of as many rows as were ever written together."""

from sqlalchemy import Connection, Table, bindparam, func, insert, select, update

from handraise.store.database import Stored


class SpreadCounts:
    def __init__(self, table: Table, key: str) -> None:
        """The table has an `id`, the `key`, and the counts."""
        self._table, self._key = table, key
        counts = [column for column in table.c if column.name not in ("id", key)]
        self._zeros, own = {column.name: 0 for column in counts}, table.c[key] == bindparam("of")
        free = select(table.c.id).where(own).limit(1).with_for_update(skip_locked=True).correlate(None)
        added = {column: column + bindparam(f"more_{column.name}") for column in counts}
        self._add = update(table).where(table.c.id == free.scalar_subquery()).values(added)
        sums = [func.coalesce(func.sum(column), 0).label(column.name) for column in counts]
        self._of, self._all = select(*sums).where(own), select(table.c[key], *sums).group_by(table.c[key])

    def add(self, connection: Connection, key: float, **amounts: float) -> None:
        """To any of the key's rows that no other write holds, or to a new one. So it never waits."""
        row = self._zeros | amounts
        if not connection.execute(self._add, {"of": key} | {f"more_{n}": row[n] for n in row}).rowcount:
            connection.execute(insert(self._table), {self._key: key} | row)

    def of(self, connection: Connection, key: float) -> Stored:
        return connection.execute(self._of, {"of": key}).one()

    def by_key(self, connection: Connection) -> dict[int, Stored]:
        return {row[0]: row for row in connection.execute(self._all)}
