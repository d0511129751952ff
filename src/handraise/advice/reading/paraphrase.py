"""Words that stand for a value without naming it: "a couch" for sofa, or a value that no row has.

There are three witnesses: the rows that use the word, the sentence encoder, and the model. One is believed
alone only where it is clear. The model never is, since a small one answers anything.
"""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from handraise.advice.catalogue import Attribute
from handraise.advice.constraints import Condition, Wording
from handraise.advice.reading.english import KIND_NAMES, PROPER_ADJECTIVE
from handraise.advice.reading.sentence import Mention, Sentence
from handraise.advice.search import Search
from handraise.learning.memory.cases import Vector

Choose = Callable[[str, str, Sequence[str]], Awaitable[str | None]]
"""Asks a model which of an attribute's values a word stands for."""

# Cosines, set for MiniLM-class encoders: of a word with a value, and with what sets the value apart.
GENERAL, NEAR, REMOTE = 0.53, 0.45, 0.3
CLEAR, CLEAR_LEAD, HINT = 0.3, 0.08, 0.14
ROWS_AGREE, ROWS_SUFFICE = 0.75, 3
MOST_VALUES, MOST_WORDS, MOST_OPTIONS, MOST_QUESTIONS = 500, 40, 8, 2


@dataclass(frozen=True, slots=True)
class Likeness:
    """How the word at one place resembles one attribute's values."""

    place: int
    attribute: Attribute
    pointed_to: dict[str, float]
    """By what sets each value apart from the others, the likest first."""
    closeness: float
    """To the nearest value as a whole."""
    is_general: bool
    """It speaks of the attribute as a whole, as "meal" does of food."""
    belongs: bool
    """It is as like the values as they are like each other."""
    in_rows: str | None
    """The value that most rows which use the word have, and most others lack."""
    rows: int

    @property
    def hinted(self) -> list[str]:
        return [value for value, cosine in list(self.pointed_to.items())[:2] if cosine >= HINT]

    def clear(self) -> str | None:
        (value, first), (_, second), *_ = self.pointed_to.items()
        return value if first >= CLEAR and first - second >= CLEAR_LEAD and not self.is_general else None

    def by_rows(self) -> str | None:
        enough = self.rows >= ROWS_SUFFICE and self.closeness >= NEAR - 0.1
        return self.in_rows if enough or self.in_rows in self.hinted else None


