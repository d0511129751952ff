"""An encoder's transformer: in ONNX Runtime where it has been exported, and otherwise in PyTorch."""

import os
from collections.abc import Callable
from pathlib import Path
from posixpath import join

import numpy as np

from handraise import extras
from handraise.models.encoder_files import Files
from handraise.models.encoder_recipe import Array

Network = Callable[[Array, Array], Array]
"""From token ids and their mask, by text and position, to a vector for each token."""


def find_weights(files: Files, folder: str) -> list[Path]:
    """It downloads them, but none that could not be run."""
    for name in (join(folder, "onnx/model.onnx"), join(folder, "model.onnx")):
        if graph := files.find(name):
            return [graph, *filter(None, [files.find(f"{name}_data")])]
    extras.require("local", "it has no onnx/model.onnx, so it")
    files.require(join(folder, "config.json"))
    if shards := files.settings(join(folder, "model.safetensors.index.json")):
        return [files.require(join(folder, name)) for name in sorted({*shards["weight_map"].values()})]
    if weights := files.find(join(folder, "model.safetensors")):
        return [weights]
    raise FileNotFoundError("it has neither onnx/model.onnx nor model.safetensors")


def load_network(weights: Path) -> Network:
    return _onnx(weights) if weights.suffix == ".onnx" else _torch(weights.parent)


def _onnx(graph: Path) -> Network:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or else its official builds report to Microsoft
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # leave idle cores free
    session = onnxruntime.InferenceSession(str(graph), options, providers=["CPUExecutionProvider"])

    def run(ids: Array, mask: Array) -> Array:
        known = {
            "input_ids": ids,
            "attention_mask": mask,
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.ones_like(ids).cumsum(axis=1) - 1,
        }
        inputs = {each.name: known[each.name] for each in session.get_inputs() if each.name in known}
        return np.asarray(session.run(None, inputs)[0], np.float32)

    return run


def _torch(folder: Path) -> Network:
    import torch
    import transformers

    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    is_half_of_a_model = "t5" in transformers.AutoConfig.from_pretrained(folder).model_type
    loader = transformers.AutoModelForTextEncoding if is_half_of_a_model else transformers.AutoModel
    model = loader.from_pretrained(folder, dtype=torch.float32, use_safetensors=True)

    def run(ids: Array, mask: Array) -> Array:
        with torch.inference_mode():
            return np.asarray(model(input_ids=torch.tensor(ids), attention_mask=torch.tensor(mask))[0])

    return run
