"""The thought with which a reasoning model begins its reply. No limit, label list or schema applies to it."""

from collections.abc import Callable
from enum import Enum, auto

import torch

from handraise.models.thinking import has_a_closing, opens_a_thought, visible_text

MARKER_TOKENS = 8  # enough to spell any marker


class _Stage(Enum):
    MAY_OPEN = auto()
    OPEN = auto()
    CLOSED = auto()
    """Blank lines may still follow."""
    OVER = auto()


class Thought:
    """It is opened by the chat template, or by the model when that is its likeliest start."""

    def __init__(self, opening: str, decode: Callable[[list[int]], str]) -> None:
        self.opening, self._decode = opening, decode
        self._stage = _Stage.OPEN if opening else _Stage.MAY_OPEN

    @property
    def is_under_way(self) -> bool:
        return self._stage in (_Stage.OPEN, _Stage.CLOSED)

    def next_token(
        self, said: list[int], logprobs: torch.Tensor, draw: Callable[[torch.Tensor], int]
    ) -> int | None:
        """The thought's next token, or None if the next one belongs to the reply."""
        if self._stage is _Stage.OVER:
            return None
        if self._stage is _Stage.OPEN and not self._has_closed(said):
            return draw(logprobs)
        likeliest = int(logprobs.argmax())
        if self._stage is not _Stage.MAY_OPEN:
            self._stage = _Stage.CLOSED if self._decode([likeliest]).isspace() else _Stage.OVER
        elif opens_a_thought(self._decode([*said, likeliest])):
            self._stage = _Stage.OPEN
        elif len(said) >= MARKER_TOKENS:
            self._stage = _Stage.OVER
        return likeliest if self.is_under_way else None

    def _has_closed(self, said: list[int]) -> bool:
        """Whether a reply that came next would be shown. The end is looked at first, as the whole is long."""
        if not has_a_closing(self._decode(said[-2 * MARKER_TOKENS :])):
            return False
        return bool(visible_text(f"{self.opening}{self._decode(said)}{{}}"))
