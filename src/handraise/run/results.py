"""From episodes to the results and the summary that a user reads."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from handraise.kinds.base import Kind
from handraise.questions.types import Result, Row
from handraise.run.episode import EPISODE, Episode
from handraise.run.files.spill import SpillList
from handraise.run.outlook import Estimate


@dataclass(frozen=True, slots=True)
class Summary:
    questions: int
    answered: int
    waiting: int
    failed: int
    asked: int
    audits: int
    from_memory: int
    open_tickets: int
    tokens: int
    seconds: float
    accuracy: float | None
    """By gold, of the answered questions."""
    team_accuracy: float | None
    """By gold, of those that the team answered itself."""
    unaided_accuracy: float | None
    """By gold, of the team's best draft wherever it drafted, asked or not."""
    estimate: Estimate | None
    notes: tuple[str, ...]
    """Where the aim is not met, and why; and what a model could not read."""


class Results(Sequence[Result]):
    """One result for each question, in their order. Those of a long file are read from disk as needed."""

    def __init__(self, results: SpillList[Result], order: NDArray[np.intp], summary: Summary) -> None:
        self._results, self._order, self.summary = results, order, summary

    def __len__(self) -> int:
        return len(self._order)

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        if isinstance(index, slice):
            return [self._results[place] for place in self._order[index]]
        return self._results[int(self._order[index])]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Results | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"Results({self.summary})"


def result_of(row: Row, episode: Episode, kind: Kind, expert: str | None, repeat: bool) -> Result:
    """A `repeat` shares the episode of another row, which bears the costs."""
    taken, question, passages = episode.delivered, row.question, episode.state.passages or ()
    agreeing = [draft for draft in episode.state.drafts if taken and draft.group == taken.group]
    sources = tuple(passages[i] for i in sorted({i for draft in agreeing for i in draft.cites}))
    common = Result(
        row.id,
        "failed" if episode.error else "answered" if episode.stage == "answered" else "waiting",
        reason=episode.reason or (None if episode.error else "unsure"),
        expert_calls=int(episode.asked and not repeat),
        tokens=0 if repeat else episode.state.tokens,
        ticket=episode.ticket,
        error=episode.error,
        trace=partial(_trace, EPISODE.dump_json(episode)),
    )
    if common.status != "answered":
        if taken is None or common.status == "failed":
            return common
        return replace(
            common,
            provisional=taken.answer,
            solution=taken.text,
            confidence=episode.confidence,
            sources=sources,
        )
    if episode.source == "team" or expert is None:
        assert taken
        result = replace(
            common,
            answer=taken.answer,
            solution=taken.text,
            confidence=episode.confidence,
            source="team",
            sources=sources,
        )
    else:
        result = replace(
            common,
            answer=kind.extract_trusted(expert, question),
            solution=expert,
            confidence=episode.plan.expert if episode.plan else 1.0,
            source="memory" if repeat else "expert" if episode.was_answered else episode.source,
        )
    return replace(result, correct=is_right(result.answer, row, kind))


def _trace(episode: bytes) -> list[dict[str, Any]]:
    return EPISODE.validate_json(episode).trace()


def is_right(answer: str | None, row: Row, kind: Kind) -> bool | None:
    return None if row.gold is None else answer is not None and kind.grade(answer, row.gold, row.question)


class Tally:
    """Counts results as they come, for their summary."""

    def __init__(self) -> None:
        self.reasons = Counter[str | None]()
        self.too_long = 0
        self._sums = Counter[str]()
        self._grades = defaultdict[str, Counter[bool | None]](Counter)
        self._open: set[str] = set()

    @property
    def asked(self) -> int:
        return self._sums["asked"]

    def add(self, result: Result, unaided: bool | None) -> None:
        """`unaided` is whether the team's best draft was right."""
        self.reasons[result.reason] += 1
        self._sums.update(
            {result.status: 1},
            asked=result.expert_calls,
            audits=result.expert_calls * (result.reason == "audit"),
            from_memory=int(result.source == "memory"),
            tokens=result.tokens,
        )
        self._grades["accuracy"][result.correct] += 1
        self._grades["team_accuracy"][result.correct if result.source == "team" else None] += 1
        self._grades["unaided_accuracy"][unaided] += 1
        if result.ticket and result.status != "answered":
            self._open.add(result.ticket)

    def summary(self, estimate: Estimate | None, notes: tuple[str, ...], seconds: float) -> Summary:
        sums = ("answered", "waiting", "failed", "asked", "audits", "from_memory", "tokens")
        figures: dict[str, Any] = {name: self._sums[name] for name in sums}
        for name in ("accuracy", "team_accuracy", "unaided_accuracy"):
            right, wrong = self._grades[name][True], self._grades[name][False]
            figures[name] = right / (right + wrong) if right + wrong else None
        if self.too_long:
            notes += (
                f"Too long for a model's context, so it wrote no draft: {self.too_long:,} of the questions.",
            )
        return Summary(
            self.reasons.total(),
            open_tickets=len(self._open),
            seconds=seconds,
            estimate=estimate,
            notes=notes,
            **figures,
        )
