import pytest
from pydantic import SecretStr

from handraise.store.database import Database


@pytest.fixture(params=["sqlite", "postgres"])
def open_database(request, tmp_path):
    """Opens one new database again at each call, as another process would. On PostgreSQL, in another home."""
    url = request.getfixturevalue("postgres").new(migrated=False) if request.param == "postgres" else ""
    opened = []

    def open_database():
        opened.append(Database(tmp_path / f"home{len(opened) if url else ''}", SecretStr(url)))
        return opened[-1]

    yield open_database
    for database in opened:
        database.close()


@pytest.fixture
def database(open_database):
    return open_database()
