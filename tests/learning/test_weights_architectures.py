"""Adapters on models that are not plain stacks of linear layers."""

import json

import pytest

pytest.importorskip("peft")

import torch
from safetensors.torch import load_file
from tiny_model import ask, request, write_tiny_model

from handraise.learning.weights import Demonstration, Recipe, train_adapter
from handraise.learning.weights.adapter import save, trainable
from handraise.models.local import LocalModel
from handraise.models.local.loading import load
from handraise.models.lora import CONFIG, RANK, WEIGHTS

ATTENTION = {"q_proj", "k_proj", "v_proj", "o_proj"}
MLP = {"gate_proj", "up_proj", "down_proj"}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 16}


def adapted_layers(folder):
    return {name.split(".")[-3] for name in load_file(folder / WEIGHTS)}


@pytest.mark.parametrize(
    ("model_type", "settings", "layers"),
    [
        (
            "llama4_text",
            {"head_dim": 8, "intermediate_size_mlp": 64},
            ATTENTION | MLP,
        ),
        ("falcon_mamba", {"state_size": 4}, {"in_proj", "x_proj"}),
        ("qwen3_moe", {"num_experts": 4, **EXPERTS}, ATTENTION),
        ("phimoe", {}, ATTENTION),
        ("nemotron", {}, ATTENTION | MLP - {"gate_proj"}),
        ("gemma3", {"sees": True, "head_dim": 8}, ATTENTION | MLP),
        ("mistral3", {"sees": True, "head_dim": 8}, ATTENTION | MLP),
    ],
)
def test_it_trains_and_its_adapter_is_used(tmp_path, model_type, settings, layers):
    source = write_tiny_model(tmp_path / "model", model_type=model_type, **settings)
    asked, model = request("Pick", allowed=("A", "B"), score=True), LocalModel(source)
    (before,) = ask(model, asked)
    other = min(before.probabilities, key=before.probabilities.get)
    shown = [Demonstration(asked.messages, other)]
    train_adapter(source, [], shown, tmp_path / "adapter", recipe=Recipe(epochs=4))
    model.use_adapter(tmp_path / "adapter")
    assert ask(model, asked)[0].probabilities[other] > before.probabilities[other]
    assert adapted_layers(tmp_path / "adapter") == layers
    assert not any("vision" in name for name in load_file(tmp_path / "adapter" / WEIGHTS))


def test_an_adapter_for_a_mixture_of_experts_keeps_its_rank_when_training_goes_on(tmp_path):
    """With enough layers for PEFT to shorten their names, some of which the fused experts share."""
    settings = {"n_routed_experts": 4, "num_hidden_layers": 4, "vocab_size": 64, **EXPERTS}
    source, start = write_tiny_model(tmp_path / "model", model_type="glm4_moe", **settings), None
    for folder in (tmp_path / "first", tmp_path / "second"):
        save(trainable(load(source, "cpu", torch.float32)[0], start, seed=0), start := folder)
        config = json.loads((folder / CONFIG).read_text())
        assert config["r"] == RANK and not config["rank_pattern"] and not config["target_parameters"]
        assert adapted_layers(folder) == ATTENTION | MLP
    assert (tmp_path / "first" / WEIGHTS).read_bytes() == (tmp_path / "second" / WEIGHTS).read_bytes()
