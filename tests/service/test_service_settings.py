from pathlib import Path

import pytest

from handraise import InputError
from handraise.settings.service import ServiceSettings, load_service_settings
from handraise.settings.team import OF_SERVE, load_settings


def test_flags_beat_the_environment_and_then_the_file_that_the_team_reads_too(monkeypatch):
    Path("handraise.toml").write_text("budget = 0.2\nport = 1\nwait = 1\nrate = 1")
    monkeypatch.setenv("HANDRAISE_WAIT", "2")
    monkeypatch.setenv("HANDRAISE_RATE", "2")
    settings = load_service_settings(rate=3)
    assert (settings.port, settings.wait, settings.rate, load_settings().budget) == (1, 2, 3, 0.2)


def test_the_file_takes_every_setting_but_the_secrets():
    assert ServiceSettings.model_fields.keys() - OF_SERVE == {"token", "webhook_secret", "notify"}
    Path("handraise.toml").write_text('token = "hunter2"')
    with pytest.raises(InputError, match=r"no secrets; set HANDRAISE_TOKEN instead$"):
        load_service_settings()
