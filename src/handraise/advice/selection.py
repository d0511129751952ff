"""The rows that a reading leads to, and the parts of it on which that hangs."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from handraise.advice.catalogue import Catalogue, Mask
from handraise.advice.constraints import ORDERS, Constraint
from handraise.advice.reading.parts import Meaning, Part
from handraise.advice.types import Check


class Selection:
    """Where readings of a part differ, a row must be among the best under each of them."""

    def __init__(self, catalogue: Catalogue, parts: Sequence[Part], open_rows: Mask) -> None:
        self._catalogue, self._parts, self.open = catalogue, tuple(parts), open_rows
        self._verdicts: dict[Constraint, tuple[Mask, Mask]] = {}
        self._meanings = [part.meaning for part in parts]

    @cached_property
    def fitting(self) -> Mask:
        """The rows that meet every hard constraint."""
        return self._fitting(self._meanings)

    @cached_property
    def best(self) -> Mask:
        best: Mask = np.all([self.best_under(self._meanings), *(rows for _, rows in self._variants)], 0)
        return best

    def best_under(self, meanings: Sequence[Meaning]) -> Mask:
        """Of the fitting rows, the extreme that was asked for, and then those that meet the most wishes."""
        constraints, rows = [c for meaning in meanings for c in meaning], self._fitting(meanings)
        for extreme in (c for c in constraints if c.is_extreme and c.hard):
            rows = extreme.judge(self._catalogue, rows)[0] & rows
        rows = most([self._judge(c)[0] for c in constraints if not (c.hard or c.is_extreme)], rows)
        for extreme in (c for c in constraints if c.is_extreme and not c.hard):
            rows = most([extreme.judge(self._catalogue, rows)[0]], rows)
        return rows

    def best_if(self, place: int, meaning: Meaning) -> Mask:
        return self.best_under([*self._meanings[:place], meaning, *self._meanings[place + 1 :]])

    @cached_property
    def _variants(self) -> list[tuple[int, Mask]]:
        others = (
            (place, m) for place, part in enumerate(self._parts) for m in part.distinct if m != part.meaning
        )
        return [(place, self.best_if(place, meaning)) for place, meaning in others]

    @cached_property
    def is_hopeless(self) -> bool:
        """No row fits under any reading, whatever the parts that are still open turn out to mean."""
        read = (part for part in self._parts if not part.is_open)
        loosest = [np.any([self._fitting([m]) for m in part.distinct], 0) for part in read]
        return not np.all([self.open, *loosest], 0).any()

    def disputed(self) -> int | None:
        """A part whose readings differ on the row."""
        if self.best.any() or self.is_hopeless:
            return None
        usual = self.best_under(self._meanings)
        ranked = sorted(
            self._variants, key=lambda v: (bool((v[1] & usual).any()), bool((v[1] == usual).all()))
        )
        return ranked[0][0] if ranked else None

    def unmet(self) -> Iterator[int]:
        """The parts that stand between the person and a row, or the wishes that the best rows miss."""
        rows = self.best if self.best.any() else self.open
        for place, part in enumerate(self._parts):
            met = [self._judge(c)[0] for c in part.meaning if not c.is_extreme]
            if self.best.any():
                is_unmet = not np.all([rows, *met], 0).any()
            else:
                is_unmet = bool(self.best_if(place, ()).any()) or not np.all([rows, *met], 0).any()
            if part.meaning and is_unmet and rows.any():
                yield place

    def nearest(self) -> Mask:
        """The rows that break the fewest hard constraints."""
        return most(
            [self._judge(c)[0] for m in self._meanings for c in m if c.hard and not c.is_extreme], self.open
        )

    def distance_to_bounds(self) -> NDArray[np.float64]:
        """How far each row is beyond the hard bounds, in parts of the columns' ranges. Unknown is far."""
        total = np.zeros(len(self.open))
        for constraint in (c for meaning in self._meanings for c in meaning if c.hard and c.alternatives):
            bound, is_met = constraint.alternatives[0], self._judge(constraint)[0]
            if bound.operator in ORDERS:
                attribute = self._catalogue.attributes[bound.attribute]
                numbers = attribute.numbers[0, attribute.codes]
                span = np.nanmax(numbers) - np.nanmin(numbers) or 1
                gap = np.abs(numbers - attribute.number_of(bound.values[0])[0]) / span
                total += np.where(is_met, 0, np.nan_to_num(gap, nan=np.inf))
        return total

    def checks(self, row: int | None = None) -> Iterator[tuple[Check, Constraint]]:
        for part in self._parts:
            for constraint in part.meaning:
                if constraint.is_extreme:
                    met, known = constraint.judge(self._catalogue, self.fitting)
                    known = known & self.fitting.any()
                else:
                    met, known = self._judge(constraint)
                verdict = bool(met[row]) if row is not None and known[row] else None
                yield Check(part.words, constraint.hard, verdict, str(constraint)), constraint

    def _fitting(self, meanings: Sequence[Meaning]) -> Mask:
        hard = (self._judge(c)[c.is_extreme] for meaning in meanings for c in meaning if c.hard)
        rows: Mask = np.all([self.open, *hard], 0)  # an extreme only needs a value
        return rows

    def _judge(self, constraint: Constraint) -> tuple[Mask, Mask]:
        if constraint not in self._verdicts:
            self._verdicts[constraint] = constraint.judge(self._catalogue)
        return self._verdicts[constraint]


def most(masks: Sequence[Mask], among: Mask) -> Mask:
    """Those rows that are in the most masks."""
    counts = sum(masks, np.zeros(len(among), int))
    rows: Mask = among & (counts == counts[among].max(initial=0))
    return rows
