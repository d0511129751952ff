"""What one method did on every question."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from handraise.evaluation.expert import Verdict
from handraise.evaluation.work import ModelUsage
from handraise.policy.state import State
from handraise.policy.vocabulary import Array, empty


@dataclass(frozen=True, slots=True, eq=False)
class MethodOutcome:
    """Where questions tie for the last asks, each is asked in part, so arrays hold expected values."""

    answers: Sequence[str | None]
    """The team's own."""
    right: Array
    asked: Array
    unparsed: Array
    usage: ModelUsage = field(default_factory=ModelUsage)
    actions: Mapping[str, float] = field(default_factory=dict)
    """Decisions, an agent's first draft aside."""
    states: Sequence[State] = ()
    errors: Mapping[int, str] = field(default_factory=dict)
    """By the place of the question that failed, which counts as wrong."""
    forecasts: tuple[Array, Array] | None = None
    """The confidence in the team's own answers, and whether each was right."""
    gains: Array = field(default_factory=empty)
    """From asking, as the policy judged them."""
    curve: Array | None = None
    """Accuracy after 0, 1, 2... asks."""
    details: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def unaided(cls, answers: Sequence[str | None], right: Sequence[bool], **more: Any) -> "MethodOutcome":
        unparsed = np.array([answer is None for answer in answers], float)
        return cls(answers, np.array(right, float), np.zeros(len(answers)), unparsed, **more)

    def deferring(
        self, asked: Array, expert: Sequence[Verdict], curve: Array | None = None
    ) -> "MethodOutcome":
        """With one more decision for each question: to keep the team's answer, or take the expert's."""
        kept = 1 - asked
        actions = Counter(self.actions)
        actions.update({"eval": kept.sum(), "defer": asked.sum()})
        return replace(
            self,
            right=kept * self.right + asked * [verdict.right for verdict in expert],
            unparsed=kept * self.unparsed + asked * [verdict.answer is None for verdict in expert],
            asked=asked,
            actions=actions,
            curve=curve,
        )
