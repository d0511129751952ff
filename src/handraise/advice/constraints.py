"""Conditions that code checks against a catalogue, and their written form `attribute operator value`."""

import difflib
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from handraise.advice.catalogue import NO, YES, Attribute, Catalogue, Mask
from handraise.advice.words import fold, quantity
from handraise.errors import InputError

ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "=": "!=", "!=": "="}
SPELLINGS_SEARCHED = 2_000
_SPELLINGS = {"==": "=", "≠": "!=", "<>": "!=", "≤": "<=", "≥": ">=", "in": "=", "not in": "!="}
_SIGN = re.compile(r"([^<>=!≤≥≠]*?)\s*(<=|>=|!=|==|<>|[<>=≤≥≠])\s*(.*)", re.S)
_WORD = re.compile(r"(.+?)\s+(not in|in|contains)\s+(?!(?:the|an?) )(.+)", re.S | re.I)
_SEVERAL = re.compile(r"[,;|<>=]|^[\[({]|^not | (?:or|and|nor) ")
_IN_TEXT_ORDER = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")
_CLOCK = re.compile(r"^(?=\d:\d\d)")


@dataclass(frozen=True, slots=True)
class Condition:
    attribute: str
    operator: str
    """One of `ORDERS`, or "=", "!=" or "contains", which take any number of values."""
    values: tuple[str, ...]

    @classmethod
    def bound(cls, attribute: Attribute, operator: str, number: float) -> Self:
        return cls(attribute.name, operator, (f"{number:.12g}",))

    def __str__(self) -> str:
        several = {"=": "in", "!=": "not in"} if len(self.values) != 1 else {}
        return f"{self.attribute} {several.get(self.operator, self.operator)} {', '.join(self.values)}"

    def judge(self, catalogue: Catalogue) -> tuple[Mask, Mask]:
        """The rows that meet it, and those of which it is known whether they do."""
        attribute = catalogue.attributes[self.attribute]
        known = np.arange(len(attribute.cells)) > 0
        if self.operator in ORDERS:
            met, known = self._in_order(attribute)
        elif self.operator == "contains":
            met = np.array([any(v in text for v in self.values for text in cell) for cell in attribute.cells])
        else:
            met = self._equal(attribute) == (self.operator == "=")
        return (met & known)[attribute.codes], known[attribute.codes]

    def _equal(self, attribute: Attribute) -> Mask:
        values = set(self.values)
        if attribute.is_flag:
            values = values.union(*(alike for alike in (YES, NO) if alike & values))
        numbers = [q[0] for value in values if (q := quantity(value)) and q[1] in ("", attribute.unit)]
        equal = np.array([not values.isdisjoint(cell) for cell in attribute.cells])
        return equal | np.isin(attribute.numbers, numbers) if numbers else equal

    def _in_order(self, attribute: Attribute) -> tuple[Mask, Mask]:
        compare, [bound] = ORDERS[self.operator], self.values
        if number := quantity(bound):
            comparable = number[1] in ("", attribute.unit) or not attribute.unit
            return compare(attribute.numbers, number[0]), np.isfinite(attribute.numbers) & comparable
        texts = [_CLOCK.sub("0", cell[0]) if cell else "" for cell in attribute.cells]
        met = [compare(text, _CLOCK.sub("0", bound)) for text in texts]
        return np.array(met), np.array([bool(_IN_TEXT_ORDER.match(text)) for text in texts])


@dataclass(frozen=True, slots=True)
class Wording:
    """What no attribute expresses, and a row's own text must therefore say, or not say."""

    words: tuple[str, ...]
    wanted: bool = True

    def __str__(self) -> str:
        return f"the row {'says' if self.wanted else 'does not say'} {' '.join(self.words)!r}"


How = Literal["structured", "literal", "paraphrase", "wording", "judged"]
CERTAINTY: dict[How, float] = {
    "structured": 1.0,
    "literal": 0.98,
    "paraphrase": 0.9,
    "wording": 0.8,
    "judged": 1.0,
}
"""The chance that a reading is what the person meant."""


@dataclass(frozen=True, slots=True)
class Constraint:
    text: str
    hard: bool
    how: How = "judged"
    conditions: Sequence[Condition | Wording] = ()
    """All must hold."""

    @property
    def understood(self) -> str:
        if self.how == "judged":
            return "judged by the model"
        guessed = " (a guess at the meaning)" * (self.how == "paraphrase")
        return " and ".join(map(str, self.conditions)) + guessed


