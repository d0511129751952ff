"""What learning reads: an episode's state whose drafts have been graded."""

from dataclasses import dataclass

from handraise.policy.base import Plan
from handraise.policy.state import State


@dataclass(frozen=True, slots=True)
class Lesson:
    state: State
    right: tuple[bool, ...]
    """For each draft: whether it matches the gold or, without gold, the expert's answer."""
    by_gold: bool = False
    expert_right: bool | None = None
    """Known only where there is both gold and an expert's answer."""
    probability: float = 1.0
    """The chance that the question had of being graded. It is below 1 for an audit."""
    decided_at: int | None = None
    """How many steps the verdict saw, where later ones were taken only to learn from."""
    label: str | None = None
    """Where answers can be listed, the right one. No draft need have given it."""

    def confirms(self, plan: Plan) -> bool:
        if plan.correction:
            return plan.correction == self.label
        return plan.take is not None and self.right[plan.take]
