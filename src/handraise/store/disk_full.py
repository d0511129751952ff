"""A full disk, which each library reports in its own way."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from handraise.errors import HandraiseError, UnavailableError

LEAST_ROOM = 2**16
"""Bytes. SQLite cannot even open a database with less, and then speaks of an I/O error."""


def is_full(folder: Path) -> bool:
    with suppress(OSError):
        return shutil.disk_usage(folder).free < LEAST_ROOM
    return False


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Libraries in Rust raise errors of their own, with the system's words in them."""
    try:
        yield
    except Exception as error:
        causes = (os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT))
        if not isinstance(error, HandraiseError) and (
            said := next((c for c in causes if c in str(error)), "")
        ):
            raise UnavailableError(f"cannot write {path}: {said}") from error
        raise
