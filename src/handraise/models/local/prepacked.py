"""Linear layers whose weights are laid out once for oneDNN's CPU kernels, instead of at every call."""

import ctypes
import mmap
import sys
from collections import Counter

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
        outputs: torch.Tensor = torch.ops.mkldnn._linear_pointwise.default(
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
    uses = Counter(each.data_ptr() for _, each in model.named_parameters(remove_duplicate=False))
    for name in names:
        if "lora_" not in name:
            old = model.get_parameter(f"{name}.weight")
            model.set_submodule(name, PrepackedLinear(model.get_submodule(name)))
            if uses[old.data_ptr()] == 1:  # and so not tied to the embeddings
                _discard(old)


def _discard(weight: torch.Tensor) -> None:
    """Give back its pages. They are part of the mapped file, which stays as long as any tensor in it."""
    start = weight.data_ptr() + -weight.data_ptr() % mmap.PAGESIZE
    size = (weight.data_ptr() + weight.nbytes - start) // mmap.PAGESIZE * mmap.PAGESIZE
    if sys.platform == "linux" and weight.is_contiguous() and size > 0:
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_DONTNEED)
