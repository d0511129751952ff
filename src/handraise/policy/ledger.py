"""The errors that the answers given so far are expected to hold."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from handraise.policy.margins import at_most


@dataclass(frozen=True, slots=True)
class Ledger:
    count: float = 0
    errors: float = 0
    doubt: float = 0
    """The standard error of `errors`, from imperfect calibration."""
    variance: float = 0
    """Of the actual count around `errors`, from chance."""

    def audited(self, audits: Iterable[tuple[float, float, bool]]) -> "Ledger":
        """Corrected by audits of released answers, each a confidence, an audit probability and an outcome.

        The ratio of actual to expected errors has a gamma prior as wide as the doubt, or as a surprise that
        chance does not explain, which is what a drift leaves. An audit weighs the inverse of its probability,
        and together they count as their effective sample.
        """
        weighed = [((1 - chance) / chance, 1 - confidence, right) for confidence, chance, right in audits]
        spread = sum(weight**2 * expected for weight, expected, _ in weighed)
        if not spread or not self.errors:
            return self
        expected = sum(weight * expected for weight, expected, _ in weighed)
        found = sum(weight for weight, _, right in weighed if not right)
        surprise = math.sqrt(max(0, max(0, found - expected) ** 2 - 4 * spread))
        prior = 1 / max(self.doubt / self.errors, 0.3, surprise / expected) ** 2
        shape, rate = prior + found * expected / spread, prior + expected**2 / spread
        errors = min(self.count, self.errors * shape / rate)
        return replace(self, errors=errors, doubt=errors / math.sqrt(shape))

    def bound(self, deviations: float) -> float:
        """The errors, this many standard deviations from the expectation, on a logarithmic scale."""
        if not self.errors:
            return 0.0
        errors = float(at_most(self.errors, self.doubt**2 + self.variance, deviations))
        return min(self.count, max(0.0, errors))

    def accuracy(self) -> tuple[float, float, float] | None:
        """The estimate, and the ends of its 95% interval."""
        if not self.count:
            return None
        estimate, low, high = (1 - self.bound(z) / self.count for z in (0, 1.96, -1.96))
        return estimate, low, high
