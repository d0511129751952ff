"""How a model turns a text into one vector, as the files that sentence-transformers saves describe it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from posixpath import join
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handraise.models.encoder_files import Files

Array = NDArray[Any]
USUAL_WINDOW = 256  # tokens, where the files name no length

POOLINGS: dict[str, Callable[[Array], Array]] = {
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=0) / len(tokens) ** 0.5,
    "weightedmean": lambda tokens: np.average(tokens, axis=0, weights=1 + np.arange(len(tokens))),
    "lasttoken": lambda tokens: tokens[-1],
}
"""Older files switch each on with a key of its own, and their vectors are joined in this order."""
_OLDER_KEYS = {
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "weightedmean": "weightedmean_tokens",
}
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "Identity": lambda values: values,
    "Tanh": np.tanh,
    "ReLU": lambda values: values.clip(min=0),
}


@dataclass(frozen=True, slots=True)
class EncoderRecipe:
    folder: str
    """Of the transformer, within the model's."""
    window: int
    lowercase: bool
    prompt: str
    pools_prompt: bool
    poolings: tuple[str, ...]
    layers: tuple[tuple[Path, Path] | None, ...]
    """Those after the pooling: a dense one's settings and weights, or None for scaling to length 1."""

    def pool(self, tokens: Array) -> Array:
        return np.concatenate([POOLINGS[name](tokens) for name in self.poolings])

    def load_layers(self) -> list[Callable[[Array], Array]]:
        return [_dense(*layer) if layer else unit for layer in self.layers]


def read_recipe(files: Files, prompt: str | None) -> EncoderRecipe:
    """`prompt` is the name of one of the model's prompts, or else the text itself."""
    modules = [(each["type"].rpartition(".")[2], each["path"]) for each in files.settings("modules.json")]
    kinds = [kind for kind, _ in modules]
    if modules and (kinds[:2] != ["Transformer", "Pooling"] or {*kinds[2:]} - {"Dense", "Normalize"}):
        raise ValueError(
            f"its modules are {', '.join(kinds)}; only a Transformer and its Pooling, with any Dense "
            "and Normalize after them, can be run"
        )
    folder = modules[0][1] if modules else ""
    pooling = json.loads(files.require(join(modules[1][1], "config.json")).read_text()) if modules else {}
    own = files.settings(join(folder, "sentence_bert_config.json"))
    layers = (
        (files.require(join(path, "config.json")), files.require(join(path, "model.safetensors")))
        if kind == "Dense"
        else None
        for kind, path in modules[2:]
    )
    return EncoderRecipe(
        folder,
        own.get("max_seq_length") or _longest_input(files, folder, None if modules else USUAL_WINDOW),
        bool(own.get("do_lower_case")),
        _prompt(files.settings("config_sentence_transformers.json"), prompt),
        pooling.get("include_prompt", True),
        _poolings(pooling),
        tuple(layers),
    )


def unit(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12))


def _longest_input(files: Files, folder: str, most: int | None) -> int:
    limits = (
        most,
        files.settings(join(folder, "tokenizer_config.json")).get("model_max_length"),
        files.settings(join(folder, "config.json")).get("max_position_embeddings"),
    )
    # A tokenizer with no limit names a huge one, and a model with none names -1.
    return min((int(limit) for limit in limits if limit and 0 < limit < 1e9), default=USUAL_WINDOW)


def _prompt(settings: dict[str, Any], wanted: str | None) -> str:
    prompts: dict[str, str] = settings.get("prompts") or {}
    if wanted is not None:
        return prompts.get(wanted, wanted)
    if name := settings.get("default_prompt_name"):
        return prompts[name]
    # A model that has a prompt for documents too was never trained on bare texts.
    return prompts.get("query", "") if prompts.get("document") or prompts.get("passage") else ""


def _poolings(settings: dict[str, Any]) -> tuple[str, ...]:
    older = [name for name in POOLINGS if settings.get(f"pooling_mode_{_OLDER_KEYS.get(name, name)}")]
    named = settings.get("pooling_mode") or older or "mean"
    names = (named,) if isinstance(named, str) else tuple(named)
    if unknown := {*names} - {*POOLINGS}:
        raise ValueError(f"the pooling {min(unknown)!r} is not known")
    return names


def _dense(settings_file: Path, weights_file: Path) -> Callable[[Array], Array]:
    from safetensors.numpy import load_file

    settings = json.loads(settings_file.read_text())
    activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in ACTIVATIONS:
        raise ValueError(f"a dense layer's activation, {activation}, is not known")
    return partial(_project, load_file(weights_file), activation, bool(settings.get("use_residual")))


def _project(weights: dict[str, Array], activation: str, residual: bool, vectors: Array) -> Array:
    projected = ACTIVATIONS[activation](vectors @ weights["linear.weight"].T + weights.get("linear.bias", 0))
    if residual:
        projected += vectors @ weights["residual.weight"].T if "residual.weight" in weights else vectors
    return projected
