"""Which calls of tools need a person. The owner may say so; otherwise trust is earned tool by tool."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from handraise.kinds.calls import calls_made, tools_called
from handraise.kinds.quoting import is_usually_quoted
from handraise.kinds.tool import UNQUOTED
from handraise.numerics.probability import chance_below
from handraise.policy.state import Draft
from handraise.policy.trust import SPREADS, shift_by
from handraise.questions.chat import TOOL
from handraise.questions.names import matches
from handraise.questions.types import Question

TEXT = ":text"
"""Stands for a reply that calls no tool."""
LATEST_CHECKS = 50
APPROVED_SHARE, DOUBT = 0.8, 0.1
"""A tool is trusted once its rate of approval is below the first with a chance below the second.
That takes 10 approvals in a row, or 16 after one rejection."""

MustAsk = Literal["always_ask", "untrusted_tool", "rejected_before"]


def tools_in(question: Question, answer: str | None) -> tuple[str, ...]:
    return tools_called(answer) if answer and question.kind == TOOL else ()


@dataclass(frozen=True, slots=True)
class ToolRules:
    """Names of tools, with wildcards. Where both match, the tool is asked about."""

    always: Sequence[str] = ()
    never: Sequence[str] = ()

    def always_asks(self, question: Question, draft: Draft | None) -> bool:
        names = _names(question, draft)
        return any(TEXT in self.always if name == TEXT else matches(name, self.always) for name in names)

    def never_asks(self, question: Question, draft: Draft | None) -> bool:
        names = _names(question, draft)
        return bool(names) and not self._gated(names) and not self.always_asks(question, draft)

    def must_ask(
        self, question: Question, draft: Draft | None, records: Mapping[str, "ToolRecord"]
    ) -> MustAsk | None:
        if self.always_asks(question, draft):
            return "always_ask"
        calls = calls_made(draft.answer) if draft and draft.answer and question.kind == TOOL else ()
        gated = [
            (records.get(name, ToolRecord()), arguments) for name, arguments in calls if self._gated([name])
        ]
        if any(arguments in record.rejected for record, arguments in gated):
            return "rejected_before"
        return None if all(record.is_trusted for record, _ in gated) else "untrusted_tool"

    def _gated(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not matches(name, self.never)]


def _names(question: Question, draft: Draft | None) -> tuple[str, ...]:
    if question.kind != TOOL or draft is None or draft.answer is None:
        return ()
    return tools_called(draft.answer) or (TEXT,)


class ToolRecord(NamedTuple):
    approved: int = 0
    is_trusted: bool = False
    shift: float = 0.0
    """To add to the logit of the confidence in a call of it."""
    rejected: frozenset[str] = frozenset()
    """Hashes of the arguments that a person last refused or changed. Trying again must not get them out."""
    quotes: bool = False
    """The required arguments of its approved calls nearly always stand in the conversation."""


class CallReview(NamedTuple):
    """A person's verdict on a draft with calls."""

    draft: Draft
    confidence: float
    """After calibration."""
    right: bool


def tool_records(checks: Iterable[CallReview]) -> dict[str, ToolRecord]:
    by_tool = defaultdict[str, list[CallReview]](list)
    for check in checks:
        for name in tools_called(check.draft.answer or ""):
            by_tool[name].append(check)
    return {name: _record(name, own) for name, own in by_tool.items()}


def _record(name: str, checks: Sequence[CallReview]) -> ToolRecord:
    last_verdicts = {
        arguments: check.right
        for check in checks
        for called, arguments in calls_made(check.draft.answer or "")
        if called == name
    }
    checks = checks[-LATEST_CHECKS:]
    confidence, right = np.array([(check.confidence, check.right) for check in checks], float).T
    approved = int(right.sum())
    unquoted = sum(check.right and check.draft.signals.get(UNQUOTED, 0) > 0 for check in checks)
    return ToolRecord(
        approved,
        chance_below(APPROVED_SHARE, approved, len(checks)) < DOUBT,
        float(shift_by(np.ones(len(checks)), confidence, right, max(SPREADS))),
        frozenset(arguments for arguments, was_right in last_verdicts.items() if not was_right),
        is_usually_quoted(approved, unquoted),
    )
