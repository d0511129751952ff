"""The charts of a report, as inline SVG. Their legends are left to the page, where they can wrap."""

import io
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

Figures = Mapping[str, Any]
INK = "#010203"
"""Stands for the page's text colour, so that charts follow its dark mode."""
COLOURS = {
    "handraise": "#2f6fed",
    "handraise-cold": "#22a5d6",
    "margin": "#e8801a",
    "confidence": "#c9a400",
    "cache": "#a86a4b",
    "random": "#8a919c",
    "oracle": "#2e9e68",
    "expert": "#2e9e68",
    "policy": "#d6409f",
    "hila": "#b197e8",
    "hila-grpo": "#9163e0",
    "hila-dlpo": "#7a3fd4",
    "single": "#8a919c",
    "cot": "#5f9ea0",
    "self-consistency": "#a86a4b",
    "debate": "#dc4c4c",
    "dylan": "#e685b5",
}
_OTHERS = (
    "#e8801a",
    "#2e9e68",
    "#9163e0",
    "#dc4c4c",
    "#22a5d6",
    "#c9a400",
    "#8a919c",
    "#d6409f",
    "#a86a4b",
    "#5f9ea0",
    "#e685b5",
)
_YARDSTICKS = ("oracle", "random")
_STYLE: Any = {
    **dict.fromkeys(
        ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color", "grid.color"), INK
    ),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "axes.spines.left", "text.parse_math"), False),
    **{"axes.grid": True, "axes.axisbelow": True, "grid.alpha": 0.1, "axes.linewidth": 0.6},
    **{"xtick.major.size": 0, "ytick.major.size": 0, "xtick.major.pad": 6, "axes.labelpad": 7},
    **{"font.size": 10, "svg.fonttype": "none", "svg.hashsalt": "handraise", "lines.solid_capstyle": "round"},
}


@dataclass(slots=True)
class Chart:
    title: str
    caption: str
    svg: str = ""
    legend: list[tuple[str, str, str]] = field(default_factory=list)
    """Each name with its colour and its mark: line, dashed or dot."""


class Pen:
    """Draws on one chart, and keeps its legend."""

    def __init__(self, axes: Axes, chart: Chart, report: Figures) -> None:
        self.axes, self._chart, self._lead = axes, chart, report["reference"]
        unknown = [name for name in report["methods"] if name not in COLOURS]
        self._colours = COLOURS | dict(zip(unknown, itertools.cycle(_OTHERS)))

    def colour(self, name: str) -> str:
        return self._colours.get(name, COLOURS["random"])

    def line(self, name: str, x: Any, y: Any, dashed: bool = False, **style: Any) -> None:
        lead = name == self._lead
        style = {
            "lw": 2.4 if lead else 1.4,
            "zorder": 3 + lead,
            "ls": (0, (3, 2.5)) if dashed else "-",
        } | style
        self.axes.plot(x, y, color=self.colour(name), clip_on=False, **style)
        self._chart.legend.append((name, self.colour(name), "dashed" if dashed else "line"))

    def dot(self, name: str, x: float, y: float, listed: bool = True) -> None:
        self.axes.plot(
            x, y, "o", color=self.colour(name), ms=7.5 if name == self._lead else 6, zorder=5, clip_on=False
        )
        self._chart.legend += [(name, self.colour(name), "dot")] * listed

    def label(self, x: str, y: str, percent: str) -> None:
        self.axes.set(xlabel=x, ylabel=y)
        for axis in (getattr(self.axes, f"{name}axis") for name in percent):
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(
                FuncFormatter(lambda share, _: f"{100 * share:g}%" if share < 1.001 else "")
            )


