"""Which of the experts' labels are likely to be slips, and so worth asking again.

A slip is taken to be any other label at random. So a label is suspect if the team gave it far less chance
than that, and how often experts slip is learned from what asking again has changed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handraise.policy.calibration import Floats

RATES = {0.001: 0.45, 0.01: 0.2, 0.03: 0.15, 0.1: 0.15, 0.2: 0.05}
"""The shares of answers that may be slips, each with its prior probability."""
MOST_TELLING = 100
"""No answer is more than so many times likelier as a slip, since the team may be too sure."""
WORTH_ASKING = 0.15
MOST_ANSWERS = 3


class LabelHistory(NamedTuple):
    """A question that experts have labelled, once or more."""

    oddness: Sequence[float]
    """For each answer, the first first: how many times likelier it is as a slip than as the truth."""
    changed: Sequence[bool]
    """For each but the last: whether the next one differed."""


def oddness(label: str, chances: dict[str, float], labels: int) -> float:
    """`chances` are the team's, of the likeliest among so many `labels`."""
    unlisted = max(0.0, 1 - sum(chances.values())) / max(1, labels - len(chances))
    truth = chances.get(label, unlisted)
    return min((1 - truth) / max(1, labels - 1) / max(truth, 1e-9), MOST_TELLING)


def slip_chances(answered: Sequence[LabelHistory]) -> Floats:
    """For each question, the chance that its last answer is a slip. One that was confirmed is none."""
    rates, belief = np.array([*RATES]), np.log([*RATES.values()])

    def by_rate(odd: Sequence[float]) -> Floats:
        odds = np.outer(odd, rates / (1 - rates))
        return np.asarray(odds / (1 + odds))

    if again := [pair for each in answered for pair in zip(each.oddness, each.changed, strict=False)]:
        slipped, changed = by_rate([odd for odd, _ in again]), np.array([[changed] for _, changed in again])
        changes = slipped + (1 - slipped) * rates
        belief = belief + np.log(np.where(changed, changes, 1 - changes)).sum(axis=0)
    weights = np.exp(belief - belief.max())
    is_confirmed = np.array([bool(each.changed) and not each.changed[-1] for each in answered], bool)
    return np.asarray(
        by_rate([each.oddness[-1] for each in answered]) @ weights / weights.sum() * ~is_confirmed
    )
