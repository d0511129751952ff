"""Which layers of a model get an adapter. They are found by trying the model, and not by its name."""

import torch
from peft import LoraConfig, LoraModel
from transformers import Conv1D, PreTrainedModel

from handraise.errors import InputError


def target_layers(model: PreTrainedModel) -> list[str]:
    """The linear layers that text goes through, and that PEFT takes.

    Fused experts are not among them. They would make the adapter many times larger, at twice the rank.
    """
    layers = _layers_in_use(model)
    one_of_each = {_kind(name): name for name in layers}
    taken = {kind for kind, name in one_of_each.items() if _peft_takes(model, name)}
    if not taken:
        raise InputError(f"{model.name_or_path} has no layer that can take a LoRA adapter")
    return [name for name in layers if _kind(name) in taken]


@torch.no_grad()
def _layers_in_use(model: PreTrainedModel) -> list[str]:
    """Leaves out an image encoder, a layer whose weights are read directly, and a router that also routes."""
    head, used = model.get_output_embeddings(), list[str]()  # type: ignore[no-untyped-call]
    names = {
        layer: name
        for name, layer in model.named_modules()
        if isinstance(layer, torch.nn.Linear | Conv1D) and layer is not head
    }

    def note(layer: torch.nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, torch.Tensor):
            used.append(names[layer])  # type: ignore[index]

    hooks = [layer.register_forward_hook(note) for layer in names]
    try:
        model(input_ids=torch.tensor([[10, 20]], device=model.device), use_cache=False)
    finally:
        for hook in hooks:
            hook.remove()
    return used


def _peft_takes(model: PreTrainedModel, name: str) -> bool:
    """It refuses some, such as the output of a Mamba block."""
    try:
        LoraModel(model, LoraConfig(r=1, target_modules=[name]), "trial").unload()
    except ValueError:
        return False
    return True


def _kind(name: str) -> str:
    return name.rpartition(".")[2]
