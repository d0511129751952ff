from pathlib import Path

import pytest
from fake_openai import FakeOpenAI
from scripted import plain_team, saying, synthetic

from handraise import Columns, InputError, Team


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


def test_a_home_remembers_the_aim_of_its_last_run_as_a_whole(monkeypatch):
    def aim(**options):
        settings = Team(**options).settings.aim
        return settings.defer_cost, settings.target_accuracy, settings.budget

    plain_team(model := saying("#### 1"), target_accuracy=0.9, budget=0.5).run(["One?"])
    plain_team(model, defer_cost=0).ask("Two?")
    assert aim() == (None, 0.9, 0.5)
    assert aim(target_accuracy=0.9) == (None, 0.9, None)
    assert aim(protocol="paper") == (0.3, None, None)
    with monkeypatch.context() as patch:
        patch.setenv("HANDRAISE_BUDGET", "0.1")
        assert aim() == (None, None, 0.1)
    plain_team(model, defer_cost=0.2).run(["One?"])
    assert aim() == (0.2, None, None)


def test_prices_are_remembered_for_their_model_alone():
    plain_team("recorded", input_price=2).run(synthetic(1))
    assert [Team(model).settings.input_price for model in (None, "recorded", "none")] == [2, 2, 0]


def test_remembered_columns_serve_the_files_that_have_them():
    Path("own.csv").write_text("No,Body,Note,Right\n07,One?,Two?,1\n")
    Path("plain.csv").write_text("id,question\na,Three?\n")
    team = plain_team(model := saying("#### 1"))
    assert team.run("own.csv", columns=Columns("No", ("Body",), gold="Right"))[0].correct
    [again], [plain] = team.run("own.csv"), team.run("plain.csv")
    assert (again.id, again.correct, plain.id) == ("07", None, "a")
    assert team.run("own.csv", columns=Columns(question=("Note",)))[0].id == "07"
    assert [request.question.text for request in model.requests[::3]] == ["One?", "Three?", "Two?"]
