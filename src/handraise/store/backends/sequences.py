"""The last id that each table has given out. A deleted row's id must never be given again."""

from sqlalchemy import Connection, Table, func, select, text


def last_id(connection: Connection, table: Table) -> int:
    assert table.autoincrement_column is not None
    if connection.dialect.name == "sqlite":
        counted = text("SELECT seq FROM sqlite_sequence WHERE name = :table")
    else:
        counted = text("SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, :column))")
    highest = connection.scalar(select(func.max(table.autoincrement_column)))
    return max(connection.scalar(counted, _names(table)) or 0, highest or 0)


def set_last_id(connection: Connection, table: Table, id: int) -> None:
    values = _names(table) | {"id": id}
    if connection.dialect.name != "sqlite":
        connection.execute(text("SELECT setval(pg_get_serial_sequence(:table, :column), :id)"), values)
    elif table.dialect_options["sqlite"]["autoincrement"]:  # the others count on from their highest row
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), values)
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:table, :id)"), values)


def _names(table: Table) -> dict[str, str | int]:
    assert table.autoincrement_column is not None
    return {"table": table.name, "column": table.autoincrement_column.name}
