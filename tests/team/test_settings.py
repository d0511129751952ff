from pathlib import Path

import pytest
from fake_openai import FakeOpenAI

from handraise import InputError, Team


def test_arguments_beat_the_environment_which_beats_the_file(monkeypatch):
    Path("handraise.toml").write_text(
        'agents = 4\nrounds = 4\nseed = 4\ntarget_accuracy = 0.9\nmodel = "none"'
    )
    monkeypatch.setenv("HANDRAISE_ROUNDS", "5")
    monkeypatch.setenv("HANDRAISE_SEED", "5")
    settings = Team(seed=6, defer_cost=0.2).settings
    assert (settings.agents, settings.rounds, settings.seed, settings.model) == (4, 5, 6, ("none",))
    assert (settings.aim.defer_cost, settings.aim.target_accuracy) == (0.2, None)


def test_a_home_remembers_its_model_labels_and_instructions():
    with FakeOpenAI("spam") as server:
        Team(f"openai:m@{server.url}", labels=["spam", "ham"], instructions="Sort mail.", encoder="none").ask(
            "Buy!"
        )
        assert Team(audit_rate=0).ask("Buy more!").answer == "spam"
        assert all(word in str(server.calls[-1]) for word in ("Sort mail.", "ham", "Buy more!"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"budget": 20}, "--budget 20"),
        ({"target_accuracy": 95}, "--target-accuracy 95"),
        ({"defer_cost": 0.1, "target_accuracy": 0.9}, "not both"),
        ({"budgit": 0.1}, "did you mean 'budget'"),
        ({"daily_spend": 5}, "--input-price"),
        ({"model": None}, "name a model"),
        ({"model": "gpt-4o"}, "unknown model"),
        ({"model": "openai:m@localhost:1/v1"}, "http://"),
        ({"expert": "me"}, "unknown expert"),
        ({"policy": "nowhere:Policy"}, "cannot load"),
        ({"policy": "backbone"}, "--backbone"),
        ({"model": "recorded"}, "`drafts`"),
    ],
)
def test_a_bad_setting_is_named(options, cause):
    with pytest.raises(InputError, match=cause):
        Team(**{"model": "none", "encoder": "none"} | options).ask("q?")
