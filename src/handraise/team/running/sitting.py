"""One sitting of the gate: held episodes with their ranking, and what can be done with each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from handraise.episode.episode import Episode
from handraise.policy.calibration import Floats
from handraise.policy.gate import Ranking, Ruling
from handraise.policy.state import EXPERT
from handraise.questions.types import Reason
from handraise.team.running import overflow
from handraise.team.running.batch import Batch
from handraise.team.running.desk import TicketOpener


@dataclass(slots=True)
class Sitting:
    batch: Batch
    desk: TicketOpener
    dice: np.random.Generator
    held: Sequence[Episode]
    """The first of the ranking's verdicts. A stream's ranking goes on with its earlier ones."""
    ranking: Ranking
    ruling: Ruling

    def note(self, chosen: Iterable[int]) -> None:
        """Give these episodes their calibrated confidence."""
        doubts = self.ranking.doubts(np.concatenate([self.ruling.sure, self.ruling.refused]))
        for i in chosen:
            episode = self.held[i]
            episode.confidence, episode.doubt = float(self.ranking.confidence[i]), float(doubts[i])
            episode.price = self.ruling.price

    def ask(self, chosen: Sequence[int]) -> int:
        """Returns how many the caps allowed."""
        return self._open(chosen, "unsure", checks=False)

    def audit(self, chances: Floats, *, checks: bool = False) -> int:
        """Systematic sampling: each is drawn with exactly its chance, and their number hardly varies."""
        order = self.dice.permutation(len(self.held))
        passed = np.floor(np.concatenate([[0], np.cumsum(chances[order])]) + self.dice.random())
        for i in np.flatnonzero(chances[: len(self.held)]).tolist():  # a held episode may face several draws
            spared = (1 - (self.held[i].ask_probability or 0)) * (1 - float(chances[i]))
            self.held[i].ask_probability = 1 - spared
        return self._open(order[np.diff(passed) > 0].tolist(), "audit", checks)

    def release(self, chosen: Iterable[int], reason: Reason) -> None:
        """Deliver the team's answers."""
        self.note(still_held := [i for i in chosen if self.held[i].stage == "held"])
        for i in still_held:
            settle(self.batch, self.held[i], reason)

    def _open(self, chosen: Sequence[int], reason: Reason, checks: bool) -> int:
        self.note(chosen)
        for i in chosen:
            self.held[i].reason = reason
            if reason == "unsure":
                self.held[i].ask_probability = 1.0
        refused = self.desk.ask([self.held[i] for i in chosen], checks=checks)
        for episode in refused:
            episode.reason, episode.ask_probability = "budget_spent" if reason == "unsure" else None, None
        return len(chosen) - len(refused)


def settle(batch: Batch, episode: Episode, reason: Reason) -> None:
    episode.reason, taken = reason, episode.taken
    if taken is None:
        cause = "the budget is spent" if reason == "budget_spent" else "no expert was asked"
        unread = overflow.is_unread(episode.state)
        lack = "the question is too long for the model's context" if unread else "no draft holds one"
        episode.stage, episode.error = "failed", f"no answer found: {lack}, and {cause}"
    else:
        episode.stage, episode.source = "answered", "expert" if taken.member == EXPERT else "team"
    batch.touch(episode)
