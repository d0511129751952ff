import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets that docs/results.md describes."""
    folder = Path(os.environ.get("PUBLIC_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data sets; set PUBLIC_DATA to their folder")
    return folder


@pytest.fixture(autouse=True)
def _own_surroundings(tmp_path, monkeypatch):
    """Each test has its own working directory, and so its own default home and no handraise.toml."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("HANDRAISE_", "OPENAI_"))]:
        monkeypatch.delenv(name)
