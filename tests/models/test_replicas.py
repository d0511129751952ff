"""A local model on a real Ray cluster. The tests share its replicas, and the last one kills it."""

import asyncio
import math
import shutil
import socket
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ray_cluster import ENVIRONMENT, RayCluster
from tiny_model import ask, request, write_tiny_model
from waiting import until

from handraise import InputError, QuestionError, Team, UnavailableError
from handraise.models.local import LocalModel
from handraise.models.replicas import Cluster, RayModel
from handraise.models.replicas.layout import ReplicaLayout, layout

pytestmark = pytest.mark.timeout(600)
OPTIONS = {"encoder": "none", "expert": "none", "policy": "margin", "agents": 2, "rounds": 1}
OPTIONS["labels"] = ["billing", "lost card"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny"), max_position_embeddings=512)


@pytest.fixture(scope="module")
def cluster(source):
    with pytest.MonkeyPatch.context() as patch, RayCluster(num_cpus=2) as cluster:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        yield cluster


@pytest.fixture(scope="module")
def team(source, cluster, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with Team(f"local:{source}", ray=cluster.address, replicas=2, timeout=300, home=home, **OPTIONS) as team:
        yield team


@pytest.fixture(scope="module")
def adapter(source, tmp_path_factory):
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    config = LoraConfig(target_modules="all-linear", init_lora_weights=False, lora_alpha=32)
    folder = tmp_path_factory.mktemp("adapter")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        get_peft_model(AutoModelForCausalLM.from_pretrained(source), config).save_pretrained(folder)
    return folder


def choices(model, count=12):
    """Scores show any change of weights, and unlike sampled text they do not hang on rounding."""
    requests = [request(f"Is {i} odd?", allowed=("A", "B", "C"), score=True) for i in range(count)]
    return [math.log(reply.probabilities["A"]) for reply in ask(model, *requests)]


def rows(name):
    return [{"question": f"{name} {i}?"} for i in range(100)]


def once_some_are_drafted(team, monkeypatch, action):
    """Returns the list of replies that the team's model gives."""
    model, replies = team.roster.members[0], []
    reply = model.reply

    async def counted(request):
        replies.append(answer := await reply(request))
        if len(replies) == 60:
            action()
        return answer

    monkeypatch.setattr(model, "reply", counted)
    return replies


def test_closing_the_team_fails_its_requests_and_releases_the_replicas(team, cluster):
    async def close_meanwhile():
        waiting = asyncio.create_task(team.roster.members[0].reply(request("Hello")))
        await asyncio.to_thread(until, lambda: len(cluster.replicas()) == 2, 200)
        await asyncio.to_thread(team.close)
        await waiting

    with pytest.raises(UnavailableError, match="was closed"):
        asyncio.run(close_meanwhile())
    until(lambda: not cluster.replicas())


def test_replicas_answer_as_the_local_model_does(team, source):
    hosted, local = team.roster.members[0], LocalModel(source)
    requests = [request("Hello", temperature=0.9, seed=seed, max_tokens=2) for seed in (1, 2, 1)]
    requests.append(request("Pick", allowed=("billing", "lost card")))
    first, second, again, label = texts = [reply.text for reply in ask(hosted, *requests)]
    assert first == again != second and label in ("billing", "lost card")
    assert texts == [reply.text for reply in ask(local, *requests)]
    assert hosted.name == local.name and choices(hosted) == pytest.approx(choices(local), abs=0.3)
    errors = [ask(model, request("word " * 600), return_exceptions=True)[0] for model in (hosted, local)]
    assert isinstance(errors[0], QuestionError) and str(errors[0]) == str(errors[1])


def test_replicas_keep_to_a_schema_and_call_tools(team):
    tools = {"tools": [{"type": "function", "function": {"name": "clock"}}], "tool_choice": "required"}
    forced = request("Now?", max_tokens=40, tools=tools | {"parallel_tool_calls": False})
    shaped, called = ask(team.roster.members[0], request("Now?", schema={"enum": ["yes"]}), forced)
    assert shaped.text == '"yes"'
    assert [call["function"] for call in called.tool_calls] == [{"name": "clock", "arguments": "{}"}]


def test_an_adapter_reaches_replicas_that_cannot_see_its_folder(team, source, adapter, cluster):
    hosted = team.roster.members[0]
    bare, adapted = choices(hosted), choices(LocalModel(source, adapter=adapter))
    assert adapted != pytest.approx(bare, abs=1)
    hosted.use_adapter(Path(shutil.copytree(adapter, "copy")))
    shutil.rmtree("copy")
    assert choices(hosted) == pytest.approx(adapted, abs=0.3)
    assert len(list(Path(cluster.temporary_files).glob("handraise-adapter-*"))) == 2
    hosted.use_adapter(None)
    assert choices(hosted) == pytest.approx(bare, abs=0.3)
    assert not list(Path(cluster.temporary_files).glob("handraise-adapter-*"))


def test_a_killed_replica_fails_no_question_and_comes_back(team, cluster, adapter, source, monkeypatch):
    victim, survivor = cluster.replicas()
    replies = once_some_are_drafted(team, monkeypatch, victim.kill)
    results = team.run(rows("Killed"))
    assert len(replies) == 200 and {result.status for result in results} == {"answered"}

    until(lambda: set(cluster.replicas()) - {victim, survivor}, 200)
    hosted, adapted = team.roster.members[0], choices(LocalModel(source, adapter=adapter))
    hosted.use_adapter(adapter)

    def both_serve():
        assert choices(hosted) == pytest.approx(adapted, abs=0.3)
        return len(list(Path(cluster.temporary_files).glob("handraise-adapter-*"))) == 2

    until(both_serve, 200)
    hosted.use_adapter(None)


def test_a_dead_cluster_stops_the_run_and_loses_nothing(team, cluster, source, monkeypatch):
    once_some_are_drafted(team, monkeypatch, cluster.kill)
    with pytest.raises(UnavailableError, match=f"^[^\n]* the Ray cluster at {cluster.address}[^\n]*$"):
        team.run(rows("Dead"))
    with Team(f"local:{source}", home=team.home.path, **OPTIONS) as alone:
        replies = once_some_are_drafted(alone, monkeypatch, lambda: None)
        assert {result.status for result in alone.run(rows("Dead"))} == {"answered"}
    assert 0 < len(replies) < 200


def test_a_wrong_address_is_named(source, monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(UnavailableError, match=f"cannot join the Ray cluster at {address}: .*refused"):
            ask(RayModel(source, Cluster(address)), request("Hello"))


def test_a_missing_extra_names_its_command(monkeypatch):
    monkeypatch.setattr("handraise.extras.find_spec", lambda name: None)
    with pytest.raises(UnavailableError, match=r"pip install .*\[ray\]"):
        ask(RayModel("some/model", Cluster("auto")), request("Hello"))


@pytest.mark.parametrize("options", [{"ray": "local"}, {"ray": "http://head:8265"}, {"replicas": 2}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match="--ray"):
        Team("local:some/model", **options).pipeline()


def test_every_local_model_is_hosted_on_its_share(adapter):
    tuned = LocalModel("some/other", adapter=adapter)
    tuned.name += "+tuned"  # as `eval` passes it
    roster = Team(["local:some/model", tuned], backbone=tuned, ray="auto").roster
    assert [type(model) for model in roster.used.values()] == [RayModel] * 2
    assert roster.names[1] == tuned.name and roster.backbone is roster.members[1]
    assert roster.backbone._carried.files and roster.backbone._start.cluster.models == 2


@pytest.mark.parametrize(
    ("machines", "options", "expected"),
    [
        ([{"CPU": 64, "GPU": 4}, {"CPU": 64}, {"CPU": 8, "GPU": 1}], {}, (5, 1, "GPU")),
        ([{"GPU": 4}], {"replicas": 2}, (2, 1, "GPU")),
        ([{"GPU": 1}], {"models": 2}, (1, 0.5, "GPU")),
        ([{"GPU": 2}], {"size": 0.3}, (6, 0.3, "GPU")),
        ([{"CPU": 32}, {"CPU": 16}, {}], {}, (6, 8, "CPU")),
        ([{"CPU": 4}, {"CPU": 4}], {}, (2, 4, "CPU")),
        ([{"CPU": 2}], {"replicas": 5}, (5, 0.3333, "CPU")),
        ([{"CPU": 32}], {"replicas": 2, "size": 4}, (2, 4, "CPU")),
    ],
)
def test_the_layout(machines, options, expected):
    assert layout(machines, Cluster("auto", **options)) == ReplicaLayout(*expected)


@given(
    st.sampled_from(["CPU", "GPU"]),
    st.lists(st.integers(1, 96), min_size=1, max_size=6),
    st.none() | st.integers(1, 200),
    st.integers(1, 3),
)
def test_all_replicas_of_all_models_fit(unit, counts, replicas, models):
    chosen = layout([{unit: count} for count in counts], Cluster("auto", replicas, models=models))
    each = chosen.size
    room = sum(count // each if each >= 1 else count * int(1 / each) for count in counts)
    assert room >= chosen.replicas * models and chosen.replicas == (replicas or chosen.replicas)