def charts(report: Figures) -> Iterator[Chart]:
    """Those for which the report has something to show."""
    methods, goal = report["methods"].values(), f"{100 * report.get('goal', 0):g}%"
    if report["study"] == "advice":
        yield _draw(report, _ranking, "Success", "Bars are 95% intervals.")
        yield _draw(report, _tokens, "Success against tokens", "Higher and further left is better.")
        if any(len(each["waves"]) > 1 for each in methods):
            yield _draw(report, _waves, "Learning curve", "Each wave of requests remembers those before it.")
        return
    if report["expert"]:
        caption = (
            "Lines sweep the share asked. Dots are the rows of the table. Higher and further left is better."
        )
        yield _draw(report, _asking, "Accuracy against share asked", caption)
    else:
        yield _draw(report, _ranking, "Accuracy", "Bars are 95% intervals.")
    caption = "The team's tokens for one question, with 95% intervals. Hollow dots had the expert's help."
    yield _draw(report, _tokens, "Accuracy against tokens", caption)
    if report["learning_curve"]:
        caption = f"The share of unseen questions to ask for {goal}, as the expert's answers add up."
        yield _draw(report, _learning, "Learning curve", caption)
    if any("reliability" in each for each in methods):
        caption = "Of the team's own answers. On the diagonal, a confidence of 80% is right 80% of the time."
        yield _draw(report, _reliability, "Reliability", caption)


