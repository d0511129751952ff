"""Where an interrupted training goes on from: one safetensors file, replaced whole."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file


@dataclass(frozen=True, slots=True)
class Checkpoint:
    folder: Path
    inputs: str
    """A digest of all that shapes the training. A checkpoint of other inputs is ignored."""
    tensors: dict[str, torch.Tensor]
    """The live state, which `restore` overwrites in place."""

    @property
    def _file(self) -> Path:
        return self.folder / "state.safetensors"

    def save(self, steps: int) -> None:
        self.folder.mkdir(exist_ok=True)
        partial = self._file.with_suffix(".partial")
        save_file(self.tensors, partial, {"inputs": self.inputs, "steps": str(steps)})
        partial.replace(self._file)

    @torch.no_grad()
    def restore(self) -> int:
        """How many steps were done."""
        try:
            saved: Any = safe_open(self._file, "pt")
        except (FileNotFoundError, SafetensorError):
            return 0
        with saved:
            notes = saved.metadata() or {}
            if notes.get("inputs") != self.inputs:
                return 0
            for name, tensor in self.tensors.items():
                tensor.copy_(saved.get_tensor(name))
            return int(notes["steps"])
