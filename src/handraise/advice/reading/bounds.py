"""Numbers in a text, as bounds on a catalogue's numeric attributes: "under 15k", "2018 or newer"."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from handraise.advice.catalogue import Attribute, Catalogue
from handraise.advice.constraints import Condition, Wording
from handraise.advice.reading.prices import PRICE_NAMES, is_money
from handraise.advice.reading.sentence import Mention, Sentence
from handraise.advice.words import CURRENCIES, NUMBER, unit_of
from handraise.kinds.number import NUMBER_WORDS, SCALES

BEFORE_NUMBER = {
    "<=": r"at most|up to|max\w*|within|budget|limit|cap|capped",
    ">=": r"at least|min|minimum|from|starting|since",
    "<": r"under|below|(?:less|fewer|lower|cheaper|smaller|lighter|shorter|earlier) than|before",
    ">": r"over|above|(?:more|greater|higher|bigger|larger|heavier|longer|dearer|later) than|exceed\w*|after",
    "=": r"exactly",
}
AFTER_NUMBER = {
    "<=": r"(?:or|and) (?:less|fewer|under|below|lower|cheaper|earlier)|at (?:the )?(?:very )?most"
    r"|max|maximum|tops|limit",
    ">=": r"(?:or|and) (?:more|over|above|higher|better|up|later)|onwards?|at (?:the )?(?:very )?least"
    r"|minimum|plus|\+",
}
BANKNOTES = {"fiver": 5, "tenner": 10}
AGES = {"<": "older than", ">": "(?:newer|younger) than", "<=": "or older", ">=": "or (?:newer|younger)"}
"""Beside a year."""
MULTIPLES = SCALES | {"k": 1_000, "grand": 1_000}
FIRST_YEAR, LAST_YEAR = 1800, 2100
NAME_REACH = 12
"""How many words may part a number from the name of its attribute."""


@dataclass(frozen=True, slots=True)
class Amount:
    """A number with its multiple and its unit, as in "£ 12 k"."""

    span: range
    number: float
    """NaN if it cannot be told."""
    multiple: int
    unit: str
    is_spelt: bool

    @property
    def value(self) -> float:
        return self.number * self.multiple

    @property
    def is_year(self) -> bool:
        return not self.unit and FIRST_YEAR <= self.number <= LAST_YEAR


class Bounds:
    def __init__(self, catalogue: Catalogue, fee: Attribute | None) -> None:
        self._numeric, self._fee = [a for a in catalogue.attributes.values() if a.is_numeric], fee
        self._years = [a for a in self._numeric if _holds_years(a)]
        self._signed = any((a.numbers < 0).any() for a in self._numeric)

    def mentions(self, text: Sentence) -> Iterator[Mention]:
        numbers = text.find("|".join([NUMBER, r"\d[\d,.^/e-]*\d", *NUMBER_WORDS, *BANKNOTES]))
        amounts = [self._amount(text, span.start) for span in numbers]
        for low, high in pairwise(amounts):
            yield from self._range(text, low, high)
        for amount in amounts:
            if text.is_free(amount.span) and (mention := self._bound(text, amount)):
                yield mention

    def _amount(self, text: Sentence, place: int) -> Amount:
        word, after = text.tokens[place], [*text.tokens[place + 1 : place + 3], "", ""]
        is_price = place > 0 and text.tokens[place - 1] in CURRENCIES
        number = float((NUMBER_WORDS | BANKNOTES).get(word, _value(word, is_price)))
        multiples = MULTIPLES | ({"m": 10**6, "bn": 10**9} if is_price else {})
        multiple = 1 if self._counted_in(after[0]) and not is_price else multiples.get(after[0], 1)
        start, stop, unit = place, place + 1 + (multiple > 1), unit_of(after[multiple > 1])
        if word in BANKNOTES:
            unit = (self._fee and self._fee.unit) or "pound"
        elif is_price:
            start, unit = place - 1, unit_of(text.tokens[place - 1])
        elif unit in CURRENCIES.values() or self._counted_in(unit):
            stop += 1
        else:
            unit = ""
        before = text.tokens[max(start - 3, 0) : start]
        dashed = before[-1:] == ["-"] and " " not in text.quote(range(start - 1, place + 1))
        if dashed and self._signed and not any(word[0].isdigit() for word in before):
            start, number = start - 1, -number
        around = " ".join([*before, "#", *text.tokens[stop : stop + 3]])
        if (multiple > 1 and number >= 1_000) or re.search(
            r"(?:half|quarters?)(?: of)? #|# and a half", around
        ):
            number = math.nan
        return Amount(range(start, stop), number, multiple, unit, word in NUMBER_WORDS)

    def _range(self, text: Sentence, low: Amount, high: Amount) -> Iterator[Mention]:
        """As in "between 5 and 9 kg", "10 to 12 thousand" and "£5-£9"."""
        gap, span = text.tokens[low.span.stop : high.span.start], range(low.span.start, high.span.stop)
        between = text.says("between", range(span.start - 1, span.start))
        joined = gap in (["to"], ["-"]) or (
            between if gap == ["and"] else not gap and "-" in text.quote(span)
        )
        least = low.number * high.multiple if low.multiple == 1 and low.number < high.number else low.value
        least, most = sorted((least, high.value)) if between else (least, high.value)
        if not (joined and least < most and text.is_free(span)):
            return
        if attribute := self._measured(text, low if low.unit and not high.unit else high, span):
            span = text.claim(range(span.start - between, span.stop))
            yield Mention(span, Condition.bound(attribute, ">=", least))
            yield Mention(span, Condition.bound(attribute, "<=", most))

    def _bound(self, text: Sentence, amount: Amount) -> Mention | None:
        """A comparison that fits no attribute must be in the row's own words, so it is never passed over."""
        start, stop, clause = amount.span.start, amount.span.stop, text.clause(amount.span)
        before, after = (
            range(max(clause.start, start - 4), start),
            range(stop, min(clause.stop + 1, stop + 4)),
        )
        sides = [(BEFORE_NUMBER, before), (AFTER_NUMBER, after)]
        sides += [(AGES, range(before.start, after.stop))] * amount.is_year
        cues = [(s, op) for table, side in sides for op, cue in table.items() for s in text.find(cue, side)]
        cues = [(s, op) for s, op in cues if _reaches(text, s, amount.span)]
        cue, operator = min(
            cues, key=lambda c: max(start - c[0].stop, c[0].start - stop), default=(amount.span, "")
        )
        attribute, money = self._measured(text, amount, amount.span), amount.unit in CURRENCIES.values()
        named = attribute and any(w in text.stems[max(start - 2, 0) : stop + 1] for w in attribute.words)
        dated = amount.is_year and attribute in self._years
        compared = operator and not amount.is_spelt
        if not (
            (amount.unit and (attribute or operator))
            or compared
            or dated
            or (named and text.tokens[start] != "one")
        ):
            return None
        stop += attribute is None and text.is_content(stop)
        span = text.claim(range(min(cue.start, start), max(cue.stop, stop)))
        if (
            attribute is None
            or math.isnan(amount.number)
            or (money and attribute.unit not in ("", amount.unit))
        ):
            return Mention(span, Wording(tuple(text.tokens[span.start : span.stop])), "wording")
        return Mention(span, Condition.bound(attribute, operator or ("<=" if money else "="), amount.value))

    def _counted_in(self, unit: str) -> list[Attribute]:
        return [a for a in self._numeric if unit and (unit == a.unit or _names(unit, a))]

    def _measured(self, text: Sentence, amount: Amount, span: range) -> Attribute | None:
        """The attribute that a number is about: by its unit, and by the nearest name in its clause."""
        near = (i for i in text.clause(span) if abs(i - span.start) <= NAME_REACH)
        words = [i for i in near if i in span or _reaches(text, range(i, i + 1), span)]

        def nearness(attribute: Attribute) -> float:
            paying = ("pay", "spend", "cheaper", *PRICE_NAMES) if is_money(attribute) else ()
            places = (i for i in words if text.stems[i] in paying or _names(text.stems[i], attribute))
            return sum(1 / (1 + abs(i - span.start)) for i in places)

        if amount.unit in CURRENCIES.values():
            return max(filter(is_money, self._numeric), key=nearness, default=None)
        if amount.unit:
            return max(self._counted_in(amount.unit), key=nearness, default=None)
        if named := max(filter(nearness, self._numeric), key=nearness, default=None):
            return named
        if amount.is_year and self._years:
            return self._years[0]
        return None if text.is_content(span.stop) else self._fee


def _value(word: str, is_price: bool) -> float:
    """A price of 15.000 may be fifteen or fifteen thousand."""
    if not re.fullmatch(NUMBER, word) or re.fullmatch(
        r"[1-9]\d{0,2}\." + (r"\d{3}" if is_price else "000"), word
    ):
        return math.nan
    return float(word.replace(",", ""))


def _reaches(text: Sentence, words: range, amount: range) -> bool:
    """No other number stands between them."""
    between = text.tokens[min(words.stop, amount.stop) : max(words.start, amount.start)]
    return not any(word in NUMBER_WORDS or word[0].isdigit() for word in between)


def _holds_years(attribute: Attribute) -> bool:
    numbers = attribute.numbers[np.isfinite(attribute.numbers)]
    return not is_money(attribute) and numbers.min() >= FIRST_YEAR and numbers.max() <= LAST_YEAR


def _names(word: str, attribute: Attribute) -> bool:
    """Also as "rated" names a rating, "weighs" a weight and "miles" a mileage."""
    root, *own = (re.sub(r"(?<=...)(?:e?age|ing|ed|e|t)$", "", each) for each in (word, *attribute.words))
    return root in own
