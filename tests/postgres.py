"""Throwaway databases on a real PostgreSQL server."""

import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
from postgres_locks import enforce
from pydantic import SecretStr
from sqlalchemy import make_url

from handraise.store.database import Database

_START = Database.__init__


class Server:
    def __init__(self, url):
        self._url, self._admin = make_url(url), psycopg.connect(url, autocommit=True)
        self._names, self._of_homes, self.opened = [], {}, []
        self._is_recent = self._admin.info.server_version >= 150000
        self._migrated = self._create(self._in_english())
        with tempfile.TemporaryDirectory() as home:
            _START(database := object.__new__(Database), Path(home), SecretStr(self._url_of(self._migrated)))
            with database.write() as connection:
                enforce(connection)
            database.close()

    def new(self, *, migrated=True):
        """A database's URL."""
        return self._url_of(self._create(f"TEMPLATE {self._migrated}" if migrated else self._in_english()))

    def of_home(self, home):
        if (home := Path(home).resolve()) not in self._of_homes:
            self._of_homes[home] = self.new()
        return self._of_homes[home]

    def is_of_a_home(self, url):
        return url.get_secret_value() in self._of_homes.values()

    def cut(self, url, only_locks=False):
        """End a database's connections, as a restart does, or only those that hold workers' locks."""
        holders = "AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')" * only_locks
        query = f"SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = %s {holders}"
        return len(self._admin.execute(query, [make_url(url).database]).fetchall())

    def deadlocks(self, url):
        """A connection reports its own as it ends, so this ends them all."""
        self.cut(url)
        query = "SELECT deadlocks FROM pg_stat_database WHERE datname = %s"
        return self._admin.execute(query, [make_url(url).database]).fetchone()[0]

    def waits(self, url):
        """How many of a database's connections wait for a lock."""
        query = "SELECT count(*) FROM pg_stat_activity WHERE datname = %s AND wait_event_type = 'Lock'"
        return self._admin.execute(query, [make_url(url).database]).fetchone()[0]

    @contextmanager
    def down(self, url):
        admitting = f"ALTER DATABASE {make_url(url).database} ALLOW_CONNECTIONS"
        self._admin.execute(f"{admitting} false")
        self.cut(url)
        yield
        self._admin.execute(f"{admitting} true")

    def close(self):
        for name in self._names:
            self._admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
        self._admin.close()

    def _in_english(self):
        """As most servers are, and unlike SQLite, which orders by code point."""
        icu = "LOCALE_PROVIDER icu ICU_LOCALE 'en-US'" * self._is_recent
        return f"TEMPLATE template0 ENCODING UTF8 LOCALE 'C' {icu}"

    def _create(self, how):
        name = f"handraise_test_{uuid.uuid4().hex}"
        self._admin.execute(f"CREATE DATABASE {name} {how}" + " STRATEGY file_copy" * self._is_recent)
        self._names.append(name)
        return name

    def _url_of(self, name):
        return self._url.set(database=name).render_as_string(hide_password=False)
