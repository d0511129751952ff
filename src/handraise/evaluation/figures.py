"""From outcomes to the figures of a report."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from handraise.evaluation import metrics
from handraise.evaluation.context import EvalContext
from handraise.evaluation.outcome import MethodOutcome
from handraise.evaluation.work import ModelUsage
from handraise.policy.state import EXPERT
from handraise.policy.vocabulary import Array
from handraise.settings.team import Settings

Figures = dict[str, Any]
CURVE_POINTS = 101
MOST_FAILURES = 150
SHOWN_CHARACTERS = 2000


def accuracy_of(right: Array, reference: Array | None, seed: int) -> Figures:
    """With its interval, and its lead over the reference method on the same questions."""
    figures = {"accuracy": right.mean(), "interval": metrics.accuracy_interval(right, seed)}
    if reference is None or reference is right:
        return figures
    lead = right - reference
    return figures | {"difference": lead.mean(), "difference_interval": metrics.interval(lead, seed)}


def change_of(scores: Mapping[Any, float], before: Mapping[Any, float], seed: int) -> Figures:
    """In one method's accuracy between two settings, paired by question."""
    gains = [score - before[question] for question, score in scores.items() if question in before]
    return {"change": np.mean(gains), "change_interval": metrics.interval(gains, seed)} if gains else {}


def costs_of(
    usage: ModelUsage, count: int, settings: Settings, asks: float = 0, ask_price: float = 0
) -> Figures:
    """For one question; money is for 1,000."""
    drafting = settings.money(usage.prompt_tokens, usage.completion_tokens)
    priced = settings.input_price or settings.output_price or ask_price
    return {
        "tokens": usage.tokens / count,
        "calls": usage.calls / count,
        "model_seconds": usage.seconds / count or None,
        "money_per_1000": 1000 * (drafting + asks * ask_price) / count if priced else None,
    }


@dataclass(frozen=True, slots=True)
class Scale:
    """What the methods of one comparison are measured against."""

    context: EvalContext
    reference: MethodOutcome
    weak: float | None
    """The mean accuracy of one agent."""
    strong: float | None
    goal: float
    """The accuracy for which each method's asks are read off its curve."""

    def figures(self, outcome: MethodOutcome) -> Figures:
        context, options, count = self.context, self.context.setup.options, len(outcome.right)
        asked, decisions = outcome.asked.mean(), sum(outcome.actions.values())
        waited = asked * options.expert_delay
        drafts = [draft for state in outcome.states for draft in state.drafts if draft.member != EXPERT]
        shares = {
            name: outcome.actions.get(name, 0) / (decisions or 1) for name in ("eval", "create", "defer")
        }
        return {
            **accuracy_of(outcome.right, self.reference.right, context.setup.settings.seed),
            "asked": asked,
            "unparsed": outcome.unparsed.mean(),
            "unparsed_drafts": np.mean([draft.answer is None for draft in drafts]) if drafts else None,
            "failed": len(outcome.errors),
            "actions": shares if decisions else None,
            **costs_of(
                outcome.usage, count, context.setup.settings, outcome.asked.sum(), options.expert_price
            ),
            "expert_tokens": np.mean(outcome.asked * [verdict.tokens for verdict in context.verdicts])
            or None,
            "expert_hours_per_1000": 1000 * waited / 3600 if options.expert_delay else None,
            "seconds": outcome.usage.seconds / count + waited or None,
            **(self._deferral(outcome, outcome.curve) if outcome.curve is not None else {}),
            **(_calibration(*outcome.forecasts) if outcome.forecasts else {}),
            **outcome.details,
        }

    def _deferral(self, outcome: MethodOutcome, curve: Array) -> Figures:
        """A method that drafts at need may do better at its own price than on its curve."""
        own = outcome.asked.mean() if outcome.right.mean() >= self.goal else None
        reaching = [share for share in (metrics.share_for(curve, self.goal), own) if share is not None]
        shares = np.linspace(0, 1, CURVE_POINTS)
        figures = {
            "asked_for_goal": min(reaching, default=None),
            "best_accuracy": max(curve.max(), outcome.right.mean()),
            "curve": np.interp(shares, np.linspace(0, 1, len(curve)), curve),
        }
        if self.weak is None or self.strong is None or self.strong <= self.weak:  # there is no gap to recover
            return figures
        gap = (curve, self.weak, self.strong)
        return figures | {
            "apgr": metrics.apgr(*gap),
            "cpt50": metrics.cpt(*gap),
            "cpt80": metrics.cpt(*gap, 0.8),
        }


def _calibration(confidence: Array, right: Array) -> Figures:
    return {
        "calibration_error": metrics.calibration_error(confidence, right),
        "brier": metrics.brier(confidence, right),
        "reliability": metrics.reliability(confidence, right),
    }


def failures(context: EvalContext, outcomes: Mapping[str, MethodOutcome], name: str) -> Figures:
    """The questions that one method got wrong, the surest first. Of many, an even spread is kept."""
    outcome, count = outcomes[name], len(context.rows)
    sure = outcome.forecasts[0] if outcome.forecasts and len(outcome.forecasts[0]) == count else None
    wrong = sorted(np.flatnonzero(outcome.right < 0.5), key=lambda i: 0 if sure is None else -sure[i])

    def failure(place: int) -> Figures:
        row, verdict, asked = context.rows[place], context.verdicts[place], outcome.asked[place] > 0.5
        if place in outcome.errors:
            cause = "failed"
        elif outcome.unparsed[place] > 0.5:
            cause = "no answer found"
        else:
            cause = "wrong after asking" if asked else "wrong, and did not ask"
        facts = {
            "Gold" if row.gold else "The file's answer": row.gold or context.exam.read(row, row.expert),
            "Team's answer": outcome.answers[place] or "none",
            "Confidence": None if sure is None else f"{sure[place]:.0%}",
            "Expert's answer": verdict.answer,
            "Error": outcome.errors.get(place),
            "Methods that were right": ", ".join(
                other for other, each in outcomes.items() if each.right[place] > 0.99
            ),
        }
        drafts = outcome.states[place].drafts if outcome.states else ()
        texts = [(f"Draft {n}, by {d.member}", d.text) for n, d in enumerate(drafts, 1) if d.member != EXPERT]
        return case(row.id, cause, row.question.full_text, facts, [*texts, ("The expert", verdict.text)])

    return browsable(name, [*map(failure, spread(wrong))], len(wrong))


def spread(places: list[Any]) -> list[Any]:
    kept = min(len(places), MOST_FAILURES)
    return [places[i * len(places) // kept] for i in range(kept)]


def browsable(method: str, cases: list[Figures], total: int) -> Figures:
    return {"method": method, "total": total, "cases": cases}


def case(
    id: str, cause: str, question: str, facts: Mapping[str, str | None], texts: list[tuple[str, str | None]]
) -> Figures:
    return {
        "id": id,
        "cause": cause,
        "question": _short(question),
        "facts": {name: _short(value) for name, value in facts.items() if value},
        "texts": {name: _short(text) for name, text in texts if text},
    }


def _short(text: str) -> str:
    half = SHOWN_CHARACTERS // 2
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[:half]} […] {text[-half:]}"


def plain(value: Any) -> Any:
    """As JSON has it, with floats cut to the digits that mean something."""
    if isinstance(value, Mapping):
        return {name: plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(part) for part in value]
    value = value.item() if isinstance(value, np.generic) else value
    return float(f"{value:.6g}") if isinstance(value, float) else value
