"""How right a run's answers are estimated to be, and what its user must be told about that."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from handraise.run.config import RunConfig
from handraise.run.ledgers import ledger_of, totals_of
from handraise.store import episodes, versions
from handraise.store.database import Connection
from handraise.store.episodes import Totals


@dataclass(frozen=True, slots=True)
class Estimate:
    """The accuracy of what is answered or with an expert, estimated without gold."""

    accuracy: float
    low: float
    high: float
    """The ends of its 95% interval."""
    meaning: str


class Outlook(NamedTuple):
    questions: int
    decided: int
    estimate: Estimate | None
    notes: tuple[str, ...]


def estimate_of(totals: Totals, by_gold: bool) -> Estimate | None:
    """None while most rows wait, since it would only count the answers that people are yet to give."""
    interval = None if totals.most_wait else ledger_of(totals).accuracy()
    return interval and Estimate(*interval, "accuracy" if by_gold else "agreement with the expert")


def outlook_of(
    connection: Connection, config: RunConfig, reasons: Mapping[str | None, int] | None = None
) -> Outlook:
    """`reasons` counts the rows by the gate's reason. By default those that the run has in the store."""
    stored, totals = episodes.rows_by_reason(connection, config.id), totals_of(connection, config)
    reasons = stored if reasons is None else reasons
    live = versions.live(connection, "policy", config.team) if config.learns_policy else None
    # In shadow mode a reviewer's answer corrects nothing that went out. It has a report of its own.
    estimate = None if config.shadow else estimate_of(totals, live is not None and live.report["by_gold"])
    if not (config.stream or totals.errors) and totals.rows < sum(stored.values()):
        estimate = None  # it would count people's answers alone, and none of the rows that are yet to go out
    aim, notes, refused = config.aim, [], reasons.get("budget_spent", 0)

    if refused and (aim.target_accuracy or aim.target_recall or aim.defer_cost is not None):
        notes.append(f"The caps conflict with the aim, and win: {refused} more would have been asked.")
    if estimate and aim.target_accuracy:
        unseen = episodes.count_unseen(connection, config.id)
        audits = stored.get("audit", 0) + episodes.count_earlier_audits(connection, config.id)
        needed = aim.audits_to_verify(unseen + audits)
        is_limited = not config.earns_trust or aim.budget is not None or config.daily_asks is not None
        if is_unverified := bool(unseen and is_limited and audits < needed):
            estimate = _without_the_past(estimate, unseen / sum(stored.values()), audits)
        notes += _on_target(
            config, estimate, refused, f"{audits} of the {needed} audits" if is_unverified else None
        )
    elif (
        estimate
        and aim.defer_cost is not None
        and config.has_expert
        and estimate.accuracy < 1 - aim.defer_cost
    ):
        notes.append(
            f"Many of the answers that went out are likely to be wrong (estimate {estimate.accuracy:.1%})."
        )
    return Outlook(sum(stored.values()), int(totals.rows), estimate, tuple(notes))


def _without_the_past(estimate: Estimate, unseen_share: float, audits: int) -> Estimate:
    """The interval reaches as low as so few audits of the run's own leave possible."""
    return replace(estimate, low=min(estimate.low, 1 - unseen_share * (1 - 0.025 ** (1 / (audits + 1)))))


def _on_target(config: RunConfig, estimate: Estimate, refused: int, too_few: str | None) -> list[str]:
    assert config.aim.target_accuracy
    target, figure = (
        f"The target of {config.aim.target_accuracy * 100:g}%",
        f"(estimate {estimate.accuracy:.1%})",
    )
    cause = (
        "there is no expert"
        if not config.has_expert
        else "the caps allow no more asking"
        if refused
        else None
    )
    if estimate.accuracy < config.aim.target_accuracy - 1e-9:
        by_errors = (
            "the expert errs too often"
            if estimate.meaning == "accuracy"
            else "audits found more errors than expected"
        )
        return [f"{target} is not met {figure}: {cause or by_errors}."]
    if too_few:
        return [f"{target} is unverified {figure}: {cause or f'it has had {too_few} that it needs'}."]
    if cause and estimate.low < config.aim.target_accuracy:
        return [f"{target} may not be met {figure}: {cause}."]
    return []
