"""Uploaded catalogues. The database holds each, and a home's folders are a cache of it."""

import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import Column, Connection, Float, LargeBinary, Table, delete, insert, select

from handraise import clock
from handraise.store.backends.sql import Integer, Json, Text
from handraise.store.database import Database, Stored
from handraise.store.tables import metadata

FOLDER = "catalogues"

catalogues = Table(
    "catalogues",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("rows", Integer, nullable=False),
    Column("attributes", Json, nullable=False),
    Column("created", Float, nullable=False),
    Column("notes", Json, nullable=False, server_default="[]"),  # what reading it guessed or left out
    Column("content", LargeBinary, nullable=False),
)


def of(connection: Connection, owner: str) -> Sequence[Stored]:
    """The newest first, without their content."""
    query = select(*catalogues.c["id", "name", "rows", "attributes", "notes", "created"]).where(
        catalogues.c.owner == owner
    )
    return connection.execute(query.order_by(catalogues.c.created.desc())).all()


def add(connection: Connection, **values: Any) -> None:
    connection.execute(insert(catalogues).values(values | {"created": clock.now()}))


def remove(connection: Connection, id: str) -> None:
    connection.execute(delete(catalogues).where(catalogues.c.id == id))


def local_copy(database: Database, id: str, name: str) -> Path | None:
    """None if no such catalogue is stored."""
    if not (path := database.home / FOLDER / id / name).exists():
        query = select(catalogues.c.content).where(catalogues.c.id == id, catalogues.c.name == name)
        with database.read() as connection:
            if (content := connection.scalar(query)) is None:
                return None
        path.parent.mkdir(parents=True, exist_ok=True)
        (scratch := path.with_name(f".{uuid.uuid4().hex}")).write_bytes(content)
        scratch.replace(path)
    return path


def found_here(database: Database, source: str) -> str:
    """Advice names its catalogue's path, which may be that of a copy in another machine's home."""
    folder = (path := Path(source)).parent
    return str((folder.parent.name == FOLDER and local_copy(database, folder.name, path.name)) or source)


def erase_removed(database: Database) -> None:
    if folders := list(database.home.glob(f"{FOLDER}/*")):
        with database.read() as connection:
            kept = set(connection.scalars(select(catalogues.c.id)))
        for folder in folders:
            if folder.name not in kept:
                shutil.rmtree(folder, ignore_errors=True)
