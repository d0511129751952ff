"""What a text says outright of a catalogue's attributes: their values, bounds on numbers, and prices."""

import difflib
import re
from collections.abc import Iterator

import numpy as np

from handraise.advice import english
from handraise.advice.catalogue import Attribute, Catalogue
from handraise.advice.constraints import Condition, Wording
from handraise.advice.english import BREAKS, FILLERS, FREE, HIGH, LOW, MID, PRICE_NAMES, PRICE_VALUES
from handraise.advice.sentence import Mention, Sentence
from handraise.advice.words import CURRENCIES, NUMBER, stem, stems, unit_of

LONGEST_VALUE = 8
"""In words."""
SPELLINGS_SEARCHED = 2_000


class Vocabulary:
    """A catalogue's own words."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, attributes = catalogue, catalogue.attributes.values()
        self._numeric = [a for a in attributes if a.is_numeric]
        self._fee = next((a for a in self._numeric if _is_money(a)), None)
        self._scale = next((a for a in attributes if _is_scale(a)), None)
        self._flags = [a for a in attributes if a.is_flag]
        named = [a for a in attributes if a.is_category and not a.is_flag and a is not catalogue.title]
        self.categories = [a for a in named if a is not self._scale and len(a.values) > 1]
        self._values: dict[str, list[tuple[Attribute, str]]] = {}
        self._parts: dict[str, list[tuple[Attribute, str]]] = {}
        for attribute in [*named, catalogue.title]:
            for value in attribute.values:
                words = stems(value)
                is_common = attribute is catalogue.title and FILLERS.issuperset(words)
                if not is_common and (attribute, value) != (self._scale, "free"):
                    self._values.setdefault("".join(words), []).append((attribute, value))
                for word in words if attribute in self.categories and len(words) > 1 else ():
                    self._parts.setdefault(word, []).append((attribute, value))
        self._spellings = [key for key, found in self._values.items() if found[0][0] is not catalogue.title]
        self._names = {word for attribute in attributes for word in attribute.words}

    def mentions(self, text: Sentence, rejected: int | None = None) -> list[Mention]:
        """Claims what it reads. "Too expensive" is relative to the `rejected` row."""
        found = [*self._literal(text, 2), *self._bounds(text), *self._cheaper(text, rejected)]
        found += [*self._prices(text), *self._literal(text, 1), *self._flagged(text)]
        for place, word in enumerate(text.stems):
            if word in self._names:
                text.claim(range(place, place + 1))
        return found + list(self._nearly(text, found))

    def _literal(self, text: Sentence, shortest: int) -> Iterator[Mention]:
        for length in range(LONGEST_VALUE, shortest - 1, -1):
            for start in range(len(text.tokens) - length + 1):
                span = range(start, start + length)
                owners = self._values.get("".join(text.stems[start : span.stop]))
                if not owners or not text.is_free(span):
                    continue
                near = text.stems[max(start - 3, 0) : span.stop + 2]
                attribute, _ = max(owners, key=lambda o: (any(w in near for w in o[0].words), o[0].known))
                values = tuple(value for owner, value in owners if owner is attribute)
                is_word = any(text.tokens[i] not in FILLERS and text.tokens[i] not in BREAKS for i in span)
                if is_word or any(word in near for word in attribute.words):
                    text.claim(span)
                    if len(attribute.values) > 1 or attribute.known < len(self.catalogue):
                        yield Mention(span, Condition(attribute.name, "=", values))

    def _flagged(self, text: Sentence) -> Iterator[Mention]:
        for attribute in self._flags:
            words = [w for w in attribute.words if w not in FILLERS and w not in ("allowed", "friendly")]
            places = [i for i, word in enumerate(text.stems) if word in words and text.is_content(i)]
            if places and words[-1] in {text.stems[place] for place in places}:
                yield Mention(
                    text.claim(range(places[0], places[0] + 1)), Condition(attribute.name, "=", ("yes",))
                )

    def _nearly(self, text: Sentence, found: list[Mention]) -> Iterator[Mention]:
        """A word of a longer value, a common synonym, or a slip in spelling."""
        named = {m.condition.attribute for m in found if isinstance(m.condition, Condition)}
        for place in filter(text.is_content, range(len(text.tokens))):
            word = text.stems[place]
            alike = next((group for group in english.SYNONYMS if word in group), ())
            owners = [owner for each in sorted(alike) for owner in self._values.get(stem(each), ())]
            if not owners and len(word) > 5:
                close = difflib.get_close_matches(word, self._spellings[:SPELLINGS_SEARCHED], 1, 0.88)
                owners = [owner for each in close for owner in self._values[each]]
            owners = owners or [
                o for o in self._parts.get(word, ()) if stems(o[1])[0] == word or o[0].name not in named
            ]
            if owners and (attribute := owners[0][0]) in self.categories:
                values = tuple(value for owner, value in owners if owner is attribute)
                span = text.claim(range(place, place + 1))
                yield Mention(span, Condition(attribute.name, "=", values), "paraphrase")

    def _bounds(self, text: Sentence) -> Iterator[Mention]:
        for span in text.find(rf"between (?:\S )?(?:{NUMBER})(?: \w+)? and (?:\S )?(?:{NUMBER})"):
            low, high = (i for i in span if re.fullmatch(NUMBER, text.tokens[i]))
            if attribute := self._measured(text, high):
                text.claim(range(span.start, span.stop + bool(self._unit(text, high))))
                yield Mention(span, Condition(attribute.name, ">=", (text.tokens[low],)))
                yield Mention(span, Condition(attribute.name, "<=", (text.tokens[high],)))
        for span in text.find("|".join([NUMBER, *english.NUMBER_WORDS])):
            if mention := self._bound(text, span.start):
                yield mention

    def _bound(self, text: Sentence, place: int) -> Mention | None:
        word, unit = text.tokens[place], self._unit(text, place)
        number, clause = english.NUMBER_WORDS.get(word, word), text.clause(range(place, place + 1))
        before = range(max(clause.start, place - 4), place)
        cues = [(s, op) for op, cue in english.BEFORE_NUMBER.items() for s in text.find(cue, before)]
        after = range(place + 1, min(clause.stop + 1, place + 6))
        cues += [(s, op) for op, cue in english.AFTER_NUMBER.items() for s in text.find(cue, after)]
        cue, operator = min(
            cues, key=lambda c: abs(c[0].start - place), default=(range(place, place + 1), "")
        )
        attribute, money = self._measured(text, place), unit in CURRENCIES.values()
        adjacent = attribute and any(w in text.stems[max(place - 2, 0) : place + 2] for w in attribute.words)
        if not (unit or (operator and word == number) or (adjacent and word != "one")):
            return None
        suffixed = bool(unit) and text.tokens[place - 1] not in CURRENCIES
        suffixed |= attribute is None and text.is_content(place + 1)
        span = text.claim(range(min(cue.start, place), max(cue.stop, place + 1 + suffixed)))
        if attribute is None or (money and attribute.unit not in ("", unit)):
            return Mention(span, Wording(tuple(text.tokens[span.start : span.stop])), "wording")
        return Mention(span, Condition(attribute.name, operator or ("<=" if money else "="), (number,)))

    def _unit(self, text: Sentence, place: int) -> str:
        """The currency, or the catalogue's unit, that goes with a number."""
        if place and text.tokens[place - 1] in CURRENCIES:
            return unit_of(text.tokens[place - 1])
        unit = unit_of(text.tokens[place + 1]) if place + 1 < len(text.tokens) else ""
        known = unit in CURRENCIES.values() or any(unit in (a.unit, *a.words) for a in self._numeric)
        return unit if known else ""

    def _measured(self, text: Sentence, place: int) -> Attribute | None:
        """The attribute that a number is about: by its unit, and by the nearest name in its clause."""
        unit, clause = self._unit(text, place), text.clause(range(place, place + 1))
        money = unit in CURRENCIES.values()

        def nearness(attribute: Attribute) -> float:
            def names(word: str) -> bool:
                paying = _is_money(attribute) and word in ("pay", "spend", "cheaper", *PRICE_NAMES)
                return paying or any(_same_root(word, own) for own in attribute.words)

            return sum(1 / (1 + abs(i - place)) for i in clause if names(text.stems[i]))

        if unit:
            fitting = [a for a in self._numeric if (_is_money(a) if money else unit in (a.unit, *a.words))]
            return max(fitting, key=nearness, default=None)
        named = max(filter(nearness, self._numeric), key=nearness, default=None)
        return named or (None if text.is_content(place + 1) else self._fee)

    def _cheaper(self, text: Sentence, rejected: int | None) -> Iterator[Mention]:
        if rejected is None:
            return
        for span in text.find(english.TOO_DEAR):
            if self._fee and np.isfinite(fee := self._fee.numbers[self._fee.codes[rejected]]):
                yield Mention(text.claim(span), Condition(self._fee.name, "<", (f"{fee:.12g}",)))
            elif self._scale and (cell := self._scale.at(rejected)) and cell[0] in PRICE_VALUES:
                yield self._graded(text.claim(span), tuple(range(PRICE_VALUES[cell[0]])), None)

    def _prices(self, text: Sentence) -> Iterator[Mention]:
        for pattern, grades in english.PRICES if self._scale or self._fee else ():
            for span in text.find(pattern):
                if text.says(r"budget", span) and any(t[0].isdigit() for t in text.tokens[span.start :][:5]):
                    continue
                mention = self._graded(text.claim(span), grades, grades[0] if len(grades) > 1 else None)
                mention.how = "literal" if text.tokens[span.start] in PRICE_VALUES else "paraphrase"
                yield mention

    def _graded(self, span: range, grades: tuple[int, ...], closest: int | None) -> Mention:
        if scale := self._scale:
            values = tuple(value for value in scale.values if PRICE_VALUES.get(value) in grades)
            if values or not self._fee:
                best = (
                    next((v for v in values if PRICE_VALUES[v] == closest), None) if len(values) > 1 else None
                )
                values = values or (("free", "cheap", "moderate", "expensive")[max(grades, default=FREE)],)
                return Mention(span, Condition(scale.name, "=", values), closest=best)
        assert self._fee
        low, high = np.nanquantile(self._fee.numbers[self._fee.codes], [1 / 3, 2 / 3], method="lower")
        bounds = {FREE: ("<=", 0), LOW: ("<=", low), MID: ("<=", high), HIGH: (">", high)}
        operator, bound = bounds[max(grades, default=FREE)]
        return Mention(span, Condition(self._fee.name, operator, (f"{bound:.12g}",)))


def _is_money(attribute: Attribute) -> bool:
    return attribute.unit in CURRENCIES.values() or not PRICE_NAMES.isdisjoint(attribute.words)


def _is_scale(attribute: Attribute) -> bool:
    """It grades prices in words."""
    graded = sum(value in PRICE_VALUES for value in attribute.values)
    priced = not PRICE_NAMES.isdisjoint(attribute.words) or not {"cheap", "expensive"}.isdisjoint(
        attribute.values
    )
    return priced and 2 * graded > len(attribute.values)


def _same_root(word: str, name: str) -> bool:
    """Such as "rated" and "rating", or "weighs" and "weight"."""
    roots = {re.sub(r"(?<=...)(?:ing|ed|e|t)$", "", each) for each in (word, name)}
    return len(roots) == 1
