import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from tiny_model import ask, request, write_tiny_model

from handraise.errors import InputError
from handraise.learning.weights import Demonstration, Group, Recipe, export_merged, train_adapter
from handraise.learning.weights.types import TrainingJob
from handraise.models.local import LocalModel

torch = pytest.importorskip("torch")

SHORT = Recipe(epochs=2, learning_rate=0.003, batch_size=3, dtype="float32")


def user(text):
    return ({"role": "user", "content": text},)


def groups(count):
    """A is best where the team agrees, and C, which stands for DEFER, where it is split."""
    cases = [("agreed", (1.0, 0.0, 0.7)), ("split", (0.0, 0.0, 0.7))] * count
    return [
        Group(user(f"{i}: {cue}"), ("A", "B", "C"), rewards) for i, (cue, rewards) in enumerate(cases[:count])
    ]


DEMONSTRATIONS = [
    Demonstration(user(question), reply)
    for question, reply in [
        ("zebra crossing", "road sign"),
        ("lost card", "card"),
        ("rain", "weather report"),
    ]
]


def weights(folder):
    from safetensors.torch import load_file

    tensors = load_file(folder / "adapter_model.safetensors")
    return torch.cat([tensors[name].flatten() for name in sorted(tensors)])


class Interrupted(Exception):
    pass


def stop_at(step):
    def progress(done, total):
        if done == step:
            raise Interrupted

    return progress


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("model"), max_position_embeddings=128)


@pytest.fixture(scope="module")
def short(source, tmp_path_factory):
    """An adapter from one short, uninterrupted training in one process."""
    folder = tmp_path_factory.mktemp("short")
    train_adapter(source, groups(7), DEMONSTRATIONS, folder, recipe=SHORT)
    return folder


