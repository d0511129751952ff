"""Attention for many sequences laid end to end in one row, plugged in through `AttentionInterface`.

The rest of the model treats each token alone, so it needs no padding. Here the row is split again, and
Transformers' own attention is run on each sequence's slot of the arena.
"""

import itertools
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from handraise.models.local.arena import Arena, Slot

NAME = "handraise_packed"
_ONE_HEAD_A_KEY = torch.nn.Module()  # stands in for a layer that has no grouped heads


@dataclass(frozen=True, slots=True)
class Feed:
    slot: Slot
    tokens: list[int]
    """To be read after those that the slot holds."""

    @property
    def positions(self) -> range:
        return range(len(self.slot.tokens), len(self.slot.tokens) + len(self.tokens))


class TokenLayout:
    """Where the tokens of one forward pass belong. Give the feeds in the order of their slots."""

    def __init__(self, arena: Arena, feeds: list[Feed], device: torch.device, dtype: torch.dtype) -> None:
        self._arena = arena
        self._planes = itertools.count()
        places = [feed.slot.start + position for feed in feeds for position in feed.positions]
        self._places = torch.tensor(places, device=device)
        groups: list[list[Feed]] = []
        for feed in feeds:
            if groups and _stackable(groups[-1][-1], feed):
                groups[-1].append(feed)
            else:
                groups.append([feed])
        self.stacks = [_Stack(group, device, dtype) for group in groups]

    def store(self, states: torch.Tensor) -> torch.Tensor:
        """Write the next layer's new keys or values, and give the plane with all of them."""
        return self._arena.plane(next(self._planes), states).index_copy_(1, self._places, states[0])


def _stackable(a: Feed, b: Feed) -> bool:
    return (a.slot.end, a.slot.width, len(a.tokens)) == (b.slot.start, b.slot.width, len(b.tokens))


class _Stack:
    """Feeds of one shape in adjacent slots, which one kernel call can see as a batch with no copying."""

    def __init__(self, feeds: list[Feed], device: torch.device, dtype: torch.dtype) -> None:
        self._rows, self.tokens = len(feeds), len(feeds) * len(feeds[0].tokens)
        self._start, self._width = feeds[0].slot.start, feeds[0].slot.width
        self._length = max(feed.positions.stop for feed in feeds)
        positions = torch.tensor([list(feed.positions) for feed in feeds], device=device)
        ahead = torch.arange(self._length, device=device) > positions[:, None, :, None]
        self._masks = {1: torch.zeros_like(ahead, dtype=dtype).masked_fill_(ahead, -torch.inf)}

    def attend(
        self, query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, options: dict[str, Any]
    ) -> torch.Tensor:
        """From [tokens, heads, dim] to the same.

        Heads that share their keys go in as more tokens of one head, or the keys would be copied for each.
        """
        _, heads, dim = query.shape
        key_heads, sharing = len(keys), heads // len(keys)
        if sharing not in self._masks:
            self._masks[sharing] = self._masks[1].repeat_interleave(sharing, dim=2)
        folded = query.reshape(self._rows, -1, key_heads, sharing, dim).transpose(1, 2).flatten(2, 3)
        output, _ = sdpa_attention_forward(
            _ONE_HEAD_A_KEY, folded, self._view(keys), self._view(values), self._masks[sharing], **options
        )
        unfolded = output.view(self.tokens, sharing, key_heads, -1).transpose(1, 2)
        return unfolded.flatten(1, 2)

    def _view(self, plane: torch.Tensor) -> torch.Tensor:
        heads, capacity, dim = plane.shape
        strides = (self._width * dim, capacity * dim, dim, 1)
        return plane.as_strided((self._rows, heads, self._length, dim), strides, self._start * dim)


def _attend(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    layout: TokenLayout,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    keys, values = layout.store(key), layout.store(value)
    parts = torch.split(query[0].transpose(0, 1), [stack.tokens for stack in layout.stacks])
    outputs = [
        stack.attend(part, keys, values, options) for stack, part in zip(layout.stacks, parts, strict=True)
    ]
    return torch.cat(outputs)[None], None


AttentionInterface.register(NAME, _attend)
