"""HILA's rewards. They serve the value policy and the backbone alike."""

from dataclasses import dataclass

from handraise.policy.state import Action

KL_WEIGHT = 0.02
ENTROPY_WEIGHT = 0.001
TEMPERATURE = KL_WEIGHT + ENTROPY_WEIGHT
"""With a uniform reference, the inner loop's optimum is a softmax of expected reward at this temperature."""


@dataclass(frozen=True, slots=True)
class Costs:
    defer: float = 0.3
    create: float = 0.03

    def reward(self, action: Action, right: float) -> float:
        """`right` is 0 or 1 for an outcome, or its probability for an expected reward."""
        return right - {"eval": 0.0, "create": self.create, "defer": self.defer}[action]
