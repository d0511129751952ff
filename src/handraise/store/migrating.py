"""Bringing a database's tables to the newest format."""

import threading
from functools import cache

from sqlalchemy import Connection, NullPool, create_engine, inspect, text

FORMAT = "0002"
"""The newest migration."""

_ALEMBIC = threading.Lock()
"""Alembic keeps its connection in a global, so two threads would migrate each other's database."""


def stored_format(connection: Connection) -> str:
    """Empty for a new database."""
    is_created = inspect(connection).has_table("alembic_version")
    return str(connection.scalar(text("SELECT version_num FROM alembic_version"))) if is_created else ""


def migrate(connection: Connection) -> None:
    """Within the connection's transaction."""
    with _ALEMBIC:
        if connection.dialect.name == "sqlite" and not stored_format(connection):
            for statement in _new_sqlite_home():
                connection.exec_driver_sql(statement)
        else:
            _run_migrations(connection)


@cache
def _new_sqlite_home() -> list[str]:
    """The SQL for what the migrations make of nothing. It runs ten times as fast as they do."""
    with create_engine("sqlite://", poolclass=NullPool).begin() as connection:
        _run_migrations(connection)
        return list(connection.connection.iterdump())[1:-1]  # without its BEGIN and COMMIT


def _run_migrations(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "handraise.store:migrations")
    command.upgrade(config, FORMAT)
