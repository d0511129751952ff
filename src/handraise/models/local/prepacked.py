"""Linear layers whose weights are laid out once for oneDNN's CPU kernels, instead of at every call."""

import torch

TYPICAL_ROWS = 16  # oneDNN picks a layout for this many tokens; it serves any number


class PrepackedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Module) -> None:
        super().__init__()
        self._packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight, TYPICAL_ROWS)
        self.bias = linear.bias

    @property
    def weight(self) -> torch.Tensor:
        """Slow, but right for the few models that read a layer's weights themselves."""
        weight: torch.Tensor = self._packed.to_dense()
        return weight

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs: torch.Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs, self._packed, self.bias, "none", [], ""
        )
        return outputs


@torch.no_grad()
def prepack(model: torch.nn.Module) -> None:
    """Swap the layers in place, on the x86 CPUs where that pays. The model can no longer be trained."""
    weight = next(model.parameters())
    cpu = torch.cpu.get_capabilities()
    native = {torch.float32: cpu.get("avx2"), torch.bfloat16: cpu.get("avx512_bf16")}.get(weight.dtype)
    if not (weight.is_cpu and native and torch.backends.mkldnn.is_available()):  # type: ignore[no-untyped-call]
        return
    names = [name for name, layer in model.named_modules() if type(layer) is torch.nn.Linear]
    for name in names:
        if "lora_" not in name:
            model.set_submodule(name, PrepackedLinear(model.get_submodule(name)))
