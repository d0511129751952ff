"""The trainable LoRA adapter: making it, and writing it in PEFT's format."""

import shutil
from pathlib import Path
from typing import cast

import torch
from peft import LoraConfig, LoraModel, PeftModel, get_peft_model
from peft.tuners.lora import LoraLayer
from transformers import PreTrainedModel

from handraise.errors import InputError
from handraise.learning.weights.targets import target_layers
from handraise.models.local.loading import first_line
from handraise.models.lora import CONFIG, RANK, WEIGHTS

ALPHA = 32
FILES = (WEIGHTS, CONFIG)


def trainable(model: PreTrainedModel, start: Path | None, seed: int) -> PeftModel:
    """The adapter's weights are float32 whatever the model's are, so that small updates add up."""
    with torch.random.fork_rng(devices=[]):
        layers = [] if start else target_layers(model)
        torch.default_generator.manual_seed(seed)
        if start:
            adapted = _read(model, start)
        else:
            config = LoraConfig(task_type="CAUSAL_LM", r=RANK, lora_alpha=ALPHA, target_modules=layers)
            adapted = cast(PeftModel, get_peft_model(model, config))
    # PEFT shortens the names to their endings. On loading, it would take those to mean fused experts too.
    adapted.active_peft_config.target_modules = set(cast(LoraModel, adapted.base_model).targeted_module_names)
    for layer in adapted.modules():
        if isinstance(layer, LoraLayer):  # autocast narrows the weights; PEFT would widen every input
            layer.cast_input_dtype_enabled = False
    return adapted.eval()


def _read(model: PreTrainedModel, folder: Path) -> PeftModel:
    try:
        if missing := [name for name in FILES if not (folder / name).is_file()]:
            raise FileNotFoundError(f"it has no {missing[0]}")  # PEFT would try the hub, or a pickle
        return PeftModel.from_pretrained(model, folder, is_trainable=True)
    except Exception as error:
        raise InputError(f"cannot continue from {folder}: {first_line(error)}") from error


def save(model: PeftModel, folder: Path) -> None:
    """Each file appears whole, the config last."""
    staging = folder / "staging"
    model.save_pretrained(str(staging), save_embedding_layers=False)
    for name in FILES:
        (staging / name).replace(folder / name)
    shutil.rmtree(staging)