class Paraphrases:
    def __init__(self, search: Search, categories: Sequence[Attribute]) -> None:
        self._search = search
        self._categories = [a for a in categories if len(a.values) <= MOST_VALUES] if search.encoder else []

    @cached_property
    def _vectors(self) -> list[Vector]:
        """For each attribute, its name's and then its values'."""
        assert self._search.encoder
        return [self._search.encoder.encode([" ".join(a.words), *a.values]) for a in self._categories]

    async def mentions(
        self, text: Sentence, is_open: Callable[[str, int], bool], choose: Choose | None
    ) -> list[Mention]:
        """`is_open` says whether the word at a place may still speak of an attribute."""
        likenesses = sorted(self._likenesses(text), key=lambda each: -max(each.pointed_to.values()))
        found: list[Mention] = []
        settled: dict[str, int] = {}

        def remaining() -> Iterator[Likeness]:
            for each in likenesses:
                name, place = each.attribute.name, each.place
                first, last = sorted((place, settled.get(name, place)))
                listed = name not in settled or text.says("or|nor|not|no", range(first, last))
                if listed and text.is_content(place) and is_open(name, place):
                    yield each

        def settle(each: Likeness, value: str | None) -> None:
            """With no value, the word itself must be in the row."""
            settled[each.attribute.name] = each.place
            span = text.claim(range(each.place, each.place + 1))
            if value:
                found.append(Mention(span, Condition(each.attribute.name, "=", (value,)), "paraphrase"))
            else:
                found.append(Mention(span, Wording((text.tokens[each.place],)), "wording"))

        for each in remaining():  # a proper name among its like means itself: Danish is not Swedish
            if (
                _is_proper(text, each.place)
                and each.belongs
                and each.closeness >= 0.5
                and not each.is_general
            ):
                settle(each, text.tokens[each.place])
        for witness in (Likeness.by_rows, Likeness.clear):
            for each in remaining():
                if (value := witness(each)) and not text.is_capitalised(each.place):
                    settle(each, value)
        questions = MOST_QUESTIONS
        for each in remaining():
            backed = [value for value in (each.in_rows, *each.hinted) if value]
            doubtful = backed and each.closeness >= REMOTE and not text.is_capitalised(each.place)
            if choose and questions and doubtful and not each.is_general:
                questions -= 1
                options = sorted({*backed, *list(each.pointed_to)[:MOST_OPTIONS]})
                if (value := await choose(text.tokens[each.place], each.attribute.name, options)) in backed:
                    settle(each, value)
        for each in remaining():
            is_kind = not KIND_NAMES.isdisjoint(each.attribute.words)
            if is_kind and each.closeness >= NEAR and not each.is_general and is_head(text, each.place):
                settle(each, None)
            elif not is_kind and each.belongs and each.closeness >= 0.6 and _is_adjective(text, each.place):
                settle(each, text.tokens[each.place])
        return found

    def is_general(self, words: Sequence[str], attributes: set[str]) -> bool:
        """They only speak of one of the attributes as a whole, as "part of town" does of an area."""
        places = [place for place, each in enumerate(self._categories) if each.name in attributes]
        if not (places and self._search.encoder):
            return False
        names = np.array([self._vectors[place][0] for place in places])
        return bool(((self._search.encoder.encode(words) @ names.T).max(1) >= GENERAL).all())

    def _likenesses(self, text: Sentence) -> Iterator[Likeness]:
        places = list(filter(text.is_content, range(len(text.tokens))))[:MOST_WORDS]
        if not (places and self._categories and self._search.encoder):
            return
        words = self._search.encoder.encode([text.tokens[place] for place in places])
        for attribute, vectors in zip(self._categories, self._vectors, strict=True):
            name, values, count = vectors[0], vectors[1:], len(attribute.values)
            cohesion = ((values @ values.T).sum() - count) / (count * (count - 1))
            apart = values - np.outer(values @ name, name)
            apart -= apart.mean(0)
            apart /= np.linalg.norm(apart, axis=1, keepdims=True).clip(min=1e-9)
            for place, word in zip(places, words, strict=True):
                whole, distinct = values @ word, apart @ word
                yield Likeness(
                    place,
                    attribute,
                    {attribute.values[i]: float(distinct[i]) for i in np.argsort(-distinct)},
                    float(whole.max()),
                    bool(name @ word > whole.max()),
                    bool(whole.mean() >= 0.9 * cohesion),
                    *self._in_rows(text.tokens[place], attribute),
                )

    def _in_rows(self, word: str, attribute: Attribute) -> tuple[str | None, int]:
        codes = attribute.codes[self._search.saying(word)]
        if not codes.size or not (code := int(np.bincount(codes).argmax())):
            return None, 0
        telling = (codes == code).mean() >= max(ROWS_AGREE, 2 * (attribute.codes == code).mean())
        return attribute.cells[code][0] if telling else None, codes.size


def _is_proper(text: Sentence, place: int) -> bool:
    return text.is_capitalised(place) or bool(re.fullmatch(PROPER_ADJECTIVE, text.tokens[place]))


def _is_adjective(text: Sentence, place: int) -> bool:
    """As in "a purple sofa"."""
    return text.is_content(place + 1) or not text.is_free(range(place + 1, place + 2))


def is_head(text: Sentence, place: int) -> bool:
    """It names the thing that is wanted: "a zoo" or "a cheap zoo", but not "for a walk"."""
    before = range(max(text.clause(range(place, place + 1)).start, place - 2), place)
    article = next(text.find("a|an|any", before), None)
    if article is None or text.is_content(place + 1):
        return False
    return not text.says("for|with|after|catch|see|watch|have|take", range(article.start - 1, article.start))
