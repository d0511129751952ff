"""What an adapter is trained on, and how."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from handraise.errors import InputError
from handraise.questions.messages import ChatMessage

Progress = Callable[[int, int], None]
"""Told the optimiser steps that are done, and their total."""


@dataclass(frozen=True, slots=True)
class Group:
    """One state with all of its actions."""

    messages: tuple[ChatMessage, ...]
    letters: tuple[str, ...]
    rewards: tuple[float, ...]

    def __post_init__(self) -> None:
        if not self.letters or len(self.letters) != len(self.rewards):
            raise InputError("a group needs actions, and a reward for each")


@dataclass(frozen=True, slots=True)
class Demonstration:
    messages: tuple[ChatMessage, ...]
    reply: str
    once: bool = False
    """It has been learned before, so it is replayed in one epoch and not in each."""


@dataclass(frozen=True, slots=True)
class Recipe:
    epochs: int = 3
    learning_rate: float | None = None
    """The peak. By default it follows the model's width."""
    batch_size: int = 4
    """The most groups, and the most demonstrations, in one optimiser step of all processes together."""
    sft_weight: float = 0.3
    """λ, for a demonstration's loss per token."""
    exploration: float = 0.2
    """The first weight of a log barrier on the actions, which fades out. With 0, the loss is DLPO's alone."""
    groups: int = 400
    """The most groups that the team collects. Each costs several demonstrations' time."""
    seed: int = 0
    processes: int = 1
    dtype: Literal["float32", "bfloat16"] | None = None
    """Of the frozen weights and the passes. By default bfloat16 where the hardware is fast at it."""

    def __post_init__(self) -> None:
        for name in ("epochs", "learning_rate", "batch_size", "groups", "processes"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be above 0, not {value}")
        for name in ("sft_weight", "exploration"):
            if not 0 <= (value := getattr(self, name)) < math.inf:
                raise InputError(f"{name} must be 0 or more, not {value}")


@dataclass(frozen=True, slots=True)
class TrainingJob:
    """One call of `train_adapter`, as each of its processes gets it."""

    source: str
    groups: tuple[Group, ...]
    demonstrations: tuple[Demonstration, ...]
    folder: Path
    start: Path | None
    recipe: Recipe

    def to_json(self) -> str:
        return json.dumps(asdict(self), default=str)

    @classmethod
    def from_json(cls, text: str) -> "TrainingJob":
        job = json.loads(text)
        return cls(
            job["source"],
            tuple(Group(**{name: tuple(part) for name, part in each.items()}) for each in job["groups"]),
            tuple(
                Demonstration(tuple(each["messages"]), each["reply"], each["once"])
                for each in job["demonstrations"]
            ),
            Path(job["folder"]),
            job["start"] and Path(job["start"]),
            Recipe(**job["recipe"]),
        )
