"""Whether a new version may replace the live one."""

from collections.abc import Mapping, Sequence

import numpy as np

from handraise.learning.value import Forecasts
from handraise.policy.calibration import Floats

TASK_TOLERANCE = 0.03
GENERAL_TOLERANCE = 0.25
"""Of the general sample, the share that an adapter may get wrong and the plain model right."""


def rewards(forecasts: Forecasts) -> Floats:
    """Each lesson's reward for asking where the price is below 1 − confidence, averaged over all prices."""
    return np.asarray((1 - forecasts.confidence**2) / 2 + forecasts.right * forecasts.confidence, float)


def policy_is_no_worse(candidate: Forecasts, incumbent: Forecasts) -> bool:
    """Within one standard error, or an incumbent that was lucky once would stay for good."""
    difference = rewards(candidate) - rewards(incumbent)
    return bool(difference.mean() >= -difference.std() / np.sqrt(len(difference)))


def policy_is_better(candidate: Forecasts, incumbent: Forecasts, is_new: Sequence[bool]) -> bool:
    """No lower in all, and higher by over one standard error on the new lessons alone.

    The old lessons cannot decide it, since they are what put a rolled-back policy live.
    """
    difference = rewards(candidate) - rewards(incumbent)
    new = difference[np.array(is_new, bool)]
    return bool(difference.mean() >= 0 and new.mean() > new.std() / np.sqrt(len(new)))


def adapter_is_no_worse(
    candidate: Mapping[str, Sequence[float]], incumbent: Mapping[str, Sequence[float]]
) -> bool:
    """Given held-out scores by task: no lower in all, and on no task lower by more than the tolerance."""
    changes = [np.subtract(candidate[task], incumbent[task]) for task in incumbent]
    return bool(np.concatenate(changes).mean() >= 0) and all(c.mean() >= -TASK_TOLERANCE for c in changes)


def keeps_general_skill(candidate: float, incumbent: float, plain: float) -> bool:
    """Measured from the plain model, so that losses do not add up. One that mends a loss may pass too."""
    return candidate >= min(plain - GENERAL_TOLERANCE, incumbent)
