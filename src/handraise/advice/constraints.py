"""Conditions on a catalogue's columns. Code does all the comparing."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from handraise.advice.catalogue import Attribute, Catalogue, Mask
from handraise.advice.catalogue.attribute import YES
from handraise.advice.catalogue.dates import day_number, minutes

ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
EXTREMES = ("lowest", "highest")
EXCLUSIONS = ("!=", "has no")
_PAIRS = [("<", ">="), ("<=", ">"), ("=", "!="), ("has", "has no"), EXTREMES]
OPPOSITES = {"contains": "has no"} | dict(_PAIRS) | {other: one for one, other in _PAIRS}
_IN_WORDS = {
    "<": "is under",
    "<=": "is at most",
    ">": "is over",
    ">=": "is at least",
    "=": "is",
    "!=": "is not",
}
_IN_TIME = {"<": "is before", "<=": "is no later than", ">": "is after", ">=": "is no earlier than"}


@dataclass(frozen=True, slots=True)
class Condition:
    attribute: str
    operator: str
    """One of `ORDERS`, with one value; of `EXTREMES`, with none; or "=", "!=", "contains", "has" or
    "has no", with any number. "has" looks for whole words, and "contains" for any run of letters."""
    values: tuple[str, ...] = ()

    def __str__(self) -> str:
        """As `written.parse` reads it."""
        if self.operator in EXTREMES:
            return f"{self.operator} {self.attribute}"
        several = {"=": "in", "!=": "not in"} if len(self.values) != 1 else {}
        values = (
            self.values if self.operator in ORDERS or self.values == ("no",) else map(_quoted, self.values)
        )
        return f"{self.attribute} {several.get(self.operator, self.operator)} {', '.join(values)}"

    def in_words(self) -> str:
        if self.operator in EXTREMES:
            return f"the {self}"
        value = " or ".join(self.values)
        names = _IN_WORDS | _IN_TIME if day_number(value, True) or minutes(value) else _IN_WORDS
        return f"{self.attribute} {names.get(self.operator, self.operator)} {value}"

    def opposite(self) -> "Condition":
        if self.operator == "=" and self.values in (("yes",), ("no",)):
            return replace(self, values=("no" if self.values[0] in YES else "yes",))
        return replace(self, operator=OPPOSITES[self.operator])

    def judge(self, catalogue: Catalogue, among: Mask | None = None) -> tuple[Mask, Mask]:
        """The rows that meet it, and those of which it is known whether they do.

        An extreme is that of the rows `among`. A ValueError says why a value cannot be compared.
        """
        attribute = catalogue.attributes[self.attribute]
        if self.operator in EXTREMES:
            numbers = attribute.numbers[:, attribute.codes] * (1 if self.operator == "lowest" else -1)
            known: Mask = np.isfinite(numbers.sum(0))
            least = numbers[:, known if among is None else known & among].min(1, initial=np.inf)
            return (numbers == least[:, None]).all(0), known
        met, known = (mask[attribute.codes] for mask in self._of_cells(attribute))
        if self.operator == "has no" and attribute.is_list:  # a blank list lists nothing
            known |= attribute.blank
        return met & known, known

    def _of_cells(self, attribute: Attribute) -> tuple[Mask, Mask]:
        if self.operator in ORDERS:
            ways = _compare(attribute, ORDERS[self.operator], self.values[0])
            return ways.all(0), np.isfinite(attribute.numbers).all(0) & (ways == ways[0]).all(0)
        found = np.any([self._holds(attribute, value) for value in self.values], 0)
        known = np.arange(len(attribute.cells)) > 0
        return found != (self.operator in EXCLUSIONS), known

    def _holds(self, attribute: Attribute, value: str) -> Mask:
        if self.operator == "contains":
            return attribute.contains(value)
        exact = attribute.equals(value)
        if attribute.is_ordered:
            try:
                equal: Mask = _compare(attribute, operator.eq, value).any(0)
            except ValueError:
                if not exact.any():  # such as "on request", among prices
                    raise
                return exact
            return equal
        if self.operator == "=" or (self.operator == "!=" and exact.any() and not attribute.is_list):
            return exact
        if self.operator in EXCLUSIONS and not exact.any() and len(value) > 2:
            return attribute.mentions(value) | attribute.contains(value)  # no "nut" is also no "walnuts"
        return attribute.mentions(value)


@dataclass(frozen=True, slots=True)
class Constraint:
    alternatives: tuple[Condition, ...]
    """One of them must hold. With none, the catalogue does not tell, and no row meets it."""
    hard: bool = True

    def __str__(self) -> str:
        return " or ".join(map(str, self.alternatives))

    def in_words(self) -> str:
        if not self.alternatives:
            return "it is essential, even if nothing fits"
        return "ideally " * (not self.hard) + ", or ".join(each.in_words() for each in self.alternatives)

    @property
    def is_extreme(self) -> bool:
        return any(each.operator in EXTREMES for each in self.alternatives)

    def judge(self, catalogue: Catalogue, among: Mask | None = None) -> tuple[Mask, Mask]:
        if not self.alternatives:
            return np.zeros(len(catalogue), bool), np.zeros(len(catalogue), bool)
        met, known = zip(*(each.judge(catalogue, among) for each in self.alternatives), strict=True)
        return np.any(met, 0), np.any(met, 0) | np.all(known, 0)


def _compare(attribute: Attribute, compare: Callable[[Any, Any], Any], value: str) -> Any:
    """For each way of reading the cells. A date with no time stands for its whole day."""
    bounds = np.c_[attribute.number_of(value)]
    is_day = attribute.kind == "date" and not (bounds % 1).any()
    return compare(np.floor(attribute.numbers) if is_day else attribute.numbers, bounds)


def _quoted(value: str) -> str:
    plain = not re.search(
        r"""[,;|<>=!"]|^[\[({']|'$|[)\]}]$|^(?:not?|the|an?|in|has)\b|\b(?:or|and|nor)\b""", value, re.I
    )
    return value if plain else '"' + value.replace('"', '""') + '"'
