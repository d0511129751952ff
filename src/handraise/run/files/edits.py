"""People type notes into a table of results. A later run sets such a table aside, instead of replacing it."""

import hashlib
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from os import PathLike
from pathlib import Path

from handraise.questions.types import digest
from handraise.questions.writing import TABLES
from handraise.store import outputs
from handraise.store.database import Database


@contextmanager
def keeping_edits(database: Database, out: str | PathLike[str]) -> Iterator[None]:
    """Around the writing of `out`."""
    if (path := Path(out)).suffix.lower() not in TABLES:
        yield
        return
    name = digest(str(path.resolve()))
    with database.read() as connection:
        written = outputs.hash_of(connection, name)
    if path.is_file() and path.stat().st_size and _contents(path) != written:
        copies = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
        shutil.copy2(path, copy := next(each for each in copies if not each.exists()))
        logging.getLogger("handraise").warning(
            f"{path} is not as this home wrote it, so it is kept as {copy}"
        )
    yield
    if (contents := _contents(path)) != written:
        with database.write() as connection:
            outputs.record(connection, name, contents)


def _contents(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
