"""The columns of a report, which the terminal and the page share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

Figures = Mapping[str, Any]


class Column(NamedTuple):
    key: str
    title: str
    show: Callable[[Any], str]
    meaning: str = ""
    """With `{goal}` and `{reference}` from the report, as in the title."""
    if_any: bool = False
    """It is left out where every value is 0."""


class Table(NamedTuple):
    columns: list[Column]
    rows: dict[str, list[str]]


def _percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def _range(ends: Sequence[float]) -> str:
    return f"{100 * ends[0]:.1f}–{100 * ends[1]:.1f}"


def _points(share: float) -> str:
    return f"{100 * share:+.1f}".replace("-", "−") if round(100 * share, 1) else "0.0"


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


ACCURACY = Column("accuracy", "accuracy", _percent)
INTERVAL = Column("interval", "95% interval", _range)
DIFFERENCE = Column(
    "difference_interval",
    "vs {reference}",
    lambda ends: f"{_points(ends[0])} to {_points(ends[1])}",
    "The 95% interval of the difference in points, paired by question. If it holds 0, neither leads.",
)
ASKED = Column("asked", "asked", _percent, "The share of questions sent to the expert.")
FOR_GOAL = Column(
    "asked_for_goal",
    "asked for {goal}",
    _percent,
    "The least share at which the method reached {goal}, which is known only in hindsight.",
)
APGR = Column(
    "apgr",
    "APGR",
    lambda area: f"{area:.3f}".replace("-", "−"),
    "How much of the gap between one agent and the expert is recovered, on average over all shares asked.",
)
TOKENS = Column("tokens", "tokens", "{:,.0f}".format, "For one question, in prompts and replies.")
CALLS = Column("calls", "model calls", "{:.2f}".format)
MONEY = Column("money_per_1000", "money per 1,000", _amount)
SECONDS = Column("model_seconds", "model seconds", _amount, "A question's share of the time that models ran.")
FAILED = Column("failed", "failed", "{:,}".format, if_any=True)

MAIN = {
    "questions": (ACCURACY, INTERVAL, DIFFERENCE, ASKED, FOR_GOAL, APGR, TOKENS, FAILED),
    "advice": (
        ACCURACY._replace(title="success", meaning="Of the requests that can be met."),
        INTERVAL,
        DIFFERENCE,
        Column("violations", "violations", "{:,}".format, "Recommendations that broke a true condition."),
        Column("refused", "impossible refused", _percent),
        CALLS,
        FAILED,
    ),
}
MORE = {
    "questions": (
        Column("cpt50", "CPT 50%", _percent, "The share asked that recovers half of the gap."),
        Column("cpt80", "CPT 80%", _percent),
        Column(
            "calibration_error",
            "calibration error",
            "{:.3f}".format,
            "The mean gap in the reliability diagram.",
        ),
        Column("unparsed", "unparsed", _percent, "Questions that ended with no readable answer."),
        Column(
            "actions",
            "eval / create / defer",
            lambda shares: " / ".join(f"{100 * share:.0f}" for share in shares.values()),
            "Each action's percentage of the decisions, first drafts aside.",
        ),
        CALLS,
        SECONDS,
        Column("expert_tokens", "expert's tokens", "{:,.0f}".format),
        Column("expert_hours_per_1000", "expert hours per 1,000", _amount),
        MONEY,
    ),
    "advice": (
        Column("iterations", "iterations", "{:.2f}".format),
        Column(
            "acceptance",
            "acceptance",
            _percent,
            "The mean chance that a person accepts, by the model of them.",
        ),
        Column("confidence", "confidence", _percent),
        Column("right", "right", _percent, "Of what was recommended."),
        Column("brier", "Brier", "{:.3f}".format),
        TOKENS,
        SECONDS,
        MONEY,
    ),
}


def table(report: Figures, columns: Sequence[Column]) -> Table:
    """Without the columns that no method fills."""
    methods, words = (
        report["methods"],
        {"goal": f"{100 * report.get('goal', 0):g}%", "reference": report["reference"]},
    )
    used = [
        column._replace(title=column.title.format(**words), meaning=column.meaning.format(**words))
        for column in columns
        if any(
            each.get(column.key) if column.if_any else each.get(column.key) is not None
            for each in methods.values()
        )
    ]
    return Table(used, {name: [_cell(column, each) for column in used] for name, each in methods.items()})


def sweep_table(variants: Mapping[str, Figures]) -> Table:
    """One column for each value: accuracy, then the share asked where there is one, then tokens."""
    names = dict.fromkeys(name for variant in variants.values() for name in variant["methods"])

    def cell(each: Figures) -> str:
        asked = f", asks {_percent(each['asked'])}" if each.get("asked") else ""
        hours = f" ({_amount(hours)} h)" if (hours := each.get("expert_hours_per_1000")) else ""
        return f"{_percent(each['accuracy'])}{asked}{hours}, {each['tokens']:,.0f} tok." if each else ""

    rows = {name: [cell(variant["methods"].get(name, {})) for variant in variants.values()] for name in names}
    return Table([Column(value, value, str) for value in variants], rows)


def by_reason(skipped: Mapping[str, str]) -> dict[str, str]:
    """The names of the methods that were skipped for each reason."""
    return {why: ", ".join(name for name in skipped if skipped[name] == why) for why in skipped.values()}


def _cell(column: Column, figures: Figures) -> str:
    if figures.get(column.key) is None:
        return "never" if column.key == FOR_GOAL.key and column.key in figures else ""
    return column.show(figures[column.key])
