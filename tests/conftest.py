import gc
import os
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings
from pydantic import SecretStr

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

LONGEST_FILES = [
    "simulation/test_lives.py",
    "team/test_adapters.py",
    "approved/test_reuse.py",
    "simulation/test_free_text.py",
    "team/test_dials.py",
    "cli/test_commands.py",
    "models/test_llama_cpp.py",
    "team/test_trust.py",
    "simulation/test_agents.py",
    "team/test_faults.py",
    "test_docs.py",
]
"""They go first, so that no worker begins one when the others are about to finish."""


def pytest_collection_modifyitems(items):
    place = {Path(__file__).parent / name: n for n, name in enumerate(LONGEST_FILES)}
    items.sort(key=lambda item: place.get(item.path, len(place)))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports PyTorch and much else for good, so the search for cycles leaves all that out."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(10_000)  # as the `handraise` command does
        gc.enable()


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="give every home a database on TEST_POSTGRES")


@pytest.fixture(scope="session")
def postgres():
    """The server of TEST_POSTGRES, a URL whose user may create databases."""
    if not os.environ.get("TEST_POSTGRES"):
        pytest.skip("needs a PostgreSQL server; set TEST_POSTGRES to its URL")
    from postgres import Server

    with closing(Server(os.environ["TEST_POSTGRES"])) as server:
        yield server


@pytest.fixture(scope="session")
def _everything_on_postgres(request):
    """With --postgres, each home of this process stands for a database of its own."""
    if not request.config.getoption("--postgres"):
        yield None
        return
    from handraise.store.database import Database

    server, start = request.getfixturevalue("postgres"), Database.__init__

    def start_on_postgres(self, home, url=None):
        start(
            self,
            home,
            url if url is not None and not server.is_of_a_home(url) else SecretStr(server.of_home(home)),
        )
        server.opened.append(self)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Database, "__init__", start_on_postgres)
        yield server


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets that docs/figures.md describes."""
    folder = Path(os.environ.get("PUBLIC_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data sets; set PUBLIC_DATA to their folder")
    return folder


@pytest.fixture
def pass_time():
    """Stops the clock, and gives a function that moves it on by so many seconds."""
    from handraise import clock

    now = [clock.now()]
    with clock.reading_from(lambda: now[0]):
        yield lambda seconds: now.__setitem__(0, now[0] + seconds)


@pytest.fixture(autouse=True)
def _own_surroundings(tmp_path, monkeypatch, _everything_on_postgres):
    """Each test has its own working directory, and so its own default home and no handraise.toml."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("HANDRAISE_", "OPENAI_", "OTEL_"))]:
        monkeypatch.delenv(name)
    if server := _everything_on_postgres:  # for the processes that the test starts
        monkeypatch.setenv("HANDRAISE_DATABASE", server.of_home(tmp_path / ".handraise"))
    yield
    while server and server.opened:
        server.opened.pop().close()
