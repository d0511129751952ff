"""One column of a catalogue: its distinct cells, what kind of thing they hold, and in what unit."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from itertools import chain
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from handraise.advice.catalogue.dates import day_number, minutes
from handraise.advice.catalogue.quantities import (
    Quantity,
    convert,
    currencies,
    is_currency_sign,
    is_measure,
    quantity,
)
from handraise.advice.words import fold, mentions, words

Mask = NDArray[np.bool_]
Kind = Literal["flag", "number", "date", "time", "text"]
YES, NO = frozenset({"yes", "true", "y", "✓", "✔"}), frozenset({"no", "false", "n", "✗", "✘"})
FEW_VALUES, SAMPLE, LONGEST_ITEM = 30, 50, 60
_SEPARATOR = re.compile(r"\s*(?:[;|]|,(?!\d{3}\b)|\s/\s)\s*")
_BRACKETS = re.compile(r"\s*[(\[]([^)\]]*)[)\]]")


class Attribute:
    """A cell is a tuple of values as they are written: none if it is blank or unknown, several in a list.

    Masks and numbers are of the distinct `cells`. Index them by `codes` to get those of the rows.
    """

    def __init__(
        self,
        name: str,
        cells: Mapping[int, tuple[str, ...]],
        rows: int,
        doubtful: Collection[int] = (),
        stated_unit: str = "",
    ) -> None:
        """The `doubtful` rows are not blank, but say that the value is unknown.

        A `stated_unit` stands under the heading, in a row of units.
        """
        self.name, self.known, self.stated_unit = name, len(cells), stated_unit
        self.short_name = _BRACKETS.sub("", name)
        self.words = words(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", self.short_name))
        places: dict[tuple[str, ...], int] = {(): 0}
        self.codes = np.zeros(rows, np.int32)
        self.codes[list(cells)] = [places.setdefault(cell, len(places)) for cell in cells.values()]
        self.cells = list(places)
        self.values = list(dict.fromkeys(value for cell in self.cells for value in cell))
        self.blank: Mask = self.codes == 0
        """Of the rows."""
        self.blank[list(doubtful)] = False

    def at(self, row: int) -> tuple[str, ...]:
        return self.cells[int(self.codes[row])]

    @cached_property
    def kind(self) -> Kind:
        sample = self.cells[1 :: 1 + len(self.cells) // SAMPLE]

        def most(read: Callable[[str], object]) -> bool:
            return 2 * sum(len(cell) == 1 and read(cell[0]) is not None for cell in sample) > len(sample)

        if all(value.casefold() in YES or value.casefold() in NO for value in self.values):
            return "flag"
        if most(minutes):
            return "time"
        if most(_measured) and any(character.isdigit() for cell in sample for character in cell[0]):
            return "number"
        return "date" if most(lambda text: day_number(text, True) or day_number(text, False)) else "text"

    @property
    def is_ordered(self) -> bool:
        return self.kind in ("number", "date", "time")

    @cached_property
    def items(self) -> list[tuple[str, ...]]:
        """Each cell's values, where a text such as "rice, peanuts" is a list too."""
        if self.kind != "text":
            return self.cells
        return [tuple(i for value in cell for i in _SEPARATOR.split(value) if i) for cell in self.cells]

    @cached_property
    def distinct_items(self) -> list[str]:
        first: dict[str, str] = {}
        for item in chain.from_iterable(self.items):
            first.setdefault(item.casefold(), item)
        return [*first.values()]

    @cached_property
    def is_list(self) -> bool:
        return any(len(items) > 1 for items in self.items)

    @cached_property
    def is_category(self) -> bool:
        """Its items are short and recur, so a request may name them."""
        items = self.distinct_items
        few = self.kind == "text" and 0 < len(items) <= max(FEW_VALUES, self.known // 2)
        return few and sum(item.count(" ") for item in items) <= 2 * len(items)

    def item_called(self, name: str) -> str | None:
        return self._items_by_words.get(" ".join(words(name)))

    @cached_property
    def _items_by_words(self) -> dict[str, str]:
        """A stray "no", a number or a letter in a request does not name a value."""
        short = (item for item in (*self.values, *self.distinct_items) if 1 < len(item) <= LONGEST_ITEM)
        return {" ".join(words(i)): i for i in short if not (i.isdigit() or i.casefold() in YES | NO)}

    def equals(self, value: str) -> Mask:
        """The cells that are this value, or list it."""
        folded = fold(value)
        spellings = next((s for s in (YES, NO) if self.kind == "flag" and folded in s), {folded})
        return np.array([not spellings.isdisjoint(cell) for cell in self._folded])

    def contains(self, value: str) -> Mask:
        folded = fold(value)
        return np.array([any(folded in text for text in cell) for cell in self._folded])

    def mentions(self, phrase: str) -> Mask:
        """The cells that have these words, such as "Roasted peanuts" for "peanut"."""
        start = "".join(words(phrase)[:1])[:3]
        found = [any(start in text and mentions(text, phrase) for text in cell) for cell in self._folded]
        cells: Mask = np.array(found) | self.equals(phrase)
        return cells

    @cached_property
    def _folded(self) -> list[set[str]]:
        return [{*map(fold, {*cell, *items})} for cell, items in zip(self.cells, self.items, strict=True)]

    @cached_property
    def _quantities(self) -> list[Quantity | None]:
        return [quantity(cell[0]) if len(cell) == 1 else None for cell in self.cells]

    @cached_property
    def unit(self) -> str:
        """That of most cells, or else the heading's: "Weight (kg)", "weight_kg", "Price £"."""
        units = Counter(found.unit for found in self._quantities if found and found.unit)
        bracketed = [text.strip() for text in (self.stated_unit, *_BRACKETS.findall(self.name)) if text]
        if units and not (bracketed and 2 * units.total() < len(self.values)):
            return max(units, key=units.__getitem__)
        last = [] if "per" in self.words else re.findall(r"[^\W\d_]+", self.short_name)[-1:]
        signs = filter(is_currency_sign, self.name)
        return next((u for u in (*signs, *bracketed, *last) if currencies(u) or is_measure(u)), "")

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """[ways, cells], with NaN where it is unknown. Dates such as 01/02/2030 may read in two ways."""
        texts = [cell[0] if len(cell) == 1 else "" for cell in self.cells]
        if self.kind == "date":
            return np.array([[day_number(t, order) for t in texts] for order in self._day_first], float)
        if self.kind == "time":
            return np.array([[*map(minutes, texts)]], float)
        found = [q and (convert(q, self.unit) if q.unit else q.number) for q in self._quantities]
        return np.array([found], float)

    @cached_property
    def _day_first(self) -> list[bool]:
        """The orders of day and month under which the most cells are dates."""
        read = {o: sum(bool(day_number(value, o)) for value in self.values) for o in (True, False)}
        return [order for order, count in read.items() if count == max(read.values())]

    def number_of(self, value: str) -> list[float]:
        """A bound, in the terms of `numbers` and for each of its ways. A ValueError says why it is none."""
        if self.kind == "date":
            days = [day_number(value, o) or day_number(value, not o) for o in self._day_first]
            if not all(days):
                raise ValueError(f"{self.name} needs a date, such as 2030-12-31")
            return [day for day in days if day]
        if self.kind == "time":
            if (time := minutes(value)) is None:
                raise ValueError(f"{self.name} needs a time, such as 09:30")
            return [time]
        if not np.isfinite(self.numbers).any():
            raise ValueError(f"{self.name} holds nothing to compare, only such as {self.values[0]!r}")
        if not (amount := quantity(value)):
            raise ValueError(f"{self.name} needs a number, and one constraint at a time")
        return [self._converted(amount) if amount.unit else amount.number]

    def _converted(self, amount: Quantity) -> float:
        if self.unit:
            if (number := convert(amount, self.unit)) is None:
                raise ValueError(
                    f"{self.name} is in {self.unit}, and {amount.unit} cannot be converted to it"
                )
            return number
        in_range = np.nanmin(self.numbers) <= amount.number <= np.nanmax(self.numbers)
        if not (in_range or currencies(amount.unit)) and is_measure(amount.unit):
            raise ValueError(
                f"{self.name} does not say its unit; give the number alone, in the column's unit"
            )
        return amount.number


def _measured(text: str) -> Quantity | None:
    """Ranks such as "2nd" and "4th" are names, whatever they start with."""
    return None if re.fullmatch(r"\d+(?:st|nd|rd|th)", text) else quantity(text)
