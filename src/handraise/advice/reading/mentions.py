"""What a text says outright of a catalogue's attributes: their values, bounds on numbers, and prices."""

import difflib
import re
from collections.abc import Iterator

from handraise.advice.catalogue import Attribute, Catalogue
from handraise.advice.constraints import SPELLINGS_SEARCHED, Condition
from handraise.advice.reading import english
from handraise.advice.reading.bounds import Bounds
from handraise.advice.reading.degrees import Degrees
from handraise.advice.reading.english import BREAKS, FILLERS
from handraise.advice.reading.prices import Prices
from handraise.advice.reading.sentence import Mention, Sentence, attributes_of
from handraise.advice.words import roots, stem, stems

LONGEST_VALUE = 8
"""In words."""


class CatalogueWords:
    """A catalogue's own words."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, attributes = catalogue, catalogue.attributes.values()
        self._prices = Prices(catalogue)
        self._bounds = Bounds(catalogue, self._prices.fee)
        self.degrees = Degrees(catalogue, self._prices.fee)
        self._flags = [a for a in attributes if a.is_flag]
        named = [a for a in attributes if a.is_category and not a.is_flag and a is not catalogue.title]
        self.categories = [a for a in named if a is not self._prices.scale and len(a.values) > 1]
        self._values: dict[str, list[tuple[Attribute, str]]] = {}
        self._parts: dict[str, list[tuple[Attribute, str]]] = {}
        for attribute in [*named, catalogue.title]:
            for value in attribute.values:
                words = stems(value)
                is_common = attribute is catalogue.title and FILLERS.issuperset(words)
                if not is_common and (attribute, value) != (self._prices.scale, "free"):
                    self._values.setdefault("".join(words), []).append((attribute, value))
                for word in words if attribute in self.categories and len(words) > 1 else ():
                    self._parts.setdefault(word, []).append((attribute, value))
        self._spellings = [key for key, found in self._values.items() if found[0][0] is not catalogue.title]
        self._adjectives = [key for key in self._spellings if re.fullmatch(english.PROPER_ADJECTIVE, key)]
        self._names: dict[str, set[str]] = {}
        for attribute in attributes:
            for word in attribute.words:
                self._names.setdefault(word, set()).add(attribute.name)

    def mentions(self, text: Sentence, rejected: int | None = None) -> list[Mention]:
        """Claims what it reads. "Too expensive" is relative to the `rejected` row."""
        found = [*self._literal(text, 2), *self._bounds.mentions(text)]
        found += self.degrees.steps(text, rejected) if rejected is not None else ()
        found += [*self._prices.mentions(text, rejected), *self._opposed(text)]
        found += [*self._literal(text, 1), *self._flagged(text)]
        found += self._prices.hints(text, attributes_of(found))
        for place, word in enumerate(text.stems):
            if word in self._names:
                text.claim(range(place, place + 1))
        return found + list(self._nearly(text, attributes_of(found)))

    def release_idle_names(self, text: Sentence, mentions: list[Mention]) -> None:
        """An attribute that is named with no condition on it, as in "with a warranty", was not understood."""
        used, taken = attributes_of(mentions), {place for mention in mentions for place in mention.span}
        for place, word in enumerate(text.stems):
            if word in self._names and place not in taken and used.isdisjoint(self._names[word]):
                text.release(place)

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

    def _meant_by(self, word: str) -> list[tuple[Attribute, str]]:
        alike = next((group for group in english.SYNONYMS if word in group), {word})
        return [owner for each in sorted(alike) for owner in self._values.get(stem(each), ())]

    def _opposed(self, text: Sentence) -> Iterator[Mention]:
        for word, pattern in english.OPPOSED.items():
            for attribute, value in self._meant_by(word)[:1]:
                for span in text.find(pattern):
                    yield Mention(text.claim(span), Condition(attribute.name, "!=", (value,)), "paraphrase")

    def _nearly(self, text: Sentence, named: set[str]) -> Iterator[Mention]:
        """A synonym, a narrower word, a country for its adjective, a slip, or a word of a longer value."""
        for place in filter(text.is_content, range(len(text.tokens))):
            word = text.stems[place]
            broader = english.BROADER.get(word, text.tokens[place].rpartition("-")[2])
            owners = self._meant_by(word) or ([] if broader == "free" else self._meant_by(broader))
            if not owners and text.is_capitalised(place):
                owners = [
                    o for key in self._adjectives if roots(key) & roots(word) for o in self._values[key]
                ]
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
