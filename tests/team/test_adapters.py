"""The weight cycle on a real small model."""

import shutil
from dataclasses import replace

import pytest
import torch
from peft import PeftModel
from scripted import shop_messages
from transformers import AutoModelForCausalLM

from handraise import InputError, Recipe, Team
from handraise.learning.promotion import adapter_is_no_worse

SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"
LABELS = ["account", "billing", "delivery"]
ROWS = [row for row in shop_messages()[0] if row.gold in LABELS]

pytestmark = pytest.mark.timeout(900)  # without bfloat16, the shared training takes minutes


def team(home, **options):
    return Team(
        f"local:{SOURCE}", home=home, labels=LABELS, memory=False, encoder="none", agents=2, **options
    )


def accuracy(home, seed):
    with team(home, expert="none", policy="margin", seed=seed) as agents:
        return agents.run(ROWS[90:]).summary.accuracy


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("trained")
    with team(home) as agents:
        past = [replace(row, gold=None) for row in ROWS[:90]]
        return home, agents.train(past, weights=True, loop="outer", recipe=Recipe(epochs=2)).versions[-1]


@pytest.fixture
def home(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "home")


def test_a_promoted_adapter_serves_later_runs_until_it_is_rolled_back(trained, home):
    adapter = trained[1]
    assert adapter.status == "live" and adapter.report["score"] > adapter.report["before"]
    policy = Team(home=home).status()["versions"][-1]
    assert (policy["kind"], policy["report"]["lessons"]) == ("policy", adapter.report["held_out"])
    shutil.rmtree(home / "adapters", ignore_errors=True)  # only a cache of the store
    with_adapter = accuracy(home, 1)
    Team(home=home).rollback()
    assert with_adapter > accuracy(home, 2) + 0.15


def test_a_worse_adapter_is_rejected(trained, home):
    with team(home) as agents:
        ruined = agents.train(
            weights=True, loop="outer", recipe=Recipe(epochs=1, learning_rate=0.3)
        ).versions[-1]
        live = [
            v["id"] for v in agents.status()["versions"] if (v["kind"], v["status"]) == ("adapter", "live")
        ]
    assert ruined.status == "rejected" and live == [trained[1].id]


def test_a_gain_on_a_new_task_does_not_excuse_a_loss_on_an_earlier_one():
    before = {"old": [1] * 20, "new": [0] * 20}
    assert adapter_is_no_worse({"old": [1] * 20, "new": [1] * 20}, before)
    assert not adapter_is_no_worse({"old": [1] * 18 + [0] * 2, "new": [1] * 20}, before)


def test_the_exports_load_without_handraise_and_agree(home):
    Team(home=home).export("adapter")
    Team(home=home).export("merged", merged=True)
    tokens, base = (
        torch.arange(20, 30)[None],
        AutoModelForCausalLM.from_pretrained(SOURCE, dtype=torch.float32),
    )
    original = base(tokens).logits
    adapted = PeftModel.from_pretrained(base, "adapter")(tokens).logits
    merged = AutoModelForCausalLM.from_pretrained("merged")(tokens).logits
    assert torch.allclose(adapted, merged, atol=1e-2) and not torch.allclose(adapted, original, atol=1e-1)


def test_forgetting_retires_the_adapter_that_saw_the_case(trained, home):
    agents = Team(home=home)
    assert trained[1].id in agents.forget([row.id for row in ROWS[:10]]).retired
    assert not list(home.rglob("*.safetensors")) and (home / "handraise.db").stat().st_size < 2e6
    for undo in (lambda: agents.rollback(trained[1].id), lambda: agents.export("adapter")):
        with pytest.raises(InputError):
            undo()


def test_the_joint_loss_trains_from_a_runs_own_history(tmp_path):
    with team(tmp_path, policy="backbone", expert="stored", budget=1) as agents:
        assert agents.run(ROWS[:20]).summary.asked == 20
        report = agents.train(weights=True, recipe=Recipe(epochs=1, groups=6)).versions[-1].report
    assert (report["groups"], report["demonstrations"]) == (6, 20 - report["held_out"])
