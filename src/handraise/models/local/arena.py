"""The keys and values of all sequences, in one block of fixed size."""

import bisect
import itertools
import math
from dataclasses import dataclass, field

import torch

GRAIN = 256  # slots' widths are multiples of this, so that like requests get equal, adjacent slots
SPARE_SLOTS = 8  # how many free places take turns, and so how many unlike prefixes outlive their requests


@dataclass(eq=False, slots=True)
class Slot:
    start: int
    width: int
    tokens: list[int] = field(default_factory=list)
    """Those whose keys and values it holds."""
    freed_at: float = math.inf

    @property
    def end(self) -> int:
        return self.start + self.width


class Arena:
    """A freed slot keeps its contents until its place is needed, which makes it the prefix cache too."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.slots: list[Slot] = []
        self._planes: list[torch.Tensor] = []  # [heads, capacity, dim]: each layer's keys, then its values
        self._clock = itertools.count(1)

    def plane(self, index: int, like: torch.Tensor) -> torch.Tensor:
        """Planes are made as the model first asks for them, so its shapes need not be known."""
        if index == len(self._planes):
            plane = like.new_empty(like.shape[1], self.capacity, like.shape[3])
            for slot in self.slots:
                plane[:, slot.start : slot.end] = 0
            self._planes.append(plane)
        return self._planes[index]

    def bytes_per_token(self) -> int:
        return sum(plane.nbytes for plane in self._planes) // self.capacity

    def claim(self, length: int) -> Slot | None:
        width = slot_width(length)
        places = (
            (start, self._last_use(start, width)) for start in range(0, self.capacity - width + 1, width)
        )
        free = list(itertools.islice((place for place in places if place[1] < math.inf), SPARE_SLOTS))
        if not free:
            return None
        slot = Slot(min(free, key=lambda place: place[1])[0], width)
        for old in self._overlapping(slot.start, width):
            self.slots.remove(old)
            if old.start == slot.start:
                slot.tokens = old.tokens[:width]
        for plane in self._planes:  # a mask does not hide a stray NaN
            plane[:, slot.start + len(slot.tokens) : slot.end] = 0
        self.slots.append(slot)
        return slot

    def free(self, slot: Slot) -> None:
        slot.freed_at = next(self._clock)

    def longest_prefix(self, tokens: list[int]) -> tuple[Slot, int]:
        return max(((slot, shared_length(slot.tokens, tokens)) for slot in self.slots), key=lambda m: m[1])

    def copy_prefix(self, source: Slot, target: Slot, length: int) -> None:
        """Leave `target` with just the first tokens of `source`."""
        kept = shared_length(target.tokens, source.tokens[:length])
        if kept < length:
            for plane in self._planes:
                part = plane[:, source.start + kept : source.start + length]
                plane[:, target.start + kept : target.start + length] = part
        target.tokens = source.tokens[:length]

    def _overlapping(self, start: int, width: int) -> list[Slot]:
        return [slot for slot in self.slots if slot.start < start + width and start < slot.end]

    def _last_use(self, start: int, width: int) -> float:
        return max((slot.freed_at for slot in self._overlapping(start, width)), default=0)


def slot_width(length: int) -> int:
    return math.ceil(length / GRAIN) * GRAIN


def shared_length(a: list[int], b: list[int]) -> int:
    return bisect.bisect(range(min(len(a), len(b))), False, key=lambda n: a[: n + 1] != b[: n + 1])
