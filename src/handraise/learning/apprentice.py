"""An apprentice is a model whose adapter is renewed while its team stays the same, lessons and all."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

from handraise.store import versions
from handraise.store.database import Database
from handraise.store.versions import Version

BARE_KINDS = ("label", "tags", "json")
"""A reply is the answer and nothing else, so the chance of its tokens is the chance of that answer."""
ON_TRIAL = 0
"""Stands for the version of an adapter that is being examined."""
HIGHEST_POWER = 1_000.0


@dataclass(frozen=True, slots=True)
class Sureness:
    """Turns the chance that a model gave its own reply into the chance that the reply is right."""

    cap: float = 1.0
    power: float = 1.0

    def of(self, chance: float) -> float:
        return float((self.cap * chance) ** self.power)

    @classmethod
    def fitted(cls, chances: Sequence[float], right: int) -> Self:
        """It expects no more of these replies to be right than were, and a short exam allows no certainty."""
        cap, low, high = len(chances) / (len(chances) + 1), 1.0, HIGHEST_POWER
        for _ in range(30):
            power = math.sqrt(low * high)
            expected = sum(map(cls(cap, power).of, chances))
            low, high = (power, high) if expected > max(right, 0.5) else (low, power)
        return cls(cap, high)


@dataclass(frozen=True, slots=True)
class Apprentice:
    version: int
    tasks: Mapping[str, Sureness]
    """Those that it has been examined on. It has no seat at any other."""

    @classmethod
    def of(cls, version: Version | None) -> Self | None:
        if version is None or "apprentice" not in version.report:
            return None
        return cls(
            version.id, {task: Sureness(**each) for task, each in version.report["apprentice"].items()}
        )

    def report(self) -> dict[str, Any]:
        return {"apprentice": {task: asdict(sureness) for task, sureness in self.tasks.items()}}


def live_apprentice(database: Database, model: str) -> Apprentice | None:
    with database.read() as connection:
        return Apprentice.of(versions.live(connection, "adapter", model))


def apprenticed(database: Database) -> set[str]:
    """The models that were last trained as apprentices. A rollback does not make one a full member."""
    with database.read() as connection:
        latest = {version.subject: version for version in versions.adapters(connection)}
    return {model for model, version in latest.items() if Apprentice.of(version)}
