"""What a gate is given, and what it returns. A gate reads the store, and changes nothing."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from handraise.learning.approved.library import check_is_due
from handraise.learning.learner import Snapshot
from handraise.questions.types import Reason
from handraise.run.batch import Batch
from handraise.run.episode import Episode
from handraise.run.events import Assessment, Held, Refused, Released

if TYPE_CHECKING:
    from handraise.learning.memory.student import Pool


@dataclass(frozen=True, slots=True)
class Ask:
    reason: Reason
    assessment: Assessment
    otherwise: Held | Released | Refused
    """What happens if the caps allow no ticket."""
    stands_for_released: bool = False
    """It is an audit of answers that go out unseen, so its grade corrects their estimate."""


Decision = Ask | Held | Released | Refused


@dataclass(frozen=True, slots=True)
class Situation:
    held: Sequence[Episode]
    snapshot: Snapshot
    pool: "Pool | None"
    drafting: bool
    """More verdicts will come."""
    consulting: bool
    """Some answers will come in the next round."""
    passed_over: Collection[str]
    """The questions that the expert has left while answering others."""


@dataclass(frozen=True, slots=True)
class Decisions:
    by_episode: Mapping[str, Decision]
    price: float | None = None
    """Of an ask from now on, if it has changed."""
    ask_again: Sequence[str] = ()
    """The keys of answered episodes whose expert may have slipped."""


class Gate:
    def __init__(self, batch: Batch) -> None:
        self._batch, self._config, self._aim = batch, batch.config, batch.config.aim

    @property
    def price(self) -> float:
        """What the policy takes an ask to cost, in wrong answers."""
        if not self._config.has_expert:
            return 1.0
        return self._aim.cost if self._batch.price is None or self._has_plain_cost else self._batch.price

    def drafts_between_rulings(self, snapshot: Snapshot) -> int | None:
        """With None, it rules only once every episode has its verdict."""
        return None

    @property
    def explores(self) -> bool:
        """Whether asked episodes get further drafts, for the value policy to learn from."""
        return self._config.learns_from_answers and self._config.learns_policy

    def decide(self, situation: Situation) -> Decisions:
        raise NotImplementedError

    def _due_for_check(self, situation: Situation, among: Iterable[int]) -> list[int]:
        """One of these held episodes for each approved answer that is old or much used."""
        held, library = situation.held, situation.snapshot.library
        if not (self._config.earns_trust and library.by_id):
            return []
        first: dict[str, int] = {}
        for i in among:
            if wording := held[i].wording:
                first.setdefault(wording, int(i))
        found = [(i, library.find(wording, held[i].question.scope)) for wording, i in first.items()]
        with self._batch.home.database.read() as connection:
            return [
                i for i, answer in found if answer and check_is_due(connection, answer, self._config.stream)
            ]

    @property
    def _has_plain_cost(self) -> bool:
        return self._aim.defer_cost is not None and self._aim.budget is None

    def _dice(self, *counts: float) -> np.random.Generator:
        """Seeded by the questions and by how far the run has come, so that a resumed run draws the same."""
        first = next(iter(self._batch.question_keys.values()))
        return np.random.default_rng([self._config.seed, int(first[:8], 16), *map(int, counts)])
