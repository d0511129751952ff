"""The second look: short questions to the model about the request and a row, which show it no reading."""

import asyncio
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from handraise.advice.catalogue import Catalogue
from handraise.advice.constraints import EXCLUSIONS, Condition
from handraise.advice.reading.parts import Meaning, Part, Text, in_words
from handraise.advice.roles import Roles
from handraise.advice.words import mentions, words

MOST_VALUES, FACTS_SHOWN, LONGEST_FACT = 8, 24, 160
SHORTEST_WORD = 4


@dataclass(frozen=True, slots=True)
class Look:
    """A verdict on a row."""

    source: Text
    chance: float
    """That the row suits the person."""
    about: Condition | None = None
    """What is true of the row, such as that it has peanuts. None where the verdict is on the whole row."""


class Evaluator:
    def __init__(self, catalogue: Catalogue, roles: Roles, noise: float, chance: random.Random) -> None:
        """`noise` is the chance that a verdict on a row is flipped."""
        self._catalogue, self._roles, self._noise, self._chance = catalogue, roles, noise, chance

    async def look(self, source: Text, row: int, facts: Sequence[Condition]) -> list[Look]:
        """At the whole row, and at whether the person wants or avoids each of these things."""
        cells = islice(self._catalogue.facts(row).items(), FACTS_SHOWN)
        whole = "; ".join(f"{name}: {fact[:LONGEST_FACT]}" for name, fact in cells)
        facts = facts[:MOST_VALUES]
        chances = await asyncio.gather(
            self._suits(source, whole), *(self.agrees(source, fact) for fact in facts)
        )
        return [
            Look(source, 1 - chance if self._chance.random() < self._noise else chance, about)
            for about, chance in zip([None, *facts], chances, strict=True)
        ]

    async def _suits(self, source: Text, row: str) -> float:
        return await self._roles.yes(_asks(source), f"An option has {row}.\nDoes it suit them?") or 0.0

    async def agrees(self, source: Text, condition: Condition) -> float:
        """The chance that a condition on text, or on yes or no, points the right way."""
        is_flag = self._catalogue.attributes[condition.attribute].kind == "flag"
        thing = f'"{condition.attribute}"' if is_flag else condition.values[0]
        avoids = await self._roles.yes(_asks(source), f"Do they want to avoid {thing}?")
        excludes = condition.operator in EXCLUSIONS or (is_flag and condition.values == ("no",))
        return 0.0 if avoids is None else avoids if excludes else 1 - avoids

    def echoes(self, source: Text, row: int) -> Iterator[Condition]:
        """The words of the text that the row's cells hold: whole values, or the words of short ones."""
        for attribute in self._catalogue.attributes.values():
            for item in attribute.items[attribute.codes[row]] if attribute.kind == "text" else ():
                parts = [word for word in words(item) if len(word) >= SHORTEST_WORD and item.count(" ") < 3]
                names = [item] if len(item) > 2 and mentions(source.text, item) else parts
                for name in names:
                    if mentions(source.text, name) and not self._catalogue.is_called(name):
                        yield Condition(attribute.name, "has", (name,))

    async def has(self, column: str, cell: str, value: str) -> float:
        """ "No lift" holds the word "lift"."""
        question = f'Does that say that it is or has "{value}"?'
        return await self._roles.yes(f"An option has {column}: {cell[: 4 * LONGEST_FACT]}.", question) or 0.0

    async def matters(self, part: Part) -> float:
        """The chance that words which became no condition do ask for something."""
        question = f'Is "{part.words}" a concrete feature or restriction that they require?'
        chance = await self._roles.yes(_asks(part.source), question)
        return 1.0 if chance is None else chance

    async def is_optional(self, part: Part) -> float:
        question = f'Do they say that "{part.words}" is only a preference, which they could do without?'
        return await self._roles.yes(_asks(part.source), question) or 0.0

    async def weigh(self, part: Part, meanings: Sequence[Meaning]) -> list[float]:
        """The chance of each meaning."""
        question = f'What do they mean by "{part.words}"?'
        return await self._roles.choose(_asks(part.source), question, [*map(in_words, meanings)])


def _asks(source: Text) -> str:
    text = " ".join(source.text.split())
    if source.rejected is None:
        return f'A person {"would like" if source.hard is False else "asks for"}: "{text}"'
    return f'A person turned an option down, and wants another. Their complaint was: "{text}"'
