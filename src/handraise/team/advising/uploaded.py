"""Uploaded catalogues as files. The store holds each; a home's folders are a cache of it."""

import shutil
import uuid
from pathlib import Path

from sqlalchemy import select

from handraise.store.database import Database
from handraise.store.uploads import catalogues

FOLDER = "catalogues"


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
