"""Aims for labels whose errors matter more: a recall to keep, or a cost of missing one.

Each such label gets a calibration of its own, since the chance that matters is often one in thousands.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handraise.policy.calibration import CORRECTED_SAFETY, Calibration, ConfidenceScale, Evidence, Floats
from handraise.policy.correction import chance_of
from handraise.policy.margins import at_most, doubt_of, heads, tails
from handraise.policy.trust import shifted

RARE = ConfidenceScale(knots=(-2.0, 0.0, 2.0, 4.0, 6.0, 8.0), surest=0.9999)


def stated_chances(label: str, chances: Sequence[Mapping[str, float]]) -> Floats:
    return np.array([chance_of(label, each) for each in chances], float)


@dataclass(frozen=True, slots=True)
class LabelRecord:
    """What the experts' answers say of the policy's chances of one label."""

    calibration: Calibration
    """Of the chance that a question has another label."""

    @classmethod
    def of(cls, stated: Floats, has_label: NDArray[np.bool_]) -> "LabelRecord":
        return cls(Calibration(Evidence(_otherwise(stated), ~has_label), safety=CORRECTED_SAFETY, scale=RARE))

    def chances(self, stated: Floats) -> Floats:
        """Averaged over what the evidence allows, which raises a small chance that is little tested."""
        otherwise, basis = self.calibration.apply(_otherwise(stated))
        variance = doubt_of(basis, self.calibration.precision) ** 2
        return shifted(1 - otherwise, variance * (otherwise - 0.5))

    def recall(self, stated: Floats, is_given: NDArray[np.bool_], copies: Floats) -> "RecallCurve":
        """Over verdicts with these chances of the label, of which some give it."""
        otherwise, basis = self.calibration.apply(_otherwise(stated))
        order = np.flatnonzero(~is_given)[np.argsort(-stated[~is_given], kind="stable")]
        expected, spread = copies * (1 - otherwise), copies * otherwise * (1 - otherwise)
        return RecallCurve(
            stated[order],
            expected[is_given].sum() + heads(expected[order]),
            tails(expected[order]),
            doubt_of(tails((basis * spread[:, None])[order]), self.calibration.precision) ** 2,
            tails((copies * spread)[order]),
            self.calibration.safety,
        )


class RecallCurve(NamedTuple):
    """What is expected of a label if the likeliest k of the verdicts that do not give it are asked."""

    stated: Floats
    found: Floats
    missed: Floats
    doubt: Floats
    luck: Floats
    """The two parts of the variance of the misses."""
    safety: float

    def bar(
        self, recall: float, found: float = 0, missed: float = 0, *, endless: bool = False
    ) -> "RecallBar":
        """`found` and `missed` are of rows already decided. In an `endless` stream, luck evens out."""
        allowed = (1 - recall) / recall * (found + self.found)
        worst = at_most(missed + self.missed, self.doubt + (0 if endless else self.luck), self.safety)
        asks = int(np.argmax(np.r_[worst[:-1] <= allowed[:-1], True]))
        chance = self.stated[asks - 1] if asks else np.nextafter(self.stated.max(initial=0), 1)
        return RecallBar(float(chance), float(allowed[asks] - missed))


class RecallBar(NamedTuple):
    chance: float
    """A verdict that does not give the label is asked if the policy's chance of it is at least this."""
    misses: float
    """How many the target allows among the rest."""


@dataclass(frozen=True, slots=True)
class Stakes:
    """What the labels' aims make of some verdicts. Each array has a value for each verdict."""

    given: NDArray[np.object_]
    may_change: NDArray[np.bool_]
    """Another answer may go out in its place, as none may for a caller's own."""
    chances: Mapping[str, Floats]
    """By label, after calibration."""
    costs: Mapping[str, float]
    is_over_bar: Mapping[str, NDArray[np.bool_]]
    """By label with a recall to keep."""

    def cheapest(self, confidence: Floats) -> tuple[NDArray[np.object_], Floats]:
        """The answers that leave the least expected cost, and the chance that each is right."""
        answers, spared = self.given, confidence * [self.costs.get(answer, 1.0) for answer in self.given]
        for label, cost in self.costs.items():
            chance = self.chances[label]
            is_better = self.may_change & (self.given != label) & (cost * chance > spared)
            answers, confidence = np.where(is_better, label, answers), np.where(is_better, chance, confidence)
            spared = np.where(is_better, cost * chance, spared)
        return answers, confidence

    def surcharge(self, answers: NDArray[np.object_]) -> Floats:
        """What the errors in these answers are expected to cost, beyond one each."""
        parts = ((cost - 1) * self.chances[label] * (answers != label) for label, cost in self.costs.items())
        return sum(parts, np.zeros(len(answers)))

    def risk_to_recall(self, answers: NDArray[np.object_]) -> Floats:
        """Above 0 where a recall needs the question asked, and higher for a likelier miss."""
        parts = (self.chances[label] * over * (answers != label) for label, over in self.is_over_bar.items())
        return sum(parts, np.zeros(len(answers)))


def _otherwise(stated: Floats) -> Floats:
    return np.maximum(1 - stated, 1e-9)
