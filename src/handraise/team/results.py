"""From episodes to the results and the summary that a user reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from handraise.episode.episode import Episode
from handraise.kinds.base import Kind
from handraise.policy.gate import Aim
from handraise.policy.ledger import Ledger
from handraise.questions.types import Result, Row


@dataclass(frozen=True, slots=True)
class Estimate:
    """The accuracy of what is answered or with an expert, estimated without gold."""

    accuracy: float
    low: float
    high: float
    """The ends of its 95% interval."""
    meaning: str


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
    """Where the aim is not met, and why."""


class Results(list[Result]):
    """One result for each question, in their order."""

    summary: Summary


def result_of(row: Row, episode: Episode, kind: Kind, expert: str | None, repeat: bool) -> Result:
    """A `repeat` shares the episode of another row, which bears the costs."""
    taken, question = episode.taken, row.question
    common = Result(
        row.id,
        "failed" if episode.error else "answered" if episode.stage == "answered" else "waiting",
        reason=episode.reason or (None if episode.error else "unsure"),
        expert_calls=int(episode.asked and not repeat),
        tokens=0 if repeat else episode.state.tokens,
        ticket=episode.ticket,
        error=episode.error,
        trace=episode.trace,
    )
    if common.status != "answered":
        if taken is None or common.status == "failed":
            return common
        return replace(common, provisional=taken.answer, solution=taken.text, confidence=episode.confidence)
    if episode.source == "team" or expert is None:
        assert taken
        result = replace(
            common, answer=taken.answer, solution=taken.text, confidence=episode.confidence, source="team"
        )
    else:
        result = replace(
            common,
            answer=kind.extract_trusted(expert, question),
            solution=expert,
            confidence=episode.plan.expert if episode.plan else 1.0,
            source="memory" if repeat else episode.source,
        )
    return replace(result, correct=is_right(result.answer, row, kind))


def is_right(answer: str | None, row: Row, kind: Kind) -> bool | None:
    return None if row.gold is None else answer is not None and kind.grade(answer, row.gold, row.question)


def estimate_of(ledger: Ledger, by_gold: bool) -> Estimate | None:
    interval = ledger.accuracy()
    return interval and Estimate(*interval, "accuracy" if by_gold else "agreement with the expert")


def shortfalls(
    aim: Aim, estimate: Estimate | None, reasons: Mapping[str | None, int], has_expert: bool
) -> tuple[str, ...]:
    """What to tell a user whose aim is not being met."""
    notes, refused = [], reasons.get("budget_spent", 0)
    if refused and (aim.target_accuracy or aim.defer_cost is not None):
        notes.append(f"The caps conflict with the aim, and win: {refused} more would have been asked.")
    if aim.target_accuracy and estimate:
        target = f"The target of {aim.target_accuracy * 100:g}%"
        causes = {
            "there is no expert": not has_expert,
            "the caps allow no more asking": refused,
            "nothing was audited": not reasons.get("audit"),
        }
        cause = next((cause for cause, holds in causes.items() if holds), None)
        unchecked = reasons.get("sure") and not reasons.get("audit") and estimate.accuracy < 1
        if estimate.accuracy < aim.target_accuracy - 1e-9:
            if estimate.meaning == "accuracy" and has_expert and not refused:
                cause = "the expert errs too often"
            cause = cause or "audits found more errors than expected"
            notes.append(f"{target} is not met (estimate {estimate.accuracy:.1%}): {cause}.")
        elif cause and (estimate.low < aim.target_accuracy or unchecked):
            notes.append(f"{target} may not be met (estimate {estimate.accuracy:.1%}): {cause}.")
    return tuple(notes)


def summarise(
    results: Sequence[Result],
    unaided: Iterable[bool | None],
    estimate: Estimate | None,
    notes: tuple[str, ...],
    seconds: float,
) -> Summary:
    return Summary(
        questions=len(results),
        answered=sum(result.status == "answered" for result in results),
        waiting=sum(result.status == "waiting" for result in results),
        failed=sum(result.status == "failed" for result in results),
        asked=sum(result.expert_calls for result in results),
        audits=sum(result.expert_calls for result in results if result.reason == "audit"),
        from_memory=sum(result.source == "memory" for result in results),
        open_tickets=len({r.ticket for r in results if r.ticket and r.status != "answered"}),
        tokens=sum(result.tokens for result in results),
        seconds=seconds,
        accuracy=_share(result.correct for result in results),
        team_accuracy=_share(result.correct for result in results if result.source == "team"),
        unaided_accuracy=_share(unaided),
        estimate=estimate,
        notes=notes,
    )


def _share(grades: Iterable[bool | None]) -> float | None:
    known = [grade for grade in grades if grade is not None]
    return sum(known) / len(known) if known else None
