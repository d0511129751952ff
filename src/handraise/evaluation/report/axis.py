"""A chart's axis: its range, and the ticks along it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

MOST_STEPS = 6
Range = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    """Each value with its text."""

    def share(self, value: float) -> float:
        """How far along the axis the value is."""
        return (value - self.low) / (self.high - self.low)


def shares(title: str, ends: Range) -> Axis:
    """In percent. The range may reach past 0 and 1, to leave room for a dot."""
    ticks = _round_ticks(max(ends[0], 0), min(ends[1], 1), 0.001, lambda share: f"{100 * share:g}%")
    return Axis(title, *ends, ticks)


def counts(title: str, ends: Range) -> Axis:
    return Axis(title, *ends, _round_ticks(max(ends[0], 0), ends[1], 1, "{:,.0f}".format))


def names(title: str, texts: Sequence[str], margin: float) -> Axis:
    """The first is at 0, the next at 1, and so on."""
    return Axis(title, -margin, len(texts) - 1 + margin, [*enumerate(texts)])


def around(values: Iterable[float], least: float = 0.02) -> Range:
    """A range with a margin, as wide as if the values differed by at least `least`. NaN is left out."""
    known = [value for value in values if not math.isnan(value)] or [0.0]
    low, high = min(known), max(known)
    reach = 0.56 * max(high - low, least)
    return (low + high) / 2 - reach, (low + high) / 2 + reach


def _round_ticks(
    low: float, high: float, finest: float, written: Callable[[float], str]
) -> list[tuple[float, str]]:
    """A step of 1, 2 or 5 times a power of ten apart."""
    least = max((high - low) / MOST_STEPS, finest)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= least)
    multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return [(multiple * step, written(multiple * step)) for multiple in multiples]
