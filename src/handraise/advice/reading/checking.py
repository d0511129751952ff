"""Turns what a model claims that a text asks for into conditions that hold up against the catalogue."""

import math
import re
from dataclasses import dataclass, replace
from datetime import date

from handraise.advice.catalogue import Attribute, Catalogue
from handraise.advice.catalogue.attribute import NO, YES
from handraise.advice.catalogue.dates import day_number, minutes
from handraise.advice.catalogue.quantities import Quantity, convert, is_currency_sign, is_measure, quantities
from handraise.advice.constraints import EXTREMES, ORDERS, Condition
from handraise.advice.reading.parts import Text
from handraise.advice.reading.prompts import MOST_CONDITIONS, NEEDS, OTHER, Claim, Style
from handraise.advice.reading.spans import clauses, locate, words_at
from handraise.advice.words import fold, mentions
from handraise.questions.json_values import partial_object

_STRICTLY = {"<=": "<", "lowest": "<", ">=": ">", "highest": ">", "=": "!="}


@dataclass(frozen=True, slots=True)
class Checked:
    span: range
    """Of the words that it came from. Empty if the model quoted what the person did not say."""
    clause: int
    """The number of the clause where those words begin."""
    need: str
    column: str
    alternatives: tuple[Condition, ...] = ()
    """None if the catalogue does not tell, or if the claim is faulty."""
    also: tuple[Condition, ...] = ()
    """Must hold as well: a 17 inch screen is at least 17, and also under 18."""
    fault: str = ""
    """Why code cannot use it, in words for the model."""


def claims_in(reply: str, style: Style) -> list[Claim] | None:
    """The whole claims of a reply that may be fenced or cut off. None if it is no list of conditions."""
    listed = partial_object(reply).get("conditions")
    if not isinstance(listed, list):
        return None
    operators = {name.casefold(): ours for ours, name in style.operators.items()}
    claims = []
    for entry in listed[:MOST_CONDITIONS]:
        if isinstance(entry, dict) and all(isinstance(entry.get(f), str | int | float) for f in style.fields):
            claim = Claim(*(str(entry.get(field, "")).strip() for field in Claim._fields))
            claims.append(claim._replace(op=operators.get(claim.op.casefold(), claim.op)))
    return claims


def check(claim: Claim, source: Text, catalogue: Catalogue) -> Checked:
    span, attribute = locate(source.text, claim.words), _column(claim, catalogue)
    clause = sum(each.stop <= span.start for each in clauses(source.text))
    checked = Checked(span, clause, claim.need, attribute.name if attribute else OTHER)
    try:
        if claim.need not in NEEDS or not (attribute or claim.column == OTHER):
            raise ValueError("the reply does not follow its schema")
        if attribute and attribute.is_ordered:
            first, *also = _bounds(claim, attribute, words_at(source.text, span), source)
            checked = replace(checked, alternatives=(first,), also=tuple(also))
        elif all_of := _all_of(claim, attribute):
            checked = replace(checked, alternatives=all_of[:1], also=all_of[1:])
        else:
            checked = replace(checked, alternatives=_values(claim, attribute, catalogue))
        for condition in checked.alternatives:
            condition.judge(catalogue)
        return _against(checked, source, catalogue) if source.rejected else checked
    except ValueError as error:
        return replace(checked, alternatives=(), fault=str(error))


def _column(claim: Claim, catalogue: Catalogue) -> Attribute | None:
    """A date belongs to the only column of dates, whichever the model named. So does a time."""
    kind = "date" if day_number(claim.value, True) else "time" if minutes(claim.value) else None
    suited = [attribute for attribute in catalogue.attributes.values() if attribute.kind == kind]
    return suited[0] if len(suited) == 1 and claim.op in ORDERS else catalogue.find(claim.column)


def _bounds(claim: Claim, attribute: Attribute, quote: str, source: Text) -> list[Condition]:
    operator = {"has": "=", "has no": "!="}.get(claim.op, claim.op)
    if operator not in (*ORDERS, *EXTREMES, "=", "!="):
        raise ValueError("no such operator")
    if (own := dict(source.rejected).get(attribute.name)) and not quantities(quote):  # "too heavy"
        return [Condition(attribute.name, _STRICTLY.get(operator, operator), (own,))]
    if operator in EXTREMES:
        return [Condition(attribute.name, operator)]
    if attribute.kind == "date" and _is_copied_date(claim.value, attribute, source):
        raise ValueError("the request gives no such date")
    if attribute.kind != "number":
        return [Condition(attribute.name, operator, (claim.value,))]
    amount = _amount(claim.value, quote, attribute)
    [number] = attribute.number_of(str(amount))
    nominal = operator == "=" and amount.unit and not is_currency_sign(amount.unit) and number.is_integer()
    if nominal and number not in attribute.numbers and (attribute.numbers % 1 > 0).any():
        ends = ((">=", number), ("<", number + 1))
        return [Condition(attribute.name, sign, (f"{end:.12g}",)) for sign, end in ends]
    return [Condition(attribute.name, operator, (str(amount),))]


def _is_copied_date(value: str, attribute: Attribute, source: Text) -> bool:
    """It is the catalogue's own, on a day that the person did not name. A month gives only its ends."""
    if (number := day_number(value, True)) is None or number not in attribute.numbers:
        return False
    day = date.fromordinal(int(number)).day
    return 1 < day < 28 and day not in map(int, re.findall(r"\d{1,4}", source.text))


