"""The second opinion: short questions to the model about a request and a row."""

import asyncio
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from handraise.advice.catalogue import Catalogue
from handraise.advice.constraints import EXCLUSIONS, Condition
from handraise.advice.reading.parts import Part, Text, in_words
from handraise.advice.roles import Roles
from handraise.advice.words import fold, mentions, words

MOST_VALUES, FACTS_SHOWN, LONGEST_FACT = 8, 24, 160
SHORTEST_WORD = 4
SURE = 0.8
"""A second opinion is firm from this chance."""


@dataclass(frozen=True, slots=True)
class Look:
    """A verdict on a row."""

    source: Text
    row: int
    about: Condition | None
    """What is true of the row, such as that it has peanuts. None where the verdict is on the whole row."""
    chance: float
    """That it suits the person."""

    @property
    def objects(self) -> bool:
        """An objection to one value cannot be overruled, so it must be a firm one."""
        return self.chance < (1 - SURE if self.about else 0.5)


class Evaluator:
    """It sees the person's words and the row. Only `weigh` shows it how the words were read."""

    def __init__(self, catalogue: Catalogue, roles: Roles, noise: float, chance: random.Random) -> None:
        """`noise` is the chance that a yes or a no is flipped."""
        self._catalogue, self._roles, self._noise, self._chance = catalogue, roles, noise, chance
        self._verdicts: dict[tuple[str, str], float | None] = {}

    async def _yes(self, given: str, question: str, unreadable: float) -> float:
        if (key := (given, question)) not in self._verdicts:
            flips, yes = self._chance.random() < self._noise, await self._roles.yes(given, question)
            self._verdicts[key] = 1 - yes if flips and yes is not None else yes
        return unreadable if (verdict := self._verdicts[key]) is None else verdict

    async def look(self, source: Text, row: int, facts: Sequence[Condition]) -> list[Look]:
        """At the whole row, and at whether the person wants or avoids each of these things."""
        cells = islice(self._catalogue.facts(row).items(), FACTS_SHOWN)
        whole = "; ".join(f"{name}: {fact[:LONGEST_FACT]}" for name, fact in cells)
        chances = await asyncio.gather(
            self._yes(_asks(source), f"An option has {whole}.\nDoes it suit them?", unreadable=0),
            *(self._points_rightly(source, fact) for fact in facts[:MOST_VALUES]),
        )
        return [Look(source, row, *verdict) for verdict in zip([None, *facts], chances, strict=False)]

    def subject(self, condition: Condition, source: Text) -> str:
        """The thing that a condition wants or avoids. Empty for an amount, or an implied yes or no."""
        attribute = self._catalogue.attributes[condition.attribute]
        if attribute.kind == "flag":
            return fold(attribute.short_name) if mentions(source.text, attribute.short_name) else ""
        return fold(condition.values[0]) if attribute.kind == "text" else ""

    async def _points_rightly(self, source: Text, condition: Condition) -> float:
        excludes = condition.operator in EXCLUSIONS or condition.values == ("no",)
        question = f"Do they want to avoid {self.subject(condition, source)}?"
        avoids = await self._yes(_asks(source), question, unreadable=not excludes)
        if excludes or avoids < SURE or self._catalogue.attributes[condition.attribute].is_list:
            return avoids if excludes else 1 - avoids
        # In "a parka with no wool", a small model finds that they avoid parkas, so it is asked both ways.
        question = f"Are they looking for {self.subject(condition, source)}?"
        return (1 - avoids + await self._yes(_asks(source), question, unreadable=0)) / 2

    def echoes(self, source: Text, row: int) -> Iterator[Condition]:
        """The words of the text that the row's cells hold: whole values, or the words of short ones."""
        for attribute in self._catalogue.attributes.values():
            for item in attribute.items[attribute.codes[row]] if attribute.kind == "text" else ():
                parts = [word for word in words(item) if len(word) >= SHORTEST_WORD and item.count(" ") < 3]
                for name in [item] if len(item) > 2 and mentions(source.text, item) else parts:
                    if mentions(source.text, name) and not self._catalogue.is_called(name):
                        yield Condition(attribute.name, "has", (name,))

    async def has(self, condition: Condition, cell: str) -> float:
        given = f"An option has {condition.attribute}: {cell[: 4 * LONGEST_FACT]}."
        return await self._yes(
            given, f'Is it, or does it have, "{" or ".join(condition.values)}"?', unreadable=0
        )

    async def matters(self, part: Part) -> float:
        """The chance that words ask for something, and are not small talk or a general name."""
        options = [
            "A feature, brand or restriction that must be checked",
            "The general kind of thing that they are shopping for, its purpose, or small talk",
        ]
        return 1 - (await self._roles.choose(_asks(part.source), f'What is "{part.words}" here?', options))[1]

    async def is_optional(self, part: Part) -> float:
        question = f'Do they say that "{part.words}" is only a preference, which they could do without?'
        return await self._yes(_asks(part.source), question, unreadable=0.5)

    async def weigh(self, part: Part) -> list[float]:
        """The chance of each distinct meaning. If they differ on whether a thing is wanted, that is asked."""
        if part.source.rejected and (chances := await self._directions(part)):
            return chances
        lone = [m[0].alternatives[0] for m in part.distinct if len(m) == 1 and len(m[0].alternatives) == 1]
        if len(lone) == len(part.distinct) == 2 and not part.source.rejected:
            one, other = (self.subject(condition, part.source) for condition in lone)
            if one and one == other and (lone[0].operator in EXCLUSIONS) != (lone[1].operator in EXCLUSIONS):
                return [await self._points_rightly(part.source, condition) for condition in lone]
        question = f'What do they mean by "{part.words}"?'
        return await self._roles.choose(_asks(part.source), question, [*map(in_words, part.distinct)])

    async def _directions(self, part: Part) -> list[float]:
        """Of a complaint about one amount, in which models confuse the fault with the wish."""
        conditions = [
            [c for constraint in meaning for c in constraint.alternatives] for meaning in part.distinct
        ]
        columns = {condition.attribute for each in conditions for condition in each}
        if len(columns) != 1 or not self._catalogue.attributes[column := columns.pop()].is_ordered:
            return []
        own = dict(part.source.rejected).get(column)
        question = f"That option had {column}: {own}. What would they like instead?"
        lower, higher = await self._roles.choose(
            _asks(part.source), question, [f"A {w} {column}" for w in ("lower", "higher")]
        )
        ways = {"<": lower, "<=": lower, ">": higher, ">=": higher}
        return [ways.get(each[0].operator, 0.0) if len(each) == 1 else 0.0 for each in conditions]


def _asks(source: Text) -> str:
    text = " ".join(source.text.split())
    if source.rejected:
        return f'A person turned an option down, and wants another. Their complaint was: "{text}"'
    return f'A person {"would like" if source.hard is False else "asks for"}: "{text}"'
