"""The value policy's numbers: the chance that each answer is right, and that the expert is."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from handraise.errors import InputError
from handraise.policy.panel import Answers, Array, Panel, answers, sigmoid
from handraise.policy.state import State


def _empty() -> Array:
    return np.zeros(0, np.int64)


class Estimates(NamedTuple):
    """Arrays by view."""

    chances: Array
    """For each draft that speaks for an answer, the chance that it is right; 0 for the others."""
    take: Array
    """The best draft, or -1."""
    confidence: Array


def estimates(rows: Answers, scores: Array, shape: tuple[int, ...]) -> Estimates:
    chances = np.zeros(shape)
    chances[rows.view, rows.draft] = np.maximum(sigmoid(scores), 1e-9)
    confidence = chances.max(axis=1)
    return Estimates(chances, np.where(confidence > 0, chances.argmax(axis=1), -1), confidence)


@dataclass(frozen=True, slots=True, eq=False)
class ValueModel:
    by_gold: bool = False
    """Confidence is the chance of being right by gold, not of agreeing with the expert."""
    draft_codes: Array = field(default_factory=_empty)
    question_codes: Array = field(default_factory=_empty)
    weights: Array = field(default_factory=_empty)
    expert_weights: Array = field(default_factory=_empty)
    situations: Array = field(default_factory=_empty)
    worth: Array = field(default_factory=_empty)

    def __post_init__(self) -> None:
        for array in self._arrays().values():
            array.flags.writeable = False

    @classmethod
    def prior(cls) -> "ValueModel":
        return cls()

    def _arrays(self) -> dict[str, Array]:
        return {part.name: np.asarray(getattr(self, part.name)) for part in fields(self)}

    def to_bytes(self) -> bytes:
        return safetensors.numpy.save({name: array.copy() for name, array in self._arrays().items()})

    @classmethod
    def from_bytes(cls, saved: bytes) -> "ValueModel":
        try:
            arrays = safetensors.numpy.load(saved)
            return cls(bool(arrays.pop("by_gold")), **arrays)
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise InputError(f"the saved value policy cannot be read: {error}") from None

    def assess(self, states: Sequence[State]) -> tuple[Estimates, Array]:
        """The team's chances in each state, and the expert's."""
        panel = Panel(states, self.draft_codes, self.question_codes)
        rows = answers(panel, np.arange(len(states)), panel.team)
        scores = rows.prior + rows.columns @ self.weights if self.weights.size else rows.prior
        return estimates(rows, scores, panel.team.shape), np.ones(len(states))

    def table(self, situation: int) -> Array | None:
        """What history says that a draft is worth in this situation, if it says anything."""
        places = np.flatnonzero(self.situations == situation)
        return self.worth[places[0]] if places.size else None
