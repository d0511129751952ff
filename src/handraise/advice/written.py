"""Constraints that are spelt out, such as `price <= 100`, `garden = yes or rent < 900` and `lowest rent`."""

import difflib
import re
from collections.abc import Iterator

from handraise.advice.catalogue import Attribute, Catalogue
from handraise.advice.catalogue.attribute import NO, YES
from handraise.advice.catalogue.dates import day_number, minutes
from handraise.advice.catalogue.quantities import quantity, with_decimal_point
from handraise.advice.constraints import EXCLUSIONS, EXTREMES, ORDERS, Condition
from handraise.errors import InputError

SPELLINGS_SEARCHED = 2_000
_SPELLINGS = {"==": "=", "≠": "!=", "<>": "!=", "≤": "<=", "≥": ">=", "in": "=", "not in": "!="}
_SIGN = re.compile(r'([^<>=!≤≥≠"]*?)\s*(<=|>=|!=|==|<>|[<>=≤≥≠])\s*(.*)')
_WORD = re.compile(r"(.+?) (not in|in|contains|has no|has) (?!(?:the|an?) )(.+)", re.I)
_OR = re.compile(r' or (?=[^"]*(?:"[^"]*"[^"]*)*$)', re.I)
_VALUE = re.compile(r'\s*(?:"((?:[^"]|"")*)"|(.+?))\s*(?:(?<!\d),|,(?!\d{3}\b)|[|;]| or |$)')
_SEVERAL = re.compile(r"[,;|<>=]|^[\[({]|^not | (?:or|and|nor) ", re.I)


def parse(text: str, catalogue: Catalogue | None) -> tuple[Condition, ...]:
    """The alternatives that a text spells out, or none if it is plain language."""
    text = " ".join(text.split())
    try:
        pieces = _OR.split(text)
        if len(pieces) > 1 and all(_split(piece, catalogue) for piece in pieces):
            conditions = tuple(filter(None, (_condition(piece, catalogue) for piece in pieces)))
            return conditions if len(conditions) == len(pieces) else ()
        return tuple(filter(None, [_condition(text, catalogue)]))
    except ValueError as error:
        raise InputError(f"{text!r}: {error}") from None


def _split(text: str, catalogue: Catalogue | None) -> tuple[str, str, str] | None:
    """The attribute, the operator and the value, as they are written."""
    # A heading may itself hold " in " or ">", so the operator is sought after it.
    headings = (name for name in (catalogue.attributes if catalogue else ()) if text.startswith(f"{name} "))
    heading = max(headings, key=len, default="")
    rest = "x" * bool(heading) + text.removeprefix(heading)
    if found := _SIGN.fullmatch(rest) or _WORD.fullmatch(rest):
        name, operator, value = heading + found[1][bool(heading) :], found[2].lower(), found[3]
        if found.re is _SIGN or _is_spelt_out(name, operator, value, catalogue):
            return name, operator, value
    first, _, name = text.partition(" ")
    attribute = catalogue.find(name) if catalogue and first.lower() in EXTREMES else None
    return (name, first.lower(), "") if attribute and attribute.is_ordered else None


def _is_spelt_out(name: str, operator: str, value: str, catalogue: Catalogue | None) -> bool:
    """Such as "area in north", whereas "parking in front" and "available in March" are plain language."""
    listed = operator == "contains" or (operator.endswith("in") and re.search(r"^[\[({]|,", value))
    if attribute := catalogue.find(name) if catalogue else None:
        return bool(listed or attribute.kind == "text" or quantity(value) or attribute.equals(value).any())
    slip = catalogue and operator.endswith("in") and catalogue.resembling(name, 0.75)
    return " " not in name and bool(listed or slip)


def _condition(text: str, catalogue: Catalogue | None) -> Condition | None:
    if not (found := _split(text, catalogue)):
        return None
    name, written, value = found
    attribute, operator = catalogue.find(name) if catalogue else None, _SPELLINGS.get(written, written)
    if attribute is None and (catalogue or not name):
        raise ValueError(_no_attribute(name, catalogue))
    is_list = written.endswith(("in", "has", "no"))
    if not is_list and _is_decimal(value, operator, attribute):
        value = with_decimal_point(value)
    values = _listed(value) if is_list else _single(value)
    if operator not in EXTREMES and (not values or value[0] in "<>="):
        raise ValueError("write it as attribute, operator, value, such as 'price <= 100'")
    condition = Condition(attribute.name if attribute else name, operator, values)
    if operator in EXCLUSIONS:
        for fault in filter(None, (_unmatchable(each, attribute) for each in values if '"' not in value)):
            if catalogue is None:
                return None
            raise ValueError(fault)
    if catalogue:
        condition.judge(catalogue)  # raises if a value cannot be compared
    elif operator in ORDERS and not (quantity(value) or day_number(value, True) or minutes(value)):
        raise ValueError(f"{written} needs a number, a date (2030-12-31) or a time (09:30)")
    return condition


def _is_decimal(value: str, operator: str, attribute: Attribute | None) -> bool:
    """Whether a comma in it would be a decimal one. In `bedrooms != 2,3` it parts two values."""
    if not quantity(with_decimal_point(value)) or (attribute and attribute.kind != "number"):
        return False
    has_fractions = attribute is not None and bool((attribute.numbers % 1 > 0).any())
    return operator in ORDERS or has_fractions or ",0" in value


def _single(value: str) -> tuple[str, ...]:
    if re.fullmatch(r'".+"', value):
        return (value[1:-1].replace('""', '"'),)
    return tuple(filter(None, [value.strip("' ")]))


def _listed(values: str) -> tuple[str, ...]:
    """The commas of "1,000, 2,000" are told apart by the space."""
    if ", " not in values and '"' not in values and re.search(r"\d,\d{3}\b", values):
        raise ValueError("put a space after each comma between values, or write 1000 for 1,000")
    inner = values[1:-1] if re.fullmatch(r"[\[({].*[\])}]", values) else values
    found = (quoted.replace('""', '"') or plain.strip("' ,") for quoted, plain in _VALUE.findall(inner))
    return tuple(filter(None, found))


def _unmatchable(value: str, attribute: Attribute | None) -> str | None:
    """Why no cell could hold a value. Every row would then meet its exclusion, the unwanted ones too."""
    if attribute and attribute.equals(value).any():
        return None
    if attribute and attribute.kind == "flag" and value.casefold() not in YES | NO:
        return f"{attribute.name} is yes or no"
    if _SEVERAL.search(value) and not (quantity(value) or day_number(value, True)):
        return f"{value!r} is not one value; write 'not in a, b', and one constraint at a time"
    return None


def slips(condition: Condition, catalogue: Catalogue) -> Iterator[str]:
    """Warnings of values that no row has, and that are close to one that a row does have."""
    attribute = catalogue.attributes[condition.attribute]
    known = {item.casefold(): item for item in attribute.distinct_items[:SPELLINGS_SEARCHED]}
    for value in condition.values if attribute.is_category else ():
        close = difflib.get_close_matches(value.casefold(), known, 1, 0.75)
        if close and not attribute.mentions(value).any():
            yield f"No row's {attribute.name} is {value!r}; did you mean {known[close[0]]!r}?"


def _no_attribute(name: str, catalogue: Catalogue | None) -> str:
    if not (catalogue and name):
        return "an attribute must stand before the operator"
    if close := catalogue.resembling(name, 0.6):
        return f"the catalogue has no attribute {name!r}; did you mean {' or '.join(map(repr, close[:5]))}?"
    return f"the catalogue has no attribute {name!r}; it has {', '.join(list(catalogue.attributes)[:30])}"
