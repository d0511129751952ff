"""Words that stand for a value without naming it: "a couch" for sofa, or a value that no row has.

No one witness is trusted unless it is clear. The witnesses are the sentence encoder, the rows that use
the word, and the model.
"""

import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from handraise.advice.catalogue import Attribute
from handraise.advice.constraints import Condition, Wording
from handraise.advice.english import PROPER_ADJECTIVE
from handraise.advice.search import Search
from handraise.advice.sentence import Mention, Sentence
from handraise.memory.cases import Vector

Choose = Callable[[str, str, Sequence[str]], Awaitable[str | None]]
"""Asks a model which of an attribute's values a word stands for."""

# Cosines, set for MiniLM-class encoders.
CLEAR, CLEAR_LEAD, PLAUSIBLE, REMOTE = 0.62, 0.15, 0.45, 0.3
ROWS_AGREE = 0.6
MOST_VALUES, MOST_WORDS, MOST_OPTIONS = 500, 40, 8


@dataclass(frozen=True, slots=True)
class Likeness:
    """How one word resembles one attribute's values."""

    place: int
    attribute: Attribute
    values: list[str]
    """The likest first."""
    cosines: Vector
    to_name: float
    belongs: bool
    """It is as like the values as they are like each other."""

    @property
    def is_general(self) -> bool:
        """It speaks of the attribute as a whole, as "meal" does of food."""
        return bool(self.to_name > self.cosines[0])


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
        likenesses = sorted(self._likenesses(text), key=lambda likeness: -likeness.cosines[0])
        found: list[Mention] = []
        settled: dict[str, int] = {}

        def remains(likeness: Likeness) -> bool:
            name, place = likeness.attribute.name, likeness.place
            listed = name not in settled or {"or", "nor"} & {
                *text.tokens[min(place, settled[name]) : max(place, settled[name])]
            }
            return bool(listed) and text.is_content(place) and is_open(name, place)

        def settle(likeness: Likeness, condition: Condition | Wording) -> None:
            settled[likeness.attribute.name] = likeness.place
            span = text.claim(range(likeness.place, likeness.place + 1))
            found.append(
                Mention(span, condition, "wording" if isinstance(condition, Wording) else "paraphrase")
            )

        for read in (self._foreign, self._clear, self._by_rows):
            for likeness in filter(remains, likenesses):
                if value := read(text, likeness):
                    settle(likeness, Condition(likeness.attribute.name, "=", (value,)))
        doubtful = [each for each in likenesses if each.cosines[0] >= PLAUSIBLE and not each.is_general]
        for likeness in filter(remains, doubtful[:3]):
            name, word = likeness.attribute.name, text.tokens[likeness.place]
            if choose and not text.is_capitalised(likeness.place):
                value = await choose(word, name, sorted(likeness.values[:MOST_OPTIONS]))
                if (
                    value in likeness.values[:2]
                    and likeness.cosines[likeness.values.index(value)] >= PLAUSIBLE
                ):
                    settle(likeness, Condition(name, "=", (value,)))
                    continue
            if _is_head(text, likeness.place):
                settle(likeness, Wording((word,)))
        for likeness in filter(remains, likenesses):
            qualifies = likeness.place + 1 < len(text.tokens) and not text.is_free(
                range(likeness.place + 1, likeness.place + 2)
            )
            if qualifies and likeness.belongs and likeness.to_name - likeness.cosines.mean() < 0.2:
                settle(likeness, Condition(likeness.attribute.name, "=", (text.tokens[likeness.place],)))
        return found

    def _likenesses(self, text: Sentence) -> list[Likeness]:
        places = list(filter(text.is_content, range(len(text.tokens))))[:MOST_WORDS]
        if not (places and self._categories and self._search.encoder):
            return []
        words, found = self._search.encoder.encode([text.tokens[place] for place in places]), []
        for attribute, vectors in zip(self._categories, self._vectors, strict=True):
            name, values, count = vectors[0], vectors[1:], len(attribute.values)
            cohesion = ((values @ values.T).sum() - count) / (count * (count - 1))
            for place, word in zip(places, words, strict=True):
                order = np.argsort(-(cosines := values @ word))
                ranked, belongs = [attribute.values[i] for i in order], bool(cosines.mean() >= 0.9 * cohesion)
                found.append(Likeness(place, attribute, ranked, cosines[order], float(name @ word), belongs))
        return found

    def _foreign(self, text: Sentence, likeness: Likeness) -> str | None:
        """A proper name among its like means itself: Danish is not Swedish, however near."""
        word = text.tokens[likeness.place]
        proper = text.is_capitalised(likeness.place) or re.fullmatch(PROPER_ADJECTIVE, word)
        near = likeness.belongs and likeness.cosines[0] >= 0.5 and not likeness.is_general
        return word if proper and near else None

    def _clear(self, text: Sentence, likeness: Likeness) -> str | None:
        first, second = likeness.cosines[:2]
        clear = first >= CLEAR and first - second >= CLEAR_LEAD and not likeness.is_general
        return likeness.values[0] if clear else None

    def _by_rows(self, text: Sentence, likeness: Likeness) -> str | None:
        """The value that most rows which use the word have, and most others lack."""
        attribute = likeness.attribute
        codes = attribute.codes[self._search.saying(text.tokens[likeness.place])]
        if not codes.size or not (code := int(np.bincount(codes).argmax())):
            return None
        value, share = attribute.cells[code][0], (codes == code).mean()
        telling = share >= max(ROWS_AGREE, 2 * (attribute.codes == code).mean())
        rank = likeness.values.index(value)
        if codes.size >= 3:
            return value if telling and rank < 4 and likeness.cosines[rank] >= REMOTE else None
        return (
            value
            if telling and rank < 2 and likeness.cosines[rank] >= PLAUSIBLE and not likeness.is_general
            else None
        )


def _is_head(text: Sentence, place: int) -> bool:
    """It names the thing that is wanted: "a zoo", or "a cheap zoo"."""
    clause = text.clause(range(place, place + 1))
    articles = [i for i in range(max(clause.start, place - 2), place) if text.tokens[i] in ("a", "an", "any")]
    return (
        bool(articles)
        and not text.is_content(place + 1)
        and not text.says("for|with|after", range(articles[0] - 1, articles[0]))
    )
