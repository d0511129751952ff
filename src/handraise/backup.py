"""Backing a home up, restoring it, and moving it to PostgreSQL.

A backup is a zip file of a SQLite home, whichever engine it came from. Adapters and catalogues are in the
database, and the home's other files are caches of it.
"""

import os
import zipfile
import zlib
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import SecretStr

from handraise.advice.person.model import HOME_FILE
from handraise.errors import InputError
from handraise.store import copying, home_state, sqlite_file
from handraise.store.backends.sqlite import FILE
from handraise.store.copying import Census
from handraise.store.database import Connection, Database
from handraise.store.disk_full import writing_to

SQLITE = SecretStr("")


def back_up(home: Path, url: SecretStr | None, file: Path, *, replace: bool = False) -> Census:
    """The file appears whole or not at all, and only its owner can read it."""
    if not file.parent.is_dir():
        raise InputError(f"there is no folder {file.parent}")
    if file.exists() and not (replace and _is_backup(file)):
        hint = "only a backup is replaced" if replace else "--replace overwrites an earlier backup"
        raise InputError(f"{file} exists; {hint}")
    with writing_to(file), TemporaryDirectory(prefix=".handraise-", dir=file.parent) as name:
        folder = Path(name)
        counts = _export(home, url, folder) if url else sqlite_file.snapshot(home, folder)
        (unfinished := folder / "unfinished").touch(0o600)
        with unfinished.open("wb") as stream:
            with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                archive.write(folder / FILE, FILE)
                if person := next(filter(Path.exists, (folder / HOME_FILE, home / HOME_FILE)), None):
                    archive.write(person, HOME_FILE)
            stream.flush()
            os.fsync(stream.fileno())
        unfinished.replace(file)
    return counts


def restore(file: Path, home: Path, url: SecretStr | None) -> Census:
    """Into a home or a database that is empty. A backup of an older format is upgraded."""
    if not _is_backup(file):
        raise InputError(
            f"{file} is not a whole backup of Handraise" if file.exists() else f"there is no {file}"
        )
    with closing(Database(home, url)) as target, target.read() as connection:
        copying.require_empty(connection)  # before the work of unpacking
    with writing_to(home), TemporaryDirectory(prefix="restoring-", dir=home) as name:
        _unpack(file, folder := Path(name))
        with closing(Database(folder, SQLITE)) as source, source.read() as connection:
            sqlite_file.check(connection)
            if url:
                with closing(Database(home, url)) as target:
                    return _fill(target, connection, folder)
            counts = copying.census(connection)
        sqlite_file.install(folder, home)
        if (folder / HOME_FILE).exists():
            (folder / HOME_FILE).replace(home / HOME_FILE)
    return counts


def move(home: Path, url: SecretStr) -> Census:
    """From the home's SQLite file, which is then set aside, into an empty PostgreSQL database."""
    sqlite_file.require(home)
    with closing(Database(home, url)) as target, sqlite_file.leaving(home) as connection:
        return _fill(target, connection, home)


def _export(home: Path, url: SecretStr, folder: Path) -> Census:
    """What `fit-people` has fitted is in the database of a shared home, and is a file in a SQLite one."""
    with (
        closing(Database(home, url)) as source,
        closing(Database(folder, SQLITE)) as target,
        source.read() as reading,
        target.write() as writing,
    ):
        copying.copy(reading, writing)
        if person := home_state.person_model(reading):
            (folder / HOME_FILE).write_text(person, "utf-8")
            home_state.change(writing, person_model=None)
        return copying.census(writing)


def _fill(target: Database, source: Connection, folder: Path) -> Census:
    """Fill a PostgreSQL database from the SQLite home in the folder."""
    with target.write() as connection:
        copying.copy(source, connection)
        if (folder / HOME_FILE).exists():
            home_state.change(connection, person_model=(folder / HOME_FILE).read_text("utf-8"))
        return copying.census(connection)


def _is_backup(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return FILE in archive.namelist()
    except (zipfile.BadZipFile, FileNotFoundError, IsADirectoryError):
        return False


def _unpack(file: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(file) as archive:
            archive.extractall(folder, {FILE, HOME_FILE}.intersection(archive.namelist()))
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{file} is damaged ({error}), so nothing is restored") from error