@pytest.fixture(scope="module")
def trained(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    recipe = Recipe(epochs=60, learning_rate=0.01)
    train_adapter(source, groups(8), DEMONSTRATIONS, folder, recipe=recipe)
    return folder


def replies(model):
    return [reply.text for reply in ask(model, *(request(d.messages[0]["content"]) for d in DEMONSTRATIONS))]


def test_one_adapter_learns_the_answers_and_a_policy_that_depends_on_the_state(source, trained):
    model = LocalModel(source, adapter=trained)
    assert replies(model) == [each.reply for each in DEMONSTRATIONS]
    states = [request(each.messages[0]["content"], allowed=each.letters, score=True) for each in groups(8)]
    assert [reply.text for reply in ask(model, *states)] == ["A", "C"] * 4
    model.close()


def test_the_folder_holds_a_standard_adapter(short):
    files = {path.name for path in short.iterdir() if path.is_file()}
    assert files == {"adapter_config.json", "adapter_model.safetensors"}
    config = json.loads((short / "adapter_config.json").read_text())
    assert (config["r"], config["lora_alpha"]) == (16, 32)
    assert len({name.rpartition(".")[2] for name in config["target_modules"]}) == 7


def test_plain_transformers_loads_the_export(source, trained, tmp_path):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    export_merged(source, trained, tmp_path / "out")
    assert not list((tmp_path / "out").glob("adapter*"))
    model = AutoModelForCausalLM.from_pretrained(tmp_path / "out")
    tokenizer = AutoTokenizer.from_pretrained(tmp_path / "out")
    chat = tokenizer.apply_chat_template(list(user("rain")), add_generation_prompt=True, return_tensors="pt")
    output = model.generate(**chat, max_new_tokens=5)[0, chat["input_ids"].shape[1] :]
    assert tokenizer.decode(output) == "weather report<|im_end|>"


def test_start_continues_from_an_earlier_adapter(source, trained, tmp_path):
    recipe = Recipe(epochs=1, learning_rate=1e-4)
    train_adapter(source, groups(2), [], tmp_path, start=trained, recipe=recipe)
    assert 0 < (weights(tmp_path) - weights(trained)).abs().max() < 2e-4


def test_the_seed_decides_the_result_and_leaves_the_callers_random_state(source, short, tmp_path):
    before = torch.get_rng_state()
    for seed in (0, 1):
        train_adapter(source, groups(7), DEMONSTRATIONS, tmp_path, recipe=replace(SHORT, seed=seed))
        assert torch.equal(weights(tmp_path), weights(short)) == (seed == 0)
    assert torch.equal(torch.get_rng_state(), before)


KILLED = """
import os, signal, sys
from handraise.learning.weights import train_adapter, trainer
from handraise.learning.weights.types import TrainingJob
job = TrainingJob.from_json(sys.stdin.read())
trainer.CHECKPOINT_PAUSE = 0
kill = lambda done, total: done == 4 and os.kill(os.getpid(), signal.SIGKILL)
train_adapter(job.source, job.groups, job.demonstrations, job.folder, recipe=job.recipe, progress=kill)
"""


def test_training_resumes_after_a_kill_and_ends_the_same(source, short, tmp_path):
    job = TrainingJob(source, tuple(groups(7)), tuple(DEMONSTRATIONS), tmp_path, None, SHORT)
    assert subprocess.run([sys.executable, "-c", KILLED], input=job.to_json().encode()).returncode == -9
    (left,) = (path for path in tmp_path.rglob("*") if path.is_file())
    assert left.suffix == ".safetensors" and b"zebra" not in left.read_bytes()
    seen = []
    train_adapter(
        source, groups(7), DEMONSTRATIONS, tmp_path, recipe=SHORT, progress=lambda *at: seen.append(at)
    )
    assert seen == [(4, 6), (5, 6), (6, 6)]
    assert torch.equal(weights(tmp_path), weights(short))


@pytest.mark.parametrize("change", ["nothing", "reward", "recipe", "start", "damage"])
def test_only_a_sound_checkpoint_of_the_same_inputs_is_resumed(source, short, trained, tmp_path, change):
    start, folder, data, recipe = (
        shutil.copytree(short, tmp_path / "start"),
        tmp_path / "new",
        groups(4),
        SHORT,
    )
    with pytest.raises(Interrupted):
        train_adapter(source, data, [], folder, start=start, recipe=recipe, progress=stop_at(1))
    if change == "reward":
        data[0] = replace(data[0], rewards=(1.0, 0.0, 0.6))
    elif change == "recipe":
        recipe = replace(recipe, learning_rate=0.002)
    elif change == "start":
        shutil.copytree(trained, start, dirs_exist_ok=True)
    elif change == "damage":
        (folder / "checkpoint" / "state.safetensors").write_bytes(b"torn")
    seen = []
    train_adapter(source, data, [], folder, start=start, recipe=recipe, progress=lambda *at: seen.append(at))
    assert seen[0] == (change == "nothing", 4)


def test_two_processes_match_one(source, short, tmp_path):
    seen = []
    recipe = replace(SHORT, processes=2)
    train_adapter(
        source, groups(7), DEMONSTRATIONS, tmp_path, recipe=recipe, progress=lambda *at: seen.append(at)
    )
    assert seen == [(done, 6) for done in range(7)]
    assert torch.allclose(weights(tmp_path), weights(short), atol=1e-4)  # they move by about 1e-2


def test_examples_past_the_context_are_skipped_and_counted(source, short, tmp_path, caplog):
    long = Demonstration(user("short"), "word " * 128)
    train_adapter(source, groups(7), [long, *DEMONSTRATIONS], tmp_path, recipe=SHORT)
    assert "Skipped 1 of 11" in caplog.text
    assert torch.equal(weights(tmp_path), weights(short))
    with pytest.raises(InputError, match="context of 128"):
        train_adapter(source, [], [long], tmp_path)


def test_bad_input_is_refused_in_one_line(source, tmp_path):
    with pytest.raises(InputError, match="nothing to train on"):
        train_adapter(source, [], DEMONSTRATIONS, tmp_path, recipe=Recipe(sft_weight=0))
    with pytest.raises(InputError, match="no adapter_model"):
        train_adapter(source, [], DEMONSTRATIONS, tmp_path, start=tmp_path)
    for name in ("adapter_config.json", "adapter_model.safetensors"):
        (tmp_path / name).write_text("torn")
    with pytest.raises(InputError, match="cannot continue from"):
        train_adapter(source, [], DEMONSTRATIONS, tmp_path, start=tmp_path)
    for out in (tmp_path, Path(source)):
        with pytest.raises(InputError, match="another folder"):
            export_merged(source, tmp_path, out)
    with pytest.raises(InputError, match="a reward for each"):
        Group(user("state"), ("A", "B"), (1.0,))
    with pytest.raises(InputError, match="processes need"):
        train_adapter(source, [], DEMONSTRATIONS, tmp_path, recipe=Recipe(processes=10_000))
    with pytest.raises(InputError, match="epochs must be above 0"):
        Recipe(epochs=0)
