"""Numbers with units. Pint converts measures, and Babel knows the currencies, which are never converted."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import cache, lru_cache
from itertools import product
from typing import Any, NamedTuple

_NUMBER = r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+"
_SIGN = "[$£€¥₹₩₽₺₪₫₴฿]"
_QUANTITY = re.compile(
    rf"(?P<sign>{_SIGN})?\s?(?P<number>(?:(?<!\w)[-+])?(?:{_NUMBER})(?:[eE][-+]?\d+)?)(?P<thousands>[kK]\b)?"
    rf"[\s-]?(?P<unit>{_SIGN}|%|\"|°?[^\W\d_]+[23]?(?:/[^\W\d_]+)?)?"
)
_DECIMAL_COMMA = re.compile(r"(?<![\d.,])(?:\d+,\d{1,2}|\d{1,3}(?:\.\d{3})+,\d+|0,\d+)(?!\d|[.,]\d)")


class Quantity(NamedTuple):
    number: float
    unit: str = ""

    def __str__(self) -> str:
        number = f"{self.number:.12g}"
        return self.unit + number if re.fullmatch(_SIGN, self.unit) else f"{number} {self.unit}".strip()


def quantity(text: str) -> Quantity | None:
    """Of a text that is nothing else, such as "£1,200", "15k" or "2.5 kg"."""
    if text.casefold() == "free":
        return Quantity(0.0)
    found = _QUANTITY.fullmatch(text.strip().replace("．", ".").replace("，", ","))  # as in full-width digits
    return _quantity(found) if found else None


def quantities(text: str) -> list[Quantity]:
    """All that stand in a text. The unit is whatever word follows the number."""
    return [*map(_quantity, _QUANTITY.finditer(with_decimal_point(text)))]


def with_decimal_point(text: str) -> str:
    """Rewrites numbers such as 4,00 and 1.299,50, whose comma cannot mark thousands."""
    return _DECIMAL_COMMA.sub(lambda found: found[0].replace(".", "").replace(",", "."), text)


def _quantity(found: re.Match[str]) -> Quantity:
    number = float(found["number"].replace(",", "")) * (1000 if found["thousands"] else 1)
    return Quantity(number, found["sign"] or found["unit"] or "")


def convert(amount: Quantity, unit: str) -> float | None:
    """The number in another unit, or None if the two do not measure the same thing."""
    if amount.unit.casefold() == unit.casefold() or currencies(amount.unit) & currencies(unit):
        return amount.number
    if line := _conversion(amount.unit, unit):
        return float(f"{line[0] * amount.number + line[1]:.10g}")
    return None


def is_measure(unit: str) -> bool:
    return bool(_measures(unit))


def is_currency_sign(unit: str) -> bool:
    return bool(re.fullmatch(_SIGN, unit))


def currencies(unit: str) -> set[str]:
    """The codes that a sign, a code or a name such as "euros" may stand for."""
    return _currency_codes().get(unit.casefold(), set())


@cache
def _currency_codes() -> dict[str, set[str]]:
    from babel.numbers import get_currency_name, get_currency_symbol, list_currencies

    codes = defaultdict(set)
    for code in list_currencies():
        if (sign := get_currency_symbol(code, "en")) != code:  # the currencies that are widely known
            names = (get_currency_name(code, count, "en").split()[-1] for count in (1, 2))
            for name in (sign[-1], *names):
                codes[name.casefold()].add(code)
        codes[code.casefold()].add(code)
    return dict(codes)


@lru_cache(maxsize=1024)
def _conversion(source: str, target: str) -> tuple[float, float] | None:
    """The factor and the offset."""
    for one, other in product(_measures(source), _measures(target)):
        with suppress(TypeError):  # Pint's errors for units of different kinds
            zero, unit = (_registry().convert(number, one, other) for number in (0.0, 1.0))
            return unit - zero, zero
    return None


@lru_cache(maxsize=1024)
def _measures(unit: str) -> list[Any]:
    """People are loose with case, so "tb" may be a terabyte."""
    found = []
    if re.fullmatch(r'[\w°/%" ]{1,24}', unit) and not unit[0].isdigit():
        unit = re.sub(r"(?<=[a-z])([23])$", r"**\1", unit.replace('"', "inch").replace(" ", "_"))
        for spelling in dict.fromkeys([unit, unit.upper(), unit.lower()]):
            with suppress(Exception):  # Pint's parser fails in many ways on a word that is no unit
                found.append(_registry().Unit(spelling))
    return found


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry(on_redefinition="ignore", preprocessors=[_as_on_food_labels])
    return registry


def _as_on_food_labels(unit: str) -> str:
    return re.sub(r"^cal(orie)?s?$", "kcal", unit)
