"""The tables of results that a home has written, so that it can tell when someone has edited one."""

from sqlalchemy import Column, Connection, Table, delete, insert, select

from handraise.store.backends.sql import Text
from handraise.store.tables import metadata

outputs = Table(
    "outputs",
    metadata,
    Column("path", Text, primary_key=True),  # a hash of it
    Column("contents", Text, nullable=False),  # a hash of them
)


def hash_of(connection: Connection, path: str) -> str | None:
    found: str | None = connection.scalar(select(outputs.c.contents).where(outputs.c.path == path))
    return found


def record(connection: Connection, path: str, contents: str) -> None:
    connection.execute(delete(outputs).where(outputs.c.path == path))
    connection.execute(insert(outputs).values(path=path, contents=contents))
