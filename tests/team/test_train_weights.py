"""--train-weights. A tiny model is really trained. Where its skill matters, a scripted vLLM answers."""

import asyncio
import re
import threading
from collections import Counter
from pathlib import Path

import pytest
from fake_openai import completion
from fake_vllm import FakeVllm
from scripted import Person
from simulation.weights import LABELS, adapters, api, label_of, orders, pupil
from tiny_model import write_tiny_model
from typer.testing import CliRunner

from handraise import InputError, Recipe, Service, Team, UnavailableError, extras
from handraise.cli import app
from handraise.learning.apprentice import Sureness
from handraise.learning.promotion import keeps_general_skill

PLAIN = {"labels": LABELS, "encoder": "none", "rounds": 1}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny"), hidden_size=8, num_hidden_layers=1)


def test_an_apprentice_takes_over_from_an_api_team_until_it_is_rolled_back(tiny):
    options = PLAIN | {"expert": "stored", "target_accuracy": 0.9}
    alone, helped = api(), api()
    before = Team(alone, home="alone", **options).run(orders(200)).summary
    with FakeVllm("small", pupil(), root=tiny) as server:
        team = Team(helped, backbone=server.spec, train_weights=True, **options)
        after = team.run(orders(200)).summary
        assert adapters(team)[0]["status"] == "live" and after.accuracy >= 0.9
        assert after.asked < 0.8 * before.asked
        assert max(Counter(each.seed for each in helped.requests).values()) == 1, "no draft is bought twice"

        later = Team(model := api(), backbone=server.spec, **options)  # the seat needs no flag
        assert later.run(orders(100, 300)).summary.accuracy >= 0.9
        assert len(model.requests) / 100 < 0.7 * len(alone.requests) / 200

        while any(version["status"] == "live" for version in adapters(later)):
            later.rollback()
        server.calls.clear()
        later.run(orders(10, 400))
        assert not server.calls


def test_an_apprentice_that_is_sure_and_often_wrong_lets_nothing_through(tiny):
    with FakeVllm("small", pupil(0.5), root=tiny) as server:
        team = Team(api(1), backbone=server.spec, train_weights=True, expert="stored", **PLAIN)
        team.train(orders(80))
        results = team.run(orders(100, 80))
        assert [version["status"] for version in adapters(team)] == ["live"]
    assert results.summary.team_accuracy >= 0.97


def test_an_apprentice_that_is_mostly_wrong_gets_no_seat_and_the_status_says_so(tiny):
    with FakeVllm("small", lambda call, adapter: pupil()(call, None), root=tiny) as server:
        team = Team(api(1), backbone=server.spec, train_weights=True, expert="stored", **PLAIN)
        team.train(orders(80))
        team.run(orders(10, 80))
        server.calls.clear()
        team.run(orders(10, 90))
        assert adapters(team)[0]["status"] == "live"
        assert not [call for call in server.calls if call.path.endswith("/chat/completions")]
    assert "not yet passed as an apprentice" in CliRunner().invoke(app, "status").output


def test_a_run_that_is_cut_off_in_the_exam_does_not_train_again(tiny):
    seen = []

    def cut_off(progress):
        if progress.activity == "examining":
            assert team.status()["training"]
            raise KeyError("cut off")

    with FakeVllm("small", pupil(), root=tiny) as server:
        team = Team(api(), backbone=server.spec, train_weights=True, expert="stored", **PLAIN)
        team.train(orders(60))
        with pytest.raises(KeyError):
            team.run(orders(10, 60), progress=cut_off)
        assert not adapters(team) and not team.status()["training"]
        team.run(orders(10, 60), progress=seen.append)
    [training] = (each for each in seen if each.activity == "training")
    assert training.done == training.total and adapters(team)[0]["status"] == "live"
    examined = [each for each in seen if each.activity == "examining"]
    assert {each.done for each in examined} == set(range(examined[0].total + 1))


def test_a_run_that_is_cut_off_in_training_resumes_it_and_asks_nobody_twice(tiny):
    steps = []

    def watch(progress, cut_at=None):
        if progress.activity == "training":
            steps.append(progress.done)
            if progress.done == cut_at:
                raise KeyError("cut off")

    person = Person(lambda ticket: label_of(ticket.question.text))
    options = PLAIN | {"expert": person, "train_weights": True, "agents": 1, "target_accuracy": 1}
    with Team(f"local:{tiny}", **options) as team:
        with pytest.raises(KeyError):
            team.run(orders(70), progress=lambda progress: watch(progress, cut_at=3))
        assert not adapters(team)
        steps.clear()
    with Team(f"local:{tiny}", **options) as team:
        team.train(orders(5, 100))  # answers that came meanwhile
        assert team.run(orders(70), progress=watch).summary.answered == 70
        assert steps[0] > 0 and len(adapters(team)) == 1
    assert len(person.tickets) == len({ticket.question.text for ticket in person.tickets})
    assert not Path(".handraise/training").exists()