def structured(text: str, catalogue: Catalogue | None) -> Condition | None:
    """The condition that a text spells out, or None if it is plain language."""
    text = " ".join(text.split())
    signed = _SIGN.fullmatch(text)
    if not (found := signed or _WORD.fullmatch(text)):
        return None
    name, written, value = found[1], found[2].lower(), found[3].strip()
    attribute = catalogue.find(name) if catalogue else None
    if attribute is None:
        listed = " " not in name and (written == "contains" or bool(re.search(r"^[\[({]|,", value)))
        slip = catalogue and " " not in name and catalogue.resembling(name, 0.75)
        if not (signed or listed or slip):
            return None
        if catalogue or not name:
            raise InputError(f"{text!r}: {_no_attribute(name, catalogue)}")
    parts = _listed(value, text) if written.endswith("in") else [value]
    values = tuple(filter(None, (fold(part).strip("'\" ") for part in parts)))
    if not values or value[0] in "<>=":
        raise InputError(f"{text!r}: write it as attribute, operator, value, such as 'price <= 100'")
    condition = Condition(attribute.name if attribute else name, _SPELLINGS.get(written, written), values)
    if condition.operator in ORDERS:
        if not (quantity(values[0]) or _IN_TEXT_ORDER.match(_CLOCK.sub("0", values[0]))):
            raise InputError(f"{text!r}: {written} needs a number, a date (2030-12-31) or a time (09:30)")
        if catalogue and attribute and not condition.judge(catalogue)[1].any():
            fault = f"holds nothing to compare, only such as {attribute.values[0]!r}"
            fault = f"is in {attribute.unit}, and units are not converted" if attribute.unit else fault
            raise InputError(f"{text!r}: {name} {fault}")
    elif condition.operator == "!=":
        for fault in filter(None, (_unmatchable(each, attribute) for each in values)):
            if catalogue is None:
                return None
            raise InputError(f"{text!r}: {fault}")
    return condition


def _listed(values: str, text: str) -> list[str]:
    """The commas of "1,000, 2,000" are told apart by the space."""
    if ", " not in values and re.search(r"\d,\d{3}\b", values):
        raise InputError(f"{text!r}: put a space after each comma between values, or write 1000 for 1,000")
    return re.split(r"(?<!\d),|,(?!\d{3}\b)|[|;]| or ", values.strip("[](){}"))


def _unmatchable(value: str, attribute: Attribute | None) -> str | None:
    """Why no cell could equal a value. Every row would then meet `!=`, the unwanted ones too."""
    if attribute and value in attribute.values:
        return None
    number = quantity(value)
    if not number and _SEVERAL.search(value):
        return f"{value!r} is not one value; write 'not in a, b', and one constraint at a time"
    if attribute and attribute.is_flag and value not in YES | NO:
        return f"{attribute.name} is yes or no"
    if attribute and attribute.is_numeric and not (number and number[1] in ("", attribute.unit)):
        return f"{attribute.name} holds numbers such as {attribute.values[0]!r}, and units are not converted"
    return None


def slips(condition: Condition | Wording, catalogue: Catalogue) -> Iterator[str]:
    """Warnings of values that no row has, and that are close to one that a row does have."""
    if isinstance(condition, Wording) or condition.operator not in ("=", "!="):
        return
    attribute = catalogue.attributes[condition.attribute]
    for value in condition.values if attribute.is_category else ():
        close = difflib.get_close_matches(value, attribute.values[:SPELLINGS_SEARCHED], 1, 0.75)
        if close and value not in attribute.values:
            yield f"No row's {attribute.name} is {value!r}; did you mean {close[0]!r}?"


def _no_attribute(name: str, catalogue: Catalogue | None) -> str:
    if not (catalogue and name):
        return "an attribute must stand before the operator"
    if close := catalogue.resembling(name, 0.6):
        return f"the catalogue has no attribute {name!r}; did you mean {' or '.join(map(repr, close[:5]))}?"
    return f"the catalogue has no attribute {name!r}; it has {', '.join(list(catalogue.attributes)[:30])}"
