"""Why the gate ruled as it did on one verdict: the part of the aim that decided, and the numbers."""

from dataclasses import dataclass
from typing import Literal

from handraise.policy.gate import Aim, Ranking

Action = Literal["ask", "audit", "check", "release", "hold"]
"""An audit is drawn at random. A check is of an approved answer that is due for one."""
Need = Literal["wanted", "refused", "sure"]
"""As in a `Ruling`."""
Basis = Literal["rule", "recall", "no_answer", "target", "budget", "cost"]


@dataclass(frozen=True, slots=True)
class Rationale:
    """It keeps the numbers as they were, since later drafts and fits change the episode's own."""

    action: Action
    need: Need
    basis: Basis
    confidence: float
    """After calibration, and less what has not been earned."""
    bar: float = 0.0
    """The aim's number: the accuracy, the recall, the budget or the cost of an ask."""
    value: float = 0.0
    """The gain from asking. For a recall, the chance of its label."""
    label: str | None = None
    """Whose recall decided, or whose cost is the largest part of the gain."""
    if_trusted: float | None = None
    """The confidence before some of it was withheld, if any was."""
    is_overturned: bool = False


def rationale_of(aim: Aim, ranking: Ranking, i: int, need: Need, action: Action) -> Rationale:
    """Of the verdict at this place in the ranking."""
    confidence, if_trusted = float(ranking.confidence[i]), float(ranking.if_trusted[i])
    withheld = if_trusted if if_trusted > confidence else None
    basis, bar, value, label = _deciding(aim, ranking, i, need)
    is_overturned = bool(ranking.is_overturned[i])
    return Rationale(action, need, basis, confidence, bar, value, label, withheld, is_overturned)


def _deciding(aim: Aim, ranking: Ranking, i: int, need: Need) -> tuple[Basis, float, float, str | None]:
    """The first of these overrules the rest, as in `Ranking` and `rule`."""
    if ranking.must_ask[i]:
        return "rule", 0, 0, None
    chances = ranking.label_chances(i)
    if ranking.stakes:
        chances.pop(ranking.cheapest[i] or ranking.stakes.given[i], None)  # its own label is not missed
    if ranking.stakes and aim.target_recall and ranking.is_forced[i]:
        over = (label for label, is_over in ranking.stakes.is_over_bar.items() if is_over[i])
        label = max(over, key=lambda label: chances.get(label, 0))
        return "recall", aim.target_recall[label], chances[label], label
    if ranking.is_empty[i] and need != "sure":
        return "no_answer", 0, 0, None
    costs = {label: (cost - 1) * chances.get(label, 0) for label, cost in (aim.error_cost or {}).items()}
    gain, costly = float(ranking.gain[i]), max(costs, key=costs.__getitem__) if any(costs.values()) else None
    if aim.target_accuracy:
        return "target", aim.target_accuracy, gain, costly
    if aim.defer_cost is None and aim.budget is not None:
        return "budget", aim.budget, gain, costly
    return "cost", aim.cost, gain, costly
