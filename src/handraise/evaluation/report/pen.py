"""How a chart is drawn: as inline SVG, with its legend left to the page, where it can wrap."""

import io
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

Figures = Mapping[str, Any]
INK = "#010203"
"""Stands for the page's text colour, so that charts follow its dark mode."""
COLOURS = {
    "handraise": "#2f6fed",
    "margin": "#e8801a",
    "oracle": "#2e9e68",
    "hila-dlpo": "#8445e0",
    "debate": "#dc4c4c",
    "handraise-cold": "#1aa3d1",
    "confidence": "#b59500",
    "policy": "#d6409f",
    "cache": "#a86a4b",
    "cache-cold": "#c7956d",
    "cot": "#4c9a9c",
    "random": "#8a919c",
    "self-consistency": "#7f9a2c",
    "dylan": "#dd7aab",
    "hila-grpo": "#a76bd4",
    "hila": "#9a8fd9",
    "single": "#6c7a99",
    "expert": "#8f8170",
}
WIDTH, HEIGHT = 5.4, 3.7
NAME_HEIGHT, LETTER_WIDTH = 0.056, 0.019
"""Of a name beside a dot, as shares of the axes."""
_INKED = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color", "grid.color")
_OFF = ("axes.spines.top", "axes.spines.right", "axes.spines.left", "text.parse_math")
_STYLE: Any = {
    **dict.fromkeys(_INKED, INK),
    **dict.fromkeys(_OFF, False),
    **{"axes.grid": True, "axes.axisbelow": True, "grid.alpha": 0.12, "axes.linewidth": 0.6},
    **{"xtick.major.size": 0, "ytick.major.size": 0, "xtick.major.pad": 6, "axes.labelpad": 9},
    **{"font.size": 10, "svg.fonttype": "none", "svg.hashsalt": "handraise", "lines.solid_capstyle": "round"},
}
GUIDE: dict[str, Any] = {"color": INK, "lw": 0.9, "alpha": 0.8, "ls": ":"}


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
        self._colours = COLOURS | dict(zip(unknown, itertools.cycle([*COLOURS.values()][1:])))

    def colour(self, name: str) -> str:
        return self._colours.get(name, COLOURS["random"])

    def line(self, name: str, x: Any, y: Any, dashed: bool = False, **style: Any) -> None:
        lead = name == self._lead
        usual = {"lw": 2.4 if lead else 1.4, "zorder": 3 + lead, "ls": (0, (3, 2.5)) if dashed else "-"}
        self.axes.plot(x, y, color=self.colour(name), **{"clip_on": False, **usual, **style})
        self._chart.legend.append((name, self.colour(name), "dashed" if dashed else "line"))

    def dot(self, name: str, x: float, y: float, listed: bool = False, hollow: bool = False) -> None:
        style: Any = {"mfc": "none", "mew": 1.8} if hollow else {}
        size = 7.5 if name == self._lead else 6
        self.axes.plot(x, y, "o", color=self.colour(name), ms=size, zorder=5, clip_on=False, **style)
        self._chart.legend += [(name, self.colour(name), "dot")] * listed

    def name(self, dots: Mapping[str, tuple[float, float]]) -> None:
        """Each name beside its dot, moved down where it would cover another name or dot."""
        self.axes.autoscale_view()
        places = {name: self.axes.transLimits.transform(dot) for name, dot in dots.items()}
        taken = [(x - 0.012, x + 0.012, y) for x, y in places.values()]
        for name, (x, y) in sorted(places.items(), key=lambda item: -item[1][1]):
            width = LETTER_WIDTH * len(name)
            sides = [left for left in (x + 0.025, x - 0.025 - width) if -0.02 < left < 1.03 - width]
            spots = [
                (left, y + step * NAME_HEIGHT / 2)
                for step in sorted(range(-24, 25), key=abs)
                for left in sides
            ]
            left, level = next(
                (
                    (left, level)
                    for left, level in spots
                    if 0.02 < level < 1.02
                    and not any(
                        a < left + width and left < b and abs(level - c) < NAME_HEIGHT * 0.95
                        for a, b, c in taken
                    )
                ),
                (x + 0.025, y),
            )
            taken.append((left, left + width, level))
            near, align = (left, "left") if left > x else (left + width, "right")
            inside: Any = {"color": self.colour(name), "transform": self.axes.transAxes}
            self.axes.text(near, level, name, ha=align, va="center", in_layout=False, **inside)
            if abs(level - y) > NAME_HEIGHT * 0.6:
                self.axes.plot([x, near], [y, level], lw=0.5, scalex=False, scaley=False, **inside)

    def label(self, x: str, y: str, percent: str) -> None:
        self.axes.set(xlabel=x, ylabel=y)
        for axis in (getattr(self.axes, f"{name}axis") for name in percent):
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(
                FuncFormatter(lambda share, _: f"{100 * share:g}%" * bool(0 <= share < 1.001))
            )


def drawn(report: Figures, draw: Callable[[Pen, Figures], None], title: str, caption: str = "") -> Chart:
    with matplotlib.rc_context(_STYLE):
        figure, chart = Figure((WIDTH, HEIGHT)), Chart(title, caption)
        figure.subplots_adjust(left=0.145, right=0.96, bottom=0.15, top=0.97)
        draw(Pen(figure.subplots(), chart, report), report)
        figure.savefig(svg := io.StringIO(), format="svg", transparent=True)
    shapes = svg.getvalue().partition("</metadata>")[2].replace(INK, "currentColor")
    chart.svg = f'<svg viewBox="0 0 {WIDTH * 72:g} {HEIGHT * 72:g}" aria-hidden="true">{shapes}'
    return chart
