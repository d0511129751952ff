"""Adapters on vLLM, against a stand-in that follows its source. The training is real."""

import io
import json
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from fake_openai import FakeOpenAI, error
from fake_vllm import FakeVllm, refusal
from scripted import shop_messages
from tiny_model import ask, request, write_tiny_model

from handraise import InputError, Recipe, Team, UnavailableError
from handraise.models.openai import OpenAIModel
from handraise.store import versions

LABELS = ["account", "billing", "delivery"]
ROWS = [row for row in shop_messages()[0] if row.gold in LABELS][:60]
PAST = [replace(row, gold=None) for row in ROWS]


def weights(call, folder):
    """Says which weights answered."""
    return (folder / "adapter_model.safetensors").read_text() if folder else "base"


def gold(call):
    rows = [row for row in ROWS if row.question.text in call.prompt]
    return max(rows, key=lambda row: len(row.question.text)).gold if rows else "I cannot say."


def team_of(server, home="home", **options):
    return Team(server.spec, home=home, encoder="none", memory=False, agents=1, rounds=1, **options)


def promote(team, content, seen=()):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("adapter_config.json", json.dumps({"r": 16, "target_modules": ["down_proj"]}))
        archive.writestr("adapter_model.safetensors", content)
    with team.home.database.write() as connection:
        name = team.roster.names[0]
        return versions.add(connection, "adapter", name, packed.getvalue(), dict.fromkeys(seen, True), {})


def said(team, count=1):
    (text,) = {reply.text for reply in ask(team.pipeline().roster.members[0], *[request("Hi")] * count)}
    return text


def learned_from(team, id, content):
    team.run([row := replace(ROWS[int(id)], id=id)])
    return promote(team, content, [row.question.key])


@pytest.fixture
def server(monkeypatch):
    with FakeVllm("served", weights, key="secret") as server:
        monkeypatch.setenv(server.key_variable, "secret")
        yield server


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny"))


def train(team):
    return team.train(PAST, weights=True, loop="outer", recipe=Recipe(epochs=1, batch_size=16)).versions[-1]


def test_a_served_model_is_trained_here_and_its_adapter_answers_there(tiny):
    with FakeVllm("served", lambda call, folder: gold(call) if folder else "account", root=tiny) as server:
        team = team_of(server, labels=LABELS, expert="none", policy="margin")
        version = train(team)
        assert version.status == "live" and version.report["before"] < version.report["score"] == 1
        assert team.run(ROWS[:9]).summary.accuracy == 1
        assert [*server.adapters] == [server.calls[-1].body["model"]] == server.loads[1:2]
        team.export("merged", merged=True)
        assert Path("merged/model.safetensors").exists()
        team.rollback()
        assert team.run(ROWS[9:18]).summary.accuracy < 1 and server.calls[-1].body["model"] == "served"


def test_a_rejected_candidate_is_unloaded_and_deleted(tiny):
    def ruined(call, folder):
        return "account" if folder else gold(call)

    with FakeVllm("served", ruined, root="/only/there") as server:
        with pytest.raises(InputError, match=r"no weights at /only/there .* --base-weights"):
            train(team_of(server, labels=LABELS))
        assert train(team_of(server, labels=LABELS, base_weights=tiny)).status == "rejected"
        assert len(server.loads) == 2 and not server.adapters and not list(Path().rglob("*.safetensors"))


@pytest.mark.parametrize(
    ("flaw", "cure"),
    [
        ({"runtime_lora": False}, "VLLM_ALLOW_RUNTIME_LORA_UPDATING"),
        ({"enable_lora": False}, "start vLLM with --enable-lora"),
        ({"max_rank": 8}, "--max-lora-rank"),
        ({"refused_layer": "down_proj"}, "cannot adapt those layers"),
        ({"mounts": {}}, "--adapter-dir"),
    ],
)
def test_an_unfit_server_is_found_before_training_and_stops_a_run(tiny, flaw, cure):
    with FakeVllm("served", weights, root=tiny, **flaw) as server:
        team = team_of(server, labels=LABELS)
        with pytest.raises(UnavailableError, match=cure):
            train(team)
        assert not any("chat" in call.path for call in server.calls)
        promote(team, "one")
        with pytest.raises(UnavailableError, match=cure):
            team.run(ROWS[:3])


