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
ACTIONS = Column(
    "actions",
    "eval / create / defer",
    lambda shares: " / ".join(f"{100 * share:.0f}" for share in shares.values()),
    "Each action's percentage of the decisions, first drafts aside.",
)
HOURS = Column("expert_hours_per_1000", "expert hours per 1,000", _amount)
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
        Column("unsure", "asked", _percent, "Requests on which the person was asked what they meant."),
        Column("settled", "right at once", _percent, "Of all requests: a right row, or rightly none."),
        Column("settled after a question", "after a question", _percent, "Given the best answer to one."),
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
        ACTIONS,
        CALLS,
        SECONDS,
        Column("expert_tokens", "expert's tokens", "{:,.0f}".format),
        HOURS,
        MONEY,
    ),
    "advice": (
        Column("violations after a question", "violations after a question", "{:,}".format),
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


SWEPT = (
    *(ACCURACY, INTERVAL),
    DIFFERENCE._replace(
        key="change_interval",
        title="vs first",
        meaning="The 95% interval of the change from the method's first row, paired by question.",
    ),
    *(ASKED, ACTIONS, TOKENS, HOURS, MONEY, FAILED),
)


def table(report: Figures, columns: Sequence[Column]) -> Table:
    words = {"goal": f"{100 * report.get('goal', 0):g}%", "reference": report["reference"]}
    worded = [c._replace(title=c.title.format(**words), meaning=c.meaning.format(**words)) for c in columns]
    return _filled(report["methods"], worded)


def sweep_table(variants: Mapping[str, Figures]) -> Table:
    """A row for each method at each value, or one for a method on which the setting has no effect."""
    fullest = sorted(variants.values(), key=lambda variant: -len(variant["methods"]))
    own = [column for column in SWEPT if column.key != "change_interval"]
    rows: dict[str, Figures] = {}
    for name in dict.fromkeys(name for variant in fullest for name in variant["methods"]):
        ran = {value: each["methods"][name] for value, each in variants.items() if name in each["methods"]}
        first, *others = ([each.get(column.key) for column in own] for each in ran.values())
        if len(ran) == len(variants) > 1 and all(other == first for other in others):
            ran = {"any": next(iter(ran.values()))}
        rows |= {f"{name}, {value}": each for value, each in ran.items()}
    return _filled(rows, SWEPT)


def _filled(rows: Mapping[str, Figures], columns: Sequence[Column]) -> Table:
    """Without the columns that no row fills."""

    def is_used(column: Column) -> bool:
        values = [each[column.key] for each in rows.values() if each.get(column.key) is not None]
        return any(values) if column.if_any else bool(values)

    used = [*filter(is_used, columns)]
    return Table(used, {name: [_cell(column, each) for column in used] for name, each in rows.items()})


def by_reason(skipped: Mapping[str, str]) -> dict[str, str]:
    """The names of the methods that were skipped for each reason."""
    return {why: ", ".join(name for name in skipped if skipped[name] == why) for why in skipped.values()}


def _cell(column: Column, figures: Figures) -> str:
    if figures.get(column.key) is None:
        return "never" if column.key == FOR_GOAL.key and column.key in figures else ""
    return column.show(figures[column.key])
