"""Bytes by key, in a SQLite file of their own. An evaluation keeps its replies in one."""

import sqlite3
import threading
from pathlib import Path

from handraise.errors import UnavailableError


class FileCache:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._run("PRAGMA journal_mode = WAL")
        self._run("PRAGMA synchronous = NORMAL")
        self._run("CREATE TABLE IF NOT EXISTS kept (key TEXT PRIMARY KEY, value BLOB)")

    def get(self, key: str) -> bytes | None:
        found = self._run("SELECT value FROM kept WHERE key = ?", key)
        return found[0][0] if found else None

    def keep(self, key: str, value: bytes) -> bytes:
        """Returns what stands under the key, which is the first value that came."""
        self._run("INSERT OR IGNORE INTO kept VALUES (?, ?)", key, value)
        return self.get(key) or value

    def close(self) -> None:
        self._connection.close()

    def _run(self, statement: str, *values: object) -> list[tuple[bytes]]:
        try:
            with self._lock:
                return self._connection.execute(statement, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise UnavailableError(f"the stored work in {self._path.parent} failed: {error}") from error
