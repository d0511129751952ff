import sqlite3
from importlib import import_module
from pkgutil import iter_modules

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from handraise import UnavailableError, store
from handraise.store import leases, tables
from handraise.store.database import Database, set_fact


def test_the_migrations_build_the_tables(tmp_path):
    for module in iter_modules(store.__path__):
        import_module(f"{store.__name__}.{module.name}")
    with Database(tmp_path / "home").read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_failed_transaction_leaves_nothing(tmp_path):
    database = Database(tmp_path)
    with pytest.raises(ZeroDivisionError), database.write() as connection:
        set_fact(connection, "half", 1)
        set_fact(connection, "done", 1 / 0)
    assert database.fact("half") is None


def test_a_newer_or_damaged_home_is_refused(tmp_path):
    Database(tmp_path).close()
    with sqlite3.connect(tmp_path / "handraise.db") as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(UnavailableError, match="newer"):
        Database(tmp_path)
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged" / "handraise.db").write_text("not a database" * 100)
    with pytest.raises(UnavailableError, match="not a database"):
        Database(tmp_path / "damaged")


def test_a_lease_ends_with_its_worker(tmp_path):
    with (database := Database(tmp_path)).read() as connection:
        with leases.worker(database) as worker:
            assert leases.is_held(connection, worker)
        assert not leases.is_held(connection, worker)