def sweep_charts(report: Figures, name: str) -> Iterator[Chart]:
    variants, flag = report["sweeps"][name], name.replace("_", "-")
    for key, what in (("accuracy", "Accuracy"), ("asked", "Share asked")):
        if any(each.get(key) for variant in variants.values() for each in variant["methods"].values()):

            def draw(pen: Pen, _: Figures, key: str = key, what: str = what) -> None:
                for method in dict.fromkeys(m for variant in variants.values() for m in variant["methods"]):
                    values = [
                        variant["methods"].get(method, {}).get(key, np.nan) for variant in variants.values()
                    ]
                    if method != "expert" or key == "accuracy":
                        pen.line(method, range(len(values)), values, method in _YARDSTICKS, marker="o", ms=4)
                pen.axes.set_xticks(
                    range(len(variants)), [_tail(value, 44 // len(variants)) for value in variants]
                )
                pen.axes.margins(x=0.12)
                pen.label(flag, what.lower(), "y")

            yield _draw(report, draw, f"{what} by {flag}", "")


def _draw(report: Figures, draw: Callable[[Pen, Figures], None], title: str, caption: str) -> Chart:
    with matplotlib.rc_context(_STYLE):
        figure, chart = Figure((5.4, 3.7), layout="constrained"), Chart(title, caption)
        draw(Pen(figure.subplots(), chart, report), report)
        figure.savefig(svg := io.StringIO(), format="svg", transparent=True)
    drawn = svg.getvalue().partition("</metadata>")[2].replace(INK, "currentColor")
    chart.svg = f'<svg viewBox="0 0 {5.4 * 72:g} {3.7 * 72:g}" aria-hidden="true">{drawn}'
    return chart


def _asking(pen: Pen, report: Figures) -> None:
    methods = report["methods"]
    floor = min(
        each["curve"][0] if name != "cache" and "curve" in each else each["accuracy"]
        for name, each in methods.items()
        if name != "cache" or len(methods) == 1
    )
    for name, each in methods.items():
        if curve := each.get("curve"):
            pen.line(name, np.linspace(0, 1, len(curve)), curve, name in _YARDSTICKS)
            pen.axes.lines[-1].set_clip_on(name == "cache")  # it starts from nothing, far below the rest
        if each["accuracy"] >= floor:
            pen.dot(name, each["asked"], each["accuracy"], listed=not curve)
    top = max(each.get("best_accuracy", each["accuracy"]) for each in methods.values())
    if floor <= report["goal"] <= top:
        pen.axes.axhline(report["goal"], color=INK, lw=0.7, alpha=0.55, ls=":")
    room = max(top - floor, 0.02)
    pen.axes.set(xlim=(-0.015, 1.015), ylim=(floor - 0.08 * room, top + 0.05 * room))
    pen.label("questions sent to the expert", "accuracy", "xy")


def _tokens(pen: Pen, report: Figures) -> None:
    shown = {name: each for name, each in report["methods"].items() if name != "cache"} or report["methods"]
    for name, each in shown.items():
        pen.axes.plot([each["tokens"]] * 2, each["interval"], color=pen.colour(name), lw=1, alpha=0.55)
        pen.dot(name, each["tokens"], each["accuracy"])
        if each.get("asked"):
            pen.axes.lines[-1].set(markerfacecolor="none", markeredgewidth=1.8)
    pen.axes.set_xlim(np.array([-0.04, 1.06]) * max(1, *(each["tokens"] for each in shown.values())))
    pen.axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    pen.axes.xaxis.set_major_formatter("{x:,.0f}")
    pen.label("tokens", "success" if report["study"] == "advice" else "accuracy", "y")


def _learning(pen: Pen, report: Figures) -> None:
    points = report["learning_curve"]
    shares = np.array([point["asked_for_goal"] for point in points], float)
    pen.line("handraise", range(len(points)), shares, marker="o", ms=5)
    for name in ("margin", "oracle"):
        if (share := report["methods"].get(name, {}).get("asked_for_goal")) is not None:
            pen.line(name, [0, max(1, len(points) - 1)], [share] * 2, dashed=True)
    for place in np.flatnonzero(np.isnan(shares)):
        pen.axes.text(
            place,
            0.02,
            "not reached",
            rotation=90,
            ha="center",
            alpha=0.6,
            transform=pen.axes.get_xaxis_transform(),
        )
    pen.axes.set_xticks(range(len(points)), [f"{point['answers']:,}" for point in points])
    pen.axes.set(
        xlim=(-0.3, max(1, len(points) - 1) + 0.3), ylim=(0, max(0.02, 1.08 * pen.axes.get_ylim()[1]))
    )
    pen.label("expert's answers learned from", f"asked for {100 * report['goal']:g}%", "y")


def _reliability(pen: Pen, report: Figures) -> None:
    pen.axes.plot([0, 1], [0, 1], color=INK, lw=0.7, alpha=0.55, ls=":")
    forecasting = [name for name, each in report["methods"].items() if "reliability" in each]
    wanted = ("handraise", "margin", "confidence", "policy", report["reference"])
    for name in [name for name in forecasting if name in wanted] or forecasting:
        bins = report["methods"][name]["reliability"]
        sure, right, count = (
            np.array([each[key] for each in bins]) for key in ("confidence", "accuracy", "questions")
        )
        pen.line(name, sure, right, lw=1.2, alpha=0.6)
        pen.axes.scatter(
            sure, right, 8 + 260 * count / count.sum(), pen.colour(name), lw=0, zorder=5, clip_on=False
        )
    pen.axes.set(xlim=(-0.015, 1.03), ylim=(-0.02, 1.05))
    pen.label("confidence (a dot's area is its questions)", "right", "xy")


def _ranking(pen: Pen, report: Figures) -> None:
    ranked = sorted(report["methods"].items(), key=lambda item: item[1]["accuracy"])
    for place, (name, each) in enumerate(ranked):
        pen.axes.plot(each["interval"], [place] * 2, color=pen.colour(name), lw=2, alpha=0.5)
        pen.dot(name, each["accuracy"], place, listed=False)
    pen.axes.set_yticks(range(len(ranked)), [name for name, _ in ranked])
    pen.axes.set(xlim=(-0.015, 1.03), ylim=(-0.6, len(ranked) - 0.4))
    pen.label("", "", "x")


def _waves(pen: Pen, report: Figures) -> None:
    compared = [
        name for name in report["methods"] if name in (report["reference"], "paper") or "memory" in name
    ]
    for name in compared:
        waves = report["methods"][name]["waves"]
        pen.line(
            name, np.cumsum([w["requests"] for w in waves]), [w["success"] for w in waves], marker="o", ms=4
        )
    pen.axes.set_ylim(-0.02, 1.05)
    pen.axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    pen.label("requests so far", "success in the wave", "y")


def _tail(text: str, room: int) -> str:
    return text if len(text) <= max(room, 5) else "…" + text[-max(room, 5) :]