def test_a_service_answers_during_a_training_and_never_with_the_adapter_on_trial(tiny):
    on_trial, may_go_on, script = threading.Event(), threading.Event(), pupil()

    def slow_exam(call, folder):
        reply = script(call, folder)
        if folder and not may_go_on.is_set():
            on_trial.set()
            reply = completion(reply) if isinstance(reply, str) else reply
            reply.delay = 0.3
        return reply

    async def serve(team, server):
        async def ask(text):
            return await service.wait(
                await asyncio.to_thread(service.submit, text, caller="shop"), 0, team=30
            )

        service = Service(team)
        async with service.running():
            for row in orders(50):  # each is a stranger's, with a scope of its own
                team.inbox.answer((await ask(row["question"])).ticket, row["gold"])
            assert await asyncio.to_thread(on_trial.wait, 60)
            assert not (await ask("Order 900")).working and not adapters(team)
            may_go_on.set()
            while not adapters(team):
                await asyncio.sleep(0.05)
            await ask("Order 901")
        return {call.prompt[-9:]: call.body["model"] for call in server.calls if "messages" in call.body}

    with FakeVllm("small", slow_exam, root=tiny) as server:
        team = Team(server.spec, train_weights=True, agents=1, defer_cost=0, **PLAIN)
        served_by = asyncio.run(asyncio.wait_for(serve(team, server), 60))
    assert served_by["Order 900"] == "small" and served_by["Order 901"].startswith("handraise-")


def test_an_adapter_that_has_lost_its_general_skill_is_rejected(tiny):
    def forgetful(call, folder):
        if "Order" in call.prompt:
            return pupil()(call, folder)
        return "billing" if folder else "Paris Tokyo Cairo Spain Africa Mars Jupiter heart honey cold 3 5 6 7"

    with FakeVllm("small", forgetful, root=tiny) as server:
        team = Team(server.spec, agents=1, **PLAIN)
        version = team.train(orders(30), weights=True, loop="outer", recipe=Recipe(epochs=1)).versions[-1]
    assert version.report["score"] > version.report["before"] and version.status == "rejected"
    assert version.report["general"]["score"] == 0 < version.report["general"]["plain"]


def test_small_general_losses_do_not_add_up():
    assert keeps_general_skill(0.6, incumbent=0.8, plain=0.8)
    assert not keeps_general_skill(0.5, incumbent=0.6, plain=0.8)


def test_the_backbone_learns_to_decide_on_drafts_of_the_model_that_has_learned_the_answers(tiny):
    drafted_by = {}

    def script(call, folder):
        if order := re.search(r"Order \d+$", call.prompt):
            drafted_by.setdefault(order[0], []).append(folder and folder.name)
        return "A" if "next action" in call.prompt else pupil()(call, folder)

    with FakeVllm("small", script, root=tiny) as server:
        team = Team(server.spec, policy="backbone", agents=1, **PLAIN)
        version = team.train(orders(30), weights=True, recipe=Recipe(epochs=1, groups=4)).versions[-1]
        _check, halfway, final = server.loads
    assert version.report["groups"] == sum(halfway in each for each in drafted_by.values()) == 4
    assert not any(halfway in each and final in each for each in drafted_by.values()), "none is held out"


def test_sureness_expects_no_more_to_be_right_than_were():
    chances = [0.99] * 30 + [0.6] * 10
    assert sum(map(Sureness.fitted(chances, 24).of, chances)) == pytest.approx(24, abs=0.01)
    assert Sureness.fitted([1.0] * 9, 9).of(1.0) == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("openai:gpt", {}, "trains a local: model or one on vLLM, and the team has none"),
        ("none", {}, "and the team has none"),
        ("local:small", {"frozen": True}, "does not go with --frozen"),
        ("local:small", {"scope": "acme"}, "does not go with --scope"),
    ],
)
def test_it_says_so_at_once_where_there_is_nothing_to_train(model, options, cause, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    with pytest.raises(InputError, match=cause):
        Team(model, train_weights=True, **PLAIN | options).run(orders(3))


def test_it_needs_the_local_extra(monkeypatch):
    monkeypatch.setitem(extras.MODULES, "local", ("not_installed",))
    with pytest.raises(UnavailableError, match="--train-weights needs the local extra"):
        Team([model := api(), "local:small"], train_weights=True, **PLAIN).run(orders(3))
    assert not model.requests
