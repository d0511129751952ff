"""From episodes to the results and the summary that a user reads."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from handraise.kinds.base import Kind
from handraise.policy.state import Draft
from handraise.policy.voting import field_chances, scaled_to
from handraise.questions.chat import describe
from handraise.questions.json_values import parse
from handraise.questions.types import Question, Result, Row
from handraise.run.episode import EPISODE, Episode
from handraise.run.files.spill import SpillList
from handraise.run.label_scores import LabelScore, LabelTally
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
    labels: Mapping[str, LabelScore] = field(default_factory=dict)
    """Empty while any question waits."""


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
    taken, question = episode.delivered, row.question
    own = _own_parts(episode, taken) if taken else {}
    common = Result(
        row.id,
        "failed" if episode.error else "answered" if episode.stage == "answered" else "waiting",
        reason=episode.reason or (None if episode.error else "unsure"),
        expert_calls=0 if repeat else episode.asked + episode.asked_again,
        tokens=0 if repeat else episode.state.tokens,
        ticket=episode.ticket,
        error=episode.error,
        trace=partial(_trace, EPISODE.dump_json(episode)),
    )
    if common.status != "answered":
        if taken is None or common.status == "failed":
            return common
        return replace(common, provisional=_shown(taken.answer, kind, question), **own)
    if episode.source == "team" or expert is None:
        assert taken
        answer, result = taken.answer, replace(common, source="team", **own)
    else:
        answer, sure = kind.extract_trusted(expert, question), episode.plan.expert if episode.plan else 1.0
        result = replace(
            common,
            solution=_solution(expert, answer, question),
            confidence=sure,
            source="memory" if repeat else "expert" if episode.was_answered else episode.source,
            fields=dict.fromkeys(kind.field_names(answer), sure) or None if answer else None,
        )
    return replace(result, answer=_shown(answer, kind, question), correct=is_right(answer, row, kind))


def _own_parts(episode: Episode, taken: Draft) -> dict[str, Any]:
    """What a result says of the team's answer or guess."""
    state, confidence = episode.state, episode.confidence
    cited = {i for draft in state.drafts if draft.group == taken.group for i in draft.cites}
    chances = field_chances(state, state.drafts.index(taken)) if taken.fields else None
    return {
        "solution": _solution(taken.text, taken.answer, episode.question),
        "confidence": confidence,
        "sources": tuple((state.passages or ())[i] for i in sorted(cited)),
        "fields": scaled_to(chances, confidence) if chances and confidence is not None else chances,
    }


def _shown(answer: str | None, kind: Kind, question: Question) -> Any:
    return None if answer is None else kind.present(answer, question)


def _solution(text: str, answer: str | None, question: Question) -> str:
    return describe(parse(answer)) if question.chat and answer else text


def _trace(episode: bytes) -> list[dict[str, Any]]:
    return EPISODE.validate_json(episode).trace()


def is_right(answer: str | None, row: Row, kind: Kind) -> bool | None:
    return None if row.gold is None else answer is not None and kind.grade(answer, row.gold, row.question)


class Tally:
    """Counts results as they come, for their summary."""

    def __init__(self) -> None:
        self.reasons = Counter[str | None]()
        self.too_long = 0
        self.cheapest = 0
        self.labels = LabelTally()
        self._sums = Counter[str]()
        self._grades = defaultdict[str, Counter[bool | None]](Counter)
        self._open: set[str] = set()

    @property
    def asked(self) -> int:
        return self._sums["asked"]

    @property
    def open_tickets(self) -> int:
        return len(self._open)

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

    def add_open(self, ticket: str) -> None:
        """For an answered question that is being asked again."""
        self._open.add(ticket)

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
        if self.cheapest:
            notes += (
                f"Given a less likely label, since it costs more to miss: {self.cheapest:,} of the answers.",
            )
        return Summary(
            self.reasons.total(),
            open_tickets=self.open_tickets,
            seconds=seconds,
            estimate=estimate,
            notes=notes,
            labels={} if figures["waiting"] else self.labels.scores(figures["audits"]),
            **figures,
        )
