"""A lease names a worker, and lasts as long as that worker holds its lock file.

The system drops the lock when the process dies, so a killed run's work is free at once.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def worker(home: Path) -> Iterator[str]:
    """A new worker's name. Its leases end with the block."""
    name = uuid.uuid4().hex
    path = _lock_file(home, name)
    path.parent.mkdir(exist_ok=True)
    try:
        with FileLock(path, thread_local=False):
            yield name
    finally:
        path.unlink(missing_ok=True)


def is_held(home: Path, lease: str | None) -> bool:
    if lease is None or not (path := _lock_file(home, lease)).exists():
        return False
    try:
        with FileLock(path, blocking=False):
            pass
    except Timeout:
        return True
    path.unlink(missing_ok=True)
    return False


def _lock_file(home: Path, name: str) -> Path:
    return home / "workers" / f"{name}.lock"
