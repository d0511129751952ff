"""Which calls of tools need a person. The owner may say so; otherwise trust is earned tool by tool."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

import numpy as np

from handraise.kinds.calls import tools_called
from handraise.policy.calibration import Floats
from handraise.policy.state import Draft
from handraise.policy.trust import SPREADS, shift_by
from handraise.questions.chat import TOOL
from handraise.questions.types import Question

TEXT = ":text"
"""Stands for a reply that calls no tool."""
LATEST_CHECKS = 50
APPROVED_SHARE, DOUBT = 0.8, 0.1
"""A tool is trusted once its rate of approval is below the first with a chance below the second.
That takes 10 approvals in a row, or 16 after one rejection."""

MustAsk = Literal["always_ask", "untrusted_tool"]


def tools_in(question: Question, answer: str | None) -> tuple[str, ...]:
    return tools_called(answer) if answer and question.kind == TOOL else ()


@dataclass(frozen=True, slots=True)
class ToolRules:
    """Names of tools, with wildcards. Where both match, the tool is asked about."""

    always: Sequence[str] = ()
    never: Sequence[str] = ()

    def always_asks(self, question: Question, draft: Draft | None) -> bool:
        names = _names(question, draft)
        return any(TEXT in self.always if name == TEXT else _matches(name, self.always) for name in names)

    def never_asks(self, question: Question, draft: Draft | None) -> bool:
        names = _names(question, draft)
        return bool(names) and not self.gated(names) and not self.always_asks(question, draft)

    def gated(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not _matches(name, self.never)]


def _names(question: Question, draft: Draft | None) -> tuple[str, ...]:
    if question.kind != TOOL or draft is None or draft.answer is None:
        return ()
    return tools_called(draft.answer) or (TEXT,)


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.casefold(), pattern.casefold()) for pattern in patterns)


class ToolRecord(NamedTuple):
    approved: int = 0
    checked: int = 0
    is_trusted: bool = False
    shift: float = 0.0
    """To add to the logit of the confidence in a call of it."""


def tool_records(checks: Iterable[tuple[Sequence[str], float, bool]]) -> dict[str, ToolRecord]:
    """Each check is the tools that were called, the calibrated confidence, and whether a person agreed."""
    by_tool = defaultdict[str, list[tuple[float, bool]]](list)
    for names, confidence, right in checks:
        for name in names:
            by_tool[name].append((confidence, right))
    return {
        name: _record(*np.array(outcomes[-LATEST_CHECKS:], float).T) for name, outcomes in by_tool.items()
    }


def _record(confidence: Floats, right: Floats) -> ToolRecord:
    from scipy.special import betainc

    approved, checked = int(right.sum()), len(right)
    is_trusted = betainc(approved + 1, checked - approved + 1, APPROVED_SHARE) < DOUBT
    shift = shift_by(np.ones(checked), confidence, right, max(SPREADS))
    return ToolRecord(approved, checked, bool(is_trusted), float(shift))
