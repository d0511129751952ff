"""Lays out a chart's marks. `chart.html` writes them as SVG, with the legend outside, where it can wrap."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from handraise.evaluation.report.axis import Axis

Figures = Mapping[str, Any]
INK = "currentColor"
"""The page's text colour, so that charts follow its dark mode."""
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
WIDTH, HEIGHT = 389, 266
LEFT, RIGHT, TOP, BOTTOM = 56, 16, 8, 40
"""The margins around the plot. Marks are placed from its top left corner."""
LINE_HEIGHT, TEXT_HEIGHT, LETTER_WIDTH, DOT_REACH = 12, 11, 6, 4
DASHES, DOTS = "4 4.5", "0.1 2.5"


class Stroke(NamedTuple):
    path: str
    colour: str
    width: float
    opacity: float = 1
    dashes: str = "none"


class Dot(NamedTuple):
    x: float
    y: float
    colour: str
    radius: float
    hollow: bool = False


class Words(NamedTuple):
    x: float
    y: float
    colour: str
    text: str
    anchor: str
    turn: int = 0


class Pen:
    """Draws on one chart, and keeps its legend. The report's own method is drawn boldest, and on top."""

    def __init__(self, report: Figures, x: Axis, y: Axis, left: float = LEFT) -> None:
        self.x, self.y, self._lead = x, y, report["reference"]
        self.size, self.left, self.top = (WIDTH, HEIGHT), left, TOP
        self.width, self.height = WIDTH - left - RIGHT, HEIGHT - TOP - BOTTOM
        self.strokes: list[Stroke] = []
        self.dots: list[Dot] = []
        self.words: list[Words] = []
        self.legend: list[tuple[str, str, str]] = []
        """Each name with its colour and its mark: line, dashed or dot."""
        unknown = [name for name in report["methods"] if name not in COLOURS]
        self._colours = COLOURS | dict(zip(unknown, itertools.cycle([*COLOURS.values()][1:])))

    def place(self, x: float, y: float) -> tuple[float, float]:
        return round(self.x.share(x) * self.width, 1), round((1 - self.y.share(y)) * self.height, 1)

    def line(
        self, name: str, x: Iterable[float], y: Iterable[float], dashed: bool = False, marked: bool = False
    ) -> None:
        """It has a gap wherever `y` is NaN."""
        points, colour = [*zip(x, y, strict=True)], self._colour(name)
        width = 2.4 if name == self._lead else 1.4
        self.strokes.append(Stroke(self._path(points), colour, width, dashes=DASHES if dashed else "none"))
        for point in points if marked else ():
            if not math.isnan(point[1]):
                self.dots.append(Dot(*self.place(*point), colour, 1 + width))
        self.legend.append((name, colour, "dashed" if dashed else "line"))

    def interval(self, name: str, x: Iterable[float], y: Iterable[float], width: float) -> None:
        self.strokes.append(Stroke(self._path(zip(x, y, strict=True)), self._colour(name), width, 0.45))

    def guide(self, start: tuple[float, float], end: tuple[float, float]) -> None:
        self.strokes.append(Stroke(self._path([start, end]), INK, 1, 0.8, DOTS))

    def dot(self, name: str, x: float, y: float, listed: bool = False, hollow: bool = False) -> None:
        layer, radius = (len(self.dots), 4.2) if name == self._lead else (0, 3.4)
        self.dots.insert(layer, Dot(*self.place(x, y), self._colour(name), radius, hollow))
        self.legend += [(name, self._colour(name), "dot")] * listed

    def bubble(self, name: str, x: float, y: float, share: float) -> None:
        """A dot whose area grows with the share."""
        self.dots.append(Dot(*self.place(x, y), self._colour(name), round(math.sqrt(3 + 65 * share), 1)))

    def upright(self, x: float, text: str) -> None:
        """Words that rise from the x axis."""
        self.words.append(Words(self.place(x, 0)[0], self.height - 6, INK, text, "start", -90))

    def name(self, dots: Mapping[str, tuple[float, float]]) -> None:
        """Each name beside its dot, moved up or down where it would cover another name or dot."""
        places = {name: self.place(*dot) for name, dot in dots.items()}
        taken = [(x - DOT_REACH, x + DOT_REACH, y) for x, y in places.values()]
        for name, (x, y) in sorted(places.items(), key=lambda item: item[1][1]):
            width = LETTER_WIDTH * len(name)
            left, level = self._free_spot(x, y, width, taken)
            taken.append((left, left + width, level))
            near, anchor = (left, "start") if left > x else (left + width, "end")
            self.words.append(Words(near, level, self._colour(name), name, anchor))
            if abs(level - y) > LINE_HEIGHT / 2:
                self.strokes.append(Stroke(f"M{x:g} {y:g} {near:g} {level:g}", self._colour(name), 0.5))

    def _free_spot(
        self, x: float, y: float, width: float, taken: list[tuple[float, float, float]]
    ) -> tuple[float, float]:
        """The left end and the level of the nearest. `taken` has the two ends and the level of each mark."""
        beside = x + 2 * DOT_REACH, x - 2 * DOT_REACH - width
        spots = (
            (left, level)
            for level in (y + step * LINE_HEIGHT / 2 for step in sorted(range(-24, 25), key=abs))
            for left in beside
            if -TOP / 2 < level < self.height - DOT_REACH
            and -DOT_REACH < left < self.width + RIGHT / 2 - width
            and not any(a < left + width and left < b and abs(level - c) < TEXT_HEIGHT for a, b, c in taken)
        )
        return next(spots, (beside[0], y))

    def _colour(self, name: str) -> str:
        return self._colours.get(name, COLOURS["random"])

    def _path(self, points: Iterable[tuple[float, float]]) -> str:
        path, is_drawing = "", False
        for x, y in points:
            if not math.isnan(y):
                path += "{}{:g} {:g}".format(" " if is_drawing else "M", *self.place(x, y))
            is_drawing = not math.isnan(y)
        return path
