"""Forward passes with no padding, each shared prefix read once, and logits only where they are scored."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import cast

import torch
from peft import PeftModel
from transformers import GradientCheckpointingLayer, PreTrainedModel

from handraise.learning.weights.examples import Example
from handraise.models.local.packed import can_pack

CPU_PASS_TOKENS = 192
GPU_PASS_TOKENS = 2048
"""What a pass may hold beyond its first example. Attention costs the square of a pass's length."""
CPU_ACTIVATION_BYTES = 2**30
"""A pass that would keep more recomputes its activations instead. On CUDA, half of the free memory."""
ACTIVATIONS_PER_WIDTH = 24
"""About how many numbers a layer keeps for each token, in units of the hidden size."""


@dataclass(slots=True)
class Tree:
    """Examples merged by their common prefixes, and laid out in one row with parents first."""

    nodes: dict[tuple[int, int], int] = field(default_factory=dict)
    """The place of each token, by its parent's place and its id."""
    paths: dict[int, list[int]] = field(default_factory=dict)
    """The places of each example's tokens."""

    def add(self, index: int, tokens: tuple[int, ...]) -> None:
        path = [-1]
        for token in tokens:
            path.append(self.nodes.setdefault((path[-1], token), len(self.nodes)))
        self.paths[index] = path[1:]

    def size_with(self, tokens: tuple[int, ...]) -> int:
        place = -1
        for shared, token in enumerate(tokens):
            if (place := self.nodes.get((place, token), -1)) < 0:
                return len(self.nodes) + len(tokens) - shared
        return len(self.nodes)

    def inputs(self, dtype: torch.dtype) -> dict[str, torch.Tensor]:
        """Positions and a mask under which each token sees only its own example's earlier tokens."""
        inputs = {"input_ids": torch.tensor([[token for _, token in self.nodes]])}
        if len(self.paths) > 1:
            visible = torch.zeros(len(self.nodes), len(self.nodes), dtype=torch.bool)
            for path in map(torch.tensor, self.paths.values()):
                visible[path[:, None], path] = True
            visible.tril_()
            inputs["position_ids"] = visible.sum(1)[None] - 1
            inputs["attention_mask"] = torch.where(visible, 0.0, -torch.inf).to(dtype)[None, None]
        return inputs


class Passes:
    def __init__(self, model: PeftModel) -> None:
        self._model = model
        base = cast(PreTrainedModel, model.get_base_model())
        self._device, self._dtype = base.device, base.dtype
        cuda = self._device.type == "cuda"
        with self._autocast():
            self._room = (GPU_PASS_TOKENS if cuda else CPU_PASS_TOKENS) if can_pack(base) else None
        config = base.config.get_text_config(decoder=True)
        per_token = (
            config.num_hidden_layers * config.hidden_size * ACTIVATIONS_PER_WIDTH * self._dtype.itemsize
        )
        memory = torch.cuda.mem_get_info(self._device)[0] // 2 if cuda else CPU_ACTIVATION_BYTES
        self._tokens_that_fit = memory // per_token
        if base.supports_gradient_checkpointing:
            base.activation_checkpointing_enable()
            base.disable_input_require_grads()  # type: ignore[no-untyped-call]
        self._layers = [layer for layer in base.modules() if isinstance(layer, GradientCheckpointingLayer)]

    def logits(self, examples: Mapping[int, Example]) -> Iterator[dict[int, torch.Tensor]]:
        """For each pass, its examples' logits: [scored, vocabulary]."""
        for tree in self._trees(examples):
            places = [place for i, path in tree.paths.items() for place in path[-examples[i].scored :]]
            parts = torch.split(self._forward(tree, places), [examples[i].scored for i in tree.paths])
            yield dict(zip(tree.paths, parts, strict=True))

    def _trees(self, examples: Mapping[int, Example]) -> list[Tree]:
        trees: list[Tree] = []
        limit = 0
        for index, example in sorted(examples.items(), key=lambda item: item[1].tokens):
            if not trees or trees[-1].size_with(example.tokens) > limit:
                trees.append(Tree())
                limit = 0 if self._room is None else len(example.tokens) + self._room
            trees[-1].add(index, example.tokens)
        return trees

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=self._dtype == torch.bfloat16)

    def _forward(self, tree: Tree, places: list[int]) -> torch.Tensor:
        for layer in self._layers:  # a layer checkpoints only while training; dropout within it stays off
            layer.training = len(tree.nodes) > self._tokens_that_fit
        inputs = tree.inputs(self._dtype) | {"logits_to_keep": torch.tensor(places)}
        with self._autocast():
            output = self._model(
                **{name: each.to(self._device) for name, each in inputs.items()}, use_cache=False
            )
        logits: torch.Tensor = output.logits[0].float()
        return logits if len(logits) == len(places) else logits[places]  # a few models keep them all
