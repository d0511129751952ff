"""Recall and precision by label: by the gold if the rows have it, and otherwise as estimated."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from handraise.policy.correction import rescaled
from handraise.policy.gate import Aim
from handraise.run.episode import Episode


@dataclass(frozen=True, slots=True)
class LabelScore:
    given: int
    """How many answers are this label."""
    recall: float | None
    """Of the answered questions that have this label, the share that got it."""
    precision: float | None
    """Of those that got it, the share that have it."""
    by_gold: bool
    """Otherwise both are estimates of agreement with the expert."""
    least_recall: float | None = None
    """Of an estimate: the recall if the label hid in as many unseen answers as the audits could overlook."""


def chances_of(episode: Episode, answer: str) -> dict[str, float]:
    """Of each label, once `answer` has gone out. The calibrated doubt is shared as the policy shares it."""
    if episode.source != "team" or episode.plan is None or episode.confidence is None:
        return {answer: 1.0}
    return rescaled(episode.plan.chances, answer, episode.confidence) | dict(episode.chances)


class LabelTally:
    def __init__(self) -> None:
        self._by_gold, self._estimated = _Counts(), _Counts()
        self._unseen = Counter[str]()

    def add(self, answer: str, gold: str | None, chances: Mapping[str, float], is_unseen: bool) -> None:
        self._unseen[answer] += is_unseen
        self._estimated.add(answer, chances)
        if gold is not None:
            self._by_gold.add(answer, {gold: 1.0})

    def shortfalls(self, aim: Aim) -> list[str]:
        """What a user must be told of recalls that are estimated to be under their targets."""
        counts = self._estimated
        return [
            f"The recall of {target * 100:g}% for {label} is not met (estimate {recall:.1%}): "
            "it needs more asking than this run could do."
            for label, target in (aim.target_recall or {}).items()
            if counts.actual[label] and (recall := counts.hits[label] / counts.actual[label]) < target - 1e-9
        ]

    def _least_recall(self, label: str, audits: int) -> float | None:
        """A model can be sure of a wrong label, and only random audits show how often."""
        hits, actual = self._estimated.hits[label], self._estimated.actual[label]
        hidden = (self._unseen.total() - self._unseen[label]) * (1 - 0.05 ** (1 / (audits + 1)))
        return hits / max(actual, hits + hidden) if actual else None

    def scores(self, audits: int) -> dict[str, LabelScore]:
        by_gold = bool(self._by_gold.given)
        counts = self._by_gold if by_gold else self._estimated
        return {
            label: LabelScore(
                self._estimated.given[label],
                counts.hits[label] / counts.actual[label] if counts.actual[label] else None,
                counts.hits[label] / counts.given[label] if counts.given[label] else None,
                by_gold,
                None if by_gold else self._least_recall(label, audits),
            )
            for label in sorted(
                {*self._estimated.given, *(x for x in counts.actual if counts.actual[x] >= 0.5)}
            )
        }


class _Counts:
    def __init__(self) -> None:
        self.given = defaultdict[str, int](int)
        self.actual, self.hits = defaultdict[str, float](float), defaultdict[str, float](float)

    def add(self, answer: str, chances: Mapping[str, float]) -> None:
        self.given[answer] += 1
        self.hits[answer] += chances.get(answer, 0.0)
        for label, chance in chances.items():
            self.actual[label] += chance