def _amount(value: str, quote: str, attribute: Attribute) -> Quantity:
    """Models drop units and convert them badly, so the person's own number and unit come first."""

    def has_unit(amount: Quantity) -> bool:
        return bool(attribute.unit and convert(amount, attribute.unit) is not None)

    said, given = quantities(quote), quantities(value)
    if len(given) != 1:
        if value.casefold() == "free":
            return Quantity(0)
        raise ValueError("a value must be one number. For the least or the most, the op is lowest or highest")
    [amount] = given
    if any(
        math.isclose(1000 * each.number, amount.number) for each in said if re.search(r"\d\.\d{3}\b", quote)
    ):
        return Quantity(amount.number)  # "20.000", where the point groups the digits
    copied = [each for each in said if math.isclose(each.number, amount.number)]
    measured = [each for each in copied or said if has_unit(each)]
    if len(measured) == 1 or (copied and measured):
        return measured[0]
    if copied and is_currency_sign(copied[0].unit):
        return copied[0]
    if copied and len(said) > 1 and has_unit(said[-1]):  # "from 2 to 3 lbs"
        return Quantity(amount.number, said[-1].unit)
    if copied and not attribute.unit:
        is_kept = copied[0].unit.casefold() == amount.unit.casefold() and is_measure(amount.unit)
        return copied[0] if is_kept else Quantity(amount.number)
    return amount if has_unit(amount) and not is_currency_sign(amount.unit) else Quantity(amount.number)


def _split(value: str) -> tuple[str, ...]:
    """Models put several values in one, joined as in their English examples."""
    return tuple(filter(None, (each.strip() for each in re.split(r"[,;|]| or | and ", value))))


def _all_of(claim: Claim, attribute: Attribute | None) -> tuple[Condition, ...]:
    """Several things that are wanted of a list are all wanted, unless the model says otherwise."""
    values, is_any = _split(claim.value), claim.need == "either" or " or " in claim.value
    if not (attribute and attribute.is_list and claim.op in ("has", "=")) or is_any or len(values) < 2:
        return ()
    if attribute.equals(claim.value).any() and not all(attribute.equals(value).any() for value in values):
        return ()
    return tuple(Condition(attribute.name, "has", (value,)) for value in values)


def _values(claim: Claim, attribute: Attribute | None, catalogue: Catalogue) -> tuple[Condition, ...]:
    operator, value = {"=": "has", "!=": "has no"}.get(claim.op, claim.op), claim.value.strip("%'")
    if operator not in ("has", "has no") or not value:
        raise ValueError("text has no order")
    if attribute and attribute.kind == "flag":
        if value.casefold() not in YES | NO:
            raise ValueError("not yes or no")
        wanted = (value.casefold() in YES) == (operator == "has")
        return (Condition(attribute.name, "=", ("yes" if wanted else "no",)),)
    attribute, value = _as_listed(attribute, value, catalogue)
    whole = attribute and attribute.equals(value).any()
    values = (value,) if whole else _split(value)
    if attribute and any(attribute.mentions(each).any() for each in values):
        plain = whole and operator == "has" and not attribute.is_list
        return (Condition(attribute.name, "=" if plain else operator, values),)
    if elsewhere := _elsewhere(operator, value, catalogue):
        return elsewhere
    is_absent = attribute and attribute.is_category and attribute is not catalogue.title
    return (Condition(attribute.name, operator, values),) if attribute and is_absent else ()


def _as_listed(attribute: Attribute | None, value: str, catalogue: Catalogue) -> tuple[Attribute | None, str]:
    """A "theatre" is a type rather than part of a name, and "swimming" is short for "swimmingpool"."""
    if attribute is catalogue.title:
        categories = (a for a in catalogue.attributes.values() if a.is_category and a.item_called(value))
        return attribute if attribute.item_called(value) else next(categories, attribute), value
    if attribute and attribute.is_category and not attribute.mentions(value).any():
        longer = [item for item in attribute.distinct_items if fold(item).startswith(fold(value))]
        return attribute, longer[0] if len(longer) == 1 and len(value) > 3 else value
    return attribute, value


def _elsewhere(operator: str, value: str, catalogue: Catalogue) -> tuple[Condition, ...]:
    """The model named the wrong column, or none, for a value that another column has."""
    every = catalogue.attributes.values()
    if flags := [a for a in every if a.kind == "flag" and mentions(a.short_name, value)][:1]:
        return (Condition(flags[0].name, "=", ("yes" if operator == "has" else "no",)),)
    found = [
        Condition(a.name, operator, (value,)) for a in every if a.kind == "text" and a.mentions(value).any()
    ]
    return tuple(found if operator == "has" else found[-1:])


def is_idle(claim: Claim, catalogue: Catalogue) -> bool:
    """It only says what all the rows are: "a laptop"."""
    return claim.op == "has" and bool(claim.value) and catalogue.is_called(claim.value)


def _against(checked: Checked, source: Text, catalogue: Catalogue) -> Checked:
    """A reason may describe the rejected row ("not furnished"), and then asks for the opposite."""
    facts = dict(source.rejected)

    def describes(condition: Condition) -> bool:
        own = facts.get(condition.attribute, "")
        if catalogue.attributes[condition.attribute].kind == "flag":
            return bool(own) and (own.casefold() in YES) == (condition.values == ("yes",))
        return condition.operator in ("=", "has") and any(mentions(own, v) for v in condition.values)

    flipped = tuple(c.opposite() if describes(c) else c for c in checked.alternatives)
    return replace(checked, alternatives=flipped, need="must" if checked.need == "optional" else checked.need)
