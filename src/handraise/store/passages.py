"""The vectors of the documents' passages, so that an article is read by the encoder once."""

from collections.abc import Collection, Mapping

from sqlalchemy import Column, Connection, LargeBinary, Table, delete, select

from handraise.store.backends.sql import Text, insert_new
from handraise.store.database import chunks
from handraise.store.tables import metadata

passages = Table(
    "passages",
    metadata,
    Column("key", Text, primary_key=True),  # a hash of the encoder and the text
    Column("folder", Text, primary_key=True),
    Column("embedding", LargeBinary, nullable=False),
)


def vectors(connection: Connection, folder: str) -> dict[str, bytes]:
    query = select(*passages.c["key", "embedding"]).where(passages.c.folder == folder)
    return dict(connection.execute(query).all())


def replace(connection: Connection, folder: str, gone: Collection[str], new: Mapping[str, bytes]) -> None:
    for part in chunks(gone):
        connection.execute(delete(passages).where(passages.c.folder == folder, passages.c.key.in_(part)))
    for part in chunks(new):
        rows = [{"key": key, "folder": folder, "embedding": new[key]} for key in part]
        connection.execute(insert_new(passages), rows)
