"""Outside truth for advice: a request's true conditions, checked without the product's constraint code."""

import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, Json, TypeAdapter, ValidationError, model_validator

from handraise.errors import InputError

Item = Mapping[str, Any]
_UNKNOWN = ("", "?", None)
_BOUNDS = {"<=": (operator.le, "at most"), ">=": (operator.ge, "at least")}


class GoldCondition(BaseModel):
    attribute: str
    operator: Literal["in", "not in", "<=", ">="]
    value: list[str] | int | float

    @model_validator(mode="after")
    def _fits(self) -> "GoldCondition":
        if isinstance(self.value, list) == (self.operator in _BOUNDS):
            raise ValueError("`in` takes a list, and a bound takes a number")
        return self

    def holds(self, item: Item) -> bool:
        """An unknown cell meets nothing. An amount is "free", or the cell's first number."""
        if (cell := item.get(self.attribute)) in _UNKNOWN:
            return False
        if isinstance(self.value, list):
            return (str(cell) in self.value) == (self.operator == "in")
        amount = re.search(r"-?\d+(\.\d+)?", "0" if cell == "free" else str(cell).replace(",", ""))
        return amount is not None and bool(_BOUNDS[self.operator][0](float(amount[0]), self.value))

    def in_words(self) -> str:
        if isinstance(self.value, list):
            return f"{self.attribute} is {'not ' * (self.operator == 'not in')}{' or '.join(self.value)}"
        return f"{self.attribute} is {_BOUNDS[self.operator][1]} {self.value}"


_CONDITIONS = TypeAdapter[list[GoldCondition]](list[GoldCondition] | Json[list[GoldCondition]])
_NAMES = TypeAdapter[list[str]](list[str] | Json[list[str]])


def read_conditions(cell: object, place: str) -> list[GoldCondition]:
    try:
        return _CONDITIONS.validate_python(cell)
    except ValidationError as error:
        why = error.errors()[0]["msg"].lower()
        raise InputError(f"{place}: `conditions` must list attribute, operator and value ({why})") from None


def read_names(cell: object, place: str) -> list[str]:
    try:
        return _NAMES.validate_python(cell)
    except ValidationError:
        raise InputError(f"{place}: `right` must list the names of the right rows") from None


def is_named(item: Item, names: Sequence[str]) -> bool:
    return any(str(cell) in names for cell in item.values())


def passes(item: Item | None, conditions: Sequence[GoldCondition], catalogue: Sequence[Item]) -> bool:
    """Whether it is a row of the catalogue, unchanged, that meets every condition."""
    return item is not None and item in catalogue and all(condition.holds(item) for condition in conditions)