def test_only_a_base_model_on_vllm_is_trained(server):
    with FakeOpenAI(error(404)) as other, pytest.raises(UnavailableError, match="is not vLLM"):
        train(Team(f"openai:served@{other.url}", encoder="none", labels=LABELS))
    server.adapters["theirs"] = Path("/theirs")
    with pytest.raises(UnavailableError, match="base model, which is served"):
        train(Team(f"openai:theirs@{server.url}", encoder="none", labels=LABELS))


def test_each_version_and_home_has_its_own_name_and_rollback_returns_to_it(server):
    team, neighbour = team_of(server), team_of(server, "neighbour")
    assert said(team) == "base"
    promote(team, "one")
    promote(neighbour, "other")
    assert (said(team), said(neighbour)) == ("one", "other")
    promote(team, "two")
    assert said(team) == "two"
    for earlier in ("one", "base"):
        team.rollback()
        assert said(team) == earlier
    assert len(server.loads) == len(set(server.loads)) == 3


def test_racing_teams_load_it_once(server):
    teams = [team_of(server) for _ in range(4)]
    promote(teams[0], "one")
    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(said, teams, [12] * 4)) == {"one"}
    assert len(server.loads) == 1 and sum("/load_" in call.path for call in server.calls) <= 4


def test_a_restarted_server_gets_it_again(server):
    promote(team := team_of(server), "one")
    assert said(team) == "one"
    server.stop()
    shutil.rmtree("home/served")
    with server:
        assert said(team, 5) == "one" and len(server.loads) == 2
        server.model, server.adapters = "another", {}
        with pytest.raises(UnavailableError, match="base model, which is another"):
            said(team)


def test_the_server_may_know_the_folder_by_another_path(server, tmp_path):
    server.mounts = {"/adapters": tmp_path / "shared"}
    promote(team := team_of(server, adapter_dir="shared=/adapters"), "one")
    assert said(team) == "one"


def test_forget_unloads_it_and_a_run_in_progress_cannot_bring_it_back(server):
    team = team_of(server, adapter_dir="shared", expert="none")
    learned_from(team, "1", "clean")
    retired = learned_from(team, "2", "tainted")
    assert said(team) == "tainted"
    assert Team(home="home").forget("2").retired == [retired.id]
    assert [weights(None, folder) for folder in server.adapters.values()] == ["clean"]
    with pytest.raises(UnavailableError, match="forgotten while in use"):
        ask(team.roster.members[0], request("Hi"))
    assert {file.read_text() for file in Path().rglob("*.safetensors")} == {"clean"} == {said(team)}


def test_forget_deletes_the_files_without_the_server_and_unloads_later(server, caplog):
    learned_from(team := team_of(server, expert="none"), "1", "tainted")
    assert said(team) == "tainted"
    server.key = "changed"
    team.forget("1")
    assert "may still be loaded" in caplog.text and not list(Path().rglob("*.safetensors"))
    server.key = "secret"
    team.forget(older_than="90d")
    assert not server.adapters


def test_replies_are_restricted_once_the_server_shows_that_it_is_vllm():
    pick = request("Pick", allowed=("billing", "lost card"))
    with FakeVllm("served", lambda *_: "Well, let me see") as server:
        model = OpenAIModel("served", server.url)
        replies = [ask(model, each)[0].text for each in (pick, pick, request("Hi"))]
    assert replies == ["billing", "billing", "Well, let me see"]
    assert ["structured_outputs" in call.body for call in server.calls] == [False, True, True, False]
    with FakeOpenAI("Well") as other:
        ask(model := OpenAIModel("other", other.url), pick)
        ask(model, pick)
    assert ["structured_outputs" in call.body for call in other.calls] == [False, False]


def test_a_server_that_refuses_choices_is_asked_without_them():
    def refusing(call, folder):
        return (
            refusal(400, "Structured outputs are not supported")
            if "structured_outputs" in call.body
            else "Hm"
        )

    with FakeVllm("served", refusing) as server:
        model = OpenAIModel("served", server.url)
        assert [ask(model, request("Pick", allowed=("A", "B")))[0].text for _ in range(3)] == ["Hm"] * 3
    assert sum("structured_outputs" in call.body for call in server.calls) == 1
