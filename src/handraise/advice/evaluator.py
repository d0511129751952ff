"""The second opinion: short questions to the model about a request and a row."""

import asyncio
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from handraise.advice.catalogue import Catalogue
from handraise.advice.constraints import EXCLUSIONS, Condition
from handraise.advice.reading import form, small_talk
from handraise.advice.reading.parts import Part, Text, in_words
from handraise.advice.roles import Roles
from handraise.advice.words import fold, mentions, words

MOST_VALUES, LONGEST_CELL = 8, 640
FORM_TOKENS, FIELD_TOKENS = 200, 24
SHORTEST_WORD = 4
SURE = 0.8
"""A second opinion is firm from this chance."""
INSISTS = 0.9
"""What no column tells is put to the person from this chance that it is a need. Below, it is only noted."""


@dataclass(frozen=True, slots=True)
class Look:
    """A verdict on one thing about a row."""

    source: Text
    about: Condition
    """What is true of the row, such as that it has peanuts."""
    chance: float
    """That it suits the person."""

    @property
    def objects(self) -> bool:
        """An objection cannot be overruled, so it must be a firm one."""
        return self.chance < 1 - SURE


class Evaluator:
    """It sees the person's words and the catalogue. Its form and its looks never see the readings."""

    def __init__(self, catalogue: Catalogue, roles: Roles, noise: float, chance: random.Random) -> None:
        """`noise` is the chance that a yes or a no is flipped."""
        self._catalogue, self._roles, self._noise, self._chance = catalogue, roles, noise, chance
        self._verdicts: dict[tuple[str, str], float | None] = {}
        self._topics: dict[tuple[str, str], str] = {}

    async def _yes(self, given: str, question: str, unreadable: float) -> float:
        if (key := (given, question)) not in self._verdicts:
            flips, yes = self._chance.random() < self._noise, await self._roles.yes(given, question)
            self._verdicts[key] = 1 - yes if flips and yes is not None else yes
        return unreadable if (verdict := self._verdicts[key]) is None else verdict

    async def form(self, source: Text) -> form.Form:
        catalogue, roles = self._catalogue, self._roles
        if not (count := len(form.fields(catalogue))):
            return {}
        messages = form.messages(catalogue, " ".join(source.text.split()))
        tokens = max(FORM_TOKENS, FIELD_TOKENS * count)
        reply = await roles.fill(roles.seats[0], messages, form.schema(catalogue), tokens)
        return form.filled_in(reply, catalogue)

    async def is_asked_for(self, source: Text, condition: Condition) -> float:
        question = f"Do their words say or imply that they want an option whose {condition.in_words()}?"
        return await self._yes(_asks(source), question, unreadable=0.5)

    async def is_meant(self, said: str, condition: Condition) -> float:
        """The chance that a value of the catalogue covers words that are none, as "japanese" does "sushi"."""
        column, value = condition.attribute, " or ".join(condition.values)
        typical = await self._yes(f"This is about {column}.", f'Is "{said}" typically {value}?', 0.5)
        if typical >= SURE:
            return typical
        question = f"An option has {column}: {value}. Is that what they ask for?"
        return max(typical, await self._yes(f'A person asks for: "{said}"', question, 0.5))

    async def look(self, source: Text, facts: Sequence[Condition]) -> list[Look]:
        """At whether the person wants or avoids each of these things, which are true of a row."""
        chances = await asyncio.gather(*(self._points_rightly(source, fact) for fact in facts[:MOST_VALUES]))
        return [Look(source, *verdict) for verdict in zip(facts, chances, strict=False)]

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
        given = f"An option has {condition.attribute}: {cell[:LONGEST_CELL]}."
        return await self._yes(
            given, f'Is it, or does it have, "{" or ".join(condition.values)}"?', unreadable=0
        )

    async def topic(self, part: Part) -> str:
        """The column that words bear on, or `NO_TOPIC`, or `UNLISTED`. Empty if the reply is none of them."""
        if (key := (part.source.text, part.words)) not in self._topics:
            allowed = dict.fromkeys([*self._catalogue.attributes, small_talk.NO_TOPIC, small_talk.UNLISTED])
            messages = small_talk.topic_messages(self._catalogue, *key)
            self._topics[key] = "".join(await self._roles.pick(messages, [*allowed], score=False))
        return self._topics[key]

    async def matters(self, part: Part) -> float:
        """The chance that words ask for something, and are not small talk or a general name."""
        topic = await self.topic(part)
        if attribute := self._catalogue.attributes.get(topic):
            if len(attribute.values) == 1:  # it tells no rows apart
                return await self.is_insisted_on(part)
            is_prose = attribute.kind == "text" and not attribute.is_category  # anything may bear on that
            return await self.is_need(part) if is_prose else 1.0
        if topic == small_talk.UNLISTED:
            return await self.is_insisted_on(part)
        return float(topic != small_talk.NO_TOPIC)

    async def is_insisted_on(self, part: Part) -> float:
        """As `is_need`, but with the odds shifted so that it reaches a half at `INSISTS`."""
        need = await self.is_need(part)
        return need * (1 - INSISTS) / (need * (1 - INSISTS) + (1 - need) * INSISTS)

    async def is_need(self, part: Part) -> float:
        messages = small_talk.need_messages(part.source.text, part.words)
        chances = await self._roles.pick(messages, (small_talk.NEED, small_talk.CHAT), score=True)
        chat = chances.get(small_talk.CHAT, 0.0)
        return chat if self._chance.random() < self._noise else 1 - chat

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
