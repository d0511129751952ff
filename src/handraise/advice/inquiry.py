"""The loop's ground where there is a catalogue. It settles the reading, or says what to ask the person.

Before each trial, `ready` takes up whatever the readings leave open. The evaluator then looks at the chosen row,
and where it objects, `reflect` revises the reading.
"""

import asyncio
import math
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import fmean

import numpy as np

from handraise.advice import clarifying, written
from handraise.advice.catalogue.search import Search
from handraise.advice.constraints import EXCLUSIONS, ORDERS, Condition, Constraint
from handraise.advice.evaluator import Evaluator, Look
from handraise.advice.grounds import Finding, Ground, named_rows
from handraise.advice.reading.exact import is_bare_name, read_exactly
from handraise.advice.reading.parts import Doubt, Explanation, Meaning, Part, Reading, Text, in_words
from handraise.advice.reading.reader import Reader
from handraise.advice.reading.spans import locate, overlap
from handraise.advice.roles import Roles
from handraise.advice.selection import Selection
from handraise.advice.types import Check, Method, Option, Wish
from handraise.advice.words import fold

OPTIONS, NEAREST = 5, 3
SURE = 0.8
"""A second opinion settles a part only with at least this chance."""


class Inquiry(Ground):
    exhaustive = True

    def __init__(
        self,
        search: Search,
        wish: Wish,
        roles: Roles,
        method: Method,
        explanations: Sequence[Explanation],
        chance: random.Random,
    ) -> None:
        self._search, self._catalogue, self._wish, self._method = search, search.catalogue, wish, method
        self._reader = Reader(search.catalogue, roles, method.readings)
        self._evaluator = Evaluator(search.catalogue, roles, method.noise, chance)
        self._explanations = [each for each in explanations if self._still_holds(each.meaning)]
        self._has_model = bool(roles.seats)
        self._evaluates, self._reflects = (self._has_model and m for m in (method.evaluates, method.reflects))
        self._query = "\n".join([wish.request, *wish.require, *wish.prefer])
        self._parts: list[Part] = []
        self._texts: list[Text] = []
        self._objections: list[Look] = []
        self._denials: list[Part] = []
        self._overruled: set[tuple[int, Text]] = set()
        self._row, self._unclear = 0, ""
        self.doubt: Doubt | None = None
        self._open = search.everything.copy()
        for rejection in wish.rejections:
            self._open[self._catalogue.rows_like(rejection.item) if rejection.item else []] = False
        self._select()

    @property
    def reading(self) -> Reading:
        return Reading(tuple(self._parts), tuple(self._texts), self.doubt)

    @property
    def is_possible(self) -> bool:
        return bool(self._selection.best.any())

    async def read(self) -> None:
        """The texts that earlier advice has not read, or read for columns that are gone."""
        earlier = self._wish.reading or Reading()
        stale = {part.source.text for part in earlier.parts if not all(map(self._still_holds, part.meanings))}
        known = [text for text in earlier.texts if text.text not in stale]
        new = [text for text in self._wish_texts() if text not in known]
        parts = [part for read in await asyncio.gather(*map(self._read, new)) for part in read]
        self._parts = [part for part in earlier.parts if part.source.text not in stale]
        for part in parts:
            meaning = clarifying.recalled(part, self._explanations, in_doubt=False)
            self._parts.append(part if meaning is None else part.explained(meaning))
        self._texts = known + new
        self._select()
        if earlier.doubt and earlier.doubt.answer and not stale:
            await self._read_answer(earlier.doubt)

    async def _read_answer(self, doubt: Doubt) -> None:
        """Other words take a part's place only if they ask for something. Or else the question stands."""
        source = self._parts[doubt.place].source
        parts = await self._reader.read(replace(source, text=doubt.answer))
        if any(part.meaning for part in parts) and not any(part.state == "unread" for part in parts):
            self._change(doubt.place, *(replace(p, source=source, state="read") for p in parts if p.meaning))
        else:
            self.doubt, self._unclear = replace(doubt, answer=""), doubt.answer

    def _wish_texts(self) -> Iterator[Text]:
        yield from dict.fromkeys(Text(text, hard) for text, hard in self._wish.stated)
        yield Text(self._wish.request)
        for rejection in self._wish.rejections:
            if rejection.reason.strip():
                yield Text(rejection.reason, rejected=self._catalogue.facts_of(rejection.item or {}))

    async def _read(self, source: Text) -> list[Part]:
        is_label = not self._has_model and self._wish.stated and source == Text(self._wish.request)
        if (
            is_label
            and is_bare_name(source.text, self._catalogue)
            and read_exactly(source, self._catalogue) is None
        ):
            return [Part(source.text, source, state="confirmed")]
        return await self._reader.read(source)

    def _still_holds(self, meaning: Meaning) -> bool:
        with suppress(KeyError, ValueError):
            return all(len(constraint.judge(self._catalogue)) for constraint in meaning)
        return False

    def _select(self) -> None:
        self._selection = Selection(self._catalogue, self._parts, self._open)
        self._offered: list[int] | None = None

    def _change(self, place: int, *parts: Part) -> None:
        self._parts[place : place + 1] = parts
        self._select()

    async def ready(self) -> bool:
        """Whether there is a row to try. If not, either nothing fits or there is a `doubt`."""
        while self.doubt is None:
            unconfirmed = (p for p in self._selection.unmet() if self._parts[p].state == "read")
            if (place := next((p for p, part in enumerate(self._parts) if part.is_open), None)) is not None:
                await self._take_up(place)
            elif (place := self._selection.disputed()) is not None:
                await self._settle(place)
            elif self._evaluates and (place := next(unconfirmed, None)) is not None:
                await self._confirm(place)
            else:
                return self.is_possible
        return False

    async def _take_up(self, place: int) -> None:
        """Words that became no condition are small talk, or are read again, or go to the person."""
        part = self._parts[place]
        if (
            part.state == "skipped"
            and self._has_model
            and (chance := await self._evaluator.matters(part)) < 0.5
        ):
            return self._change(place, part.confirmed((), 1 - chance))
        if self._reflects:
            revised = await self._reader.revise(part.source, f'Give only the conditions in "{part.words}".')
            span, known = locate(part.source.text, part.words), {c for p in self._parts for c in p.meaning}
            own = (meaning for words, meaning in revised if overlap(locate(part.source.text, words), span))
            if meaning := tuple(c for each in own for c in each if c not in known):
                return self._change(place, replace(part, meanings=(meaning, ()), state="read"))
        return self._ask(place)

    async def _settle(self, place: int) -> None:
        """Readings differ on the row. A sure second opinion may side with one, but never drops an exclusion."""
        part = self._parts[place]
        if self._evaluates and self._reflects:
            chances = await self._weigh(part)
            chance, meaning = max(zip(chances, part.distinct, strict=True), key=lambda each: each[0])
            if chance >= SURE and _exclusions(meaning) >= max(map(_exclusions, part.meanings)):
                return self._change(place, part.confirmed(meaning, chance))
        return self._ask(place)

    async def _weigh(self, part: Part) -> list[float]:
        """Where readings differ only on whether a value is wanted, that is asked outright."""
        lone = [m[0].alternatives[0] for m in part.distinct if len(m) == 1 and len(m[0].alternatives) == 1]
        opposed = len(lone) == len(part.distinct) == 2 and all(map(self._is_polar, lone))
        if opposed and self._subject(lone[0]) == self._subject(lone[1]) and part.source.rejected is None:
            chances = [await self._evaluator.agrees(part.source, condition) for condition in lone]
            if math.isclose(sum(chances), 1):
                return chances
        return await self._evaluator.weigh(part, part.distinct)

    async def _confirm(self, place: int) -> None:
        """Before "nothing fits", or a row that misses a wish: is the part as firm as it was read?"""
        part = self._parts[place]
        if not self._selection.best.any() and len(part.distinct) > 1:  # no reading of it gives a row
            return self._change(place, replace(part, state="confirmed"))
        names = all(
            c.attribute == self._catalogue.title.name and c.operator == "has" for c in _conditions(part)
        )
        if names and (chance := await self._evaluator.matters(part)) < 0.5:  # "a plate" is no "Hummus plate"
            return self._change(place, part.confirmed((), 1 - chance))
        if part.source.hard is not None or part.source.rejected:
            return self._change(place, replace(part, state="confirmed"))
        optional = await self._evaluator.is_optional(part)
        chance = 1 - optional if any(constraint.hard for constraint in part.meaning) else optional
        return (
            self._change(place, part.confirmed(part.meaning, chance))
            if chance > 1 - SURE
            else self._ask(place)
        )

    def _ask(self, place: int, *also: Meaning) -> None:
        part = self._parts[place]
        if (meaning := clarifying.recalled(part, self._explanations, in_doubt=True)) is not None:
            is_as_read = part.distinct == [meaning]
            self._change(place, part.explained(meaning) if is_as_read else part.confirmed(meaning, 1))
        elif self._method.asks:
            self.doubt = Doubt(place, clarifying.options_for(part, self._catalogue, also))
        else:
            self._change(place, part.explained(part.meaning))

    def _rows(self) -> list[int]:
        if self._offered is None:
            self._offered = self._search.best(self._query, self._selection.best, OPTIONS)
        return self._offered

    def offer(self, tried: Sequence[str]) -> tuple[list[str], list[str]]:
        rows = [row for row in self._rows() if self._describe(row) not in tried] or self._rows()
        return [*map(self._describe, rows)], list(dict.fromkeys(map(self._catalogue.name, rows)))

    def identify(self, said: str) -> str:
        return "".join(map(str, named_rows(said, self._catalogue, self._rows())[:1]))

    async def examine(self, said: str) -> Finding:
        self._objections, self._denials = [], []
        if not (rows := named_rows(said, self._catalogue, self._rows())):
            return Finding(said, None, False, self.checks(), 0.0, usable=False)
        self._row = row = rows[0]
        looks = await self._looks(row) if self._evaluates else []
        self._objections = [
            look
            for look in looks
            if look.chance < 0.5 and (look.about or (row, look.source) not in self._overruled)
        ]
        self._denials = await self._denied(row) if self._evaluates else []
        return self._finding(row, not (self._objections or self._denials), looks)

    async def _looks(self, row: int) -> list[Look]:
        """What the person has spelt out or explained is not second-guessed."""
        certain = {c.attribute for part in self._parts if part.state == "certain" for c in _conditions(part)}
        looking = []
        for source in self._texts:
            read = [part for part in self._parts if part.source == source and part.state != "certain"]
            if read and source.rejected is None and source.hard is not False:
                held = (c for part in read for c in _conditions(part) if self._is_polar(c))
                facts = [
                    *(c for c in held if c.judge(self._catalogue)[0][row]),
                    *self._evaluator.echoes(source, row),
                ]
                distinct = {
                    (c.operator in EXCLUSIONS, self._subject(c)): c
                    for c in reversed(facts)
                    if c.attribute not in certain
                }
                looking.append(self._evaluator.look(source, row, [*distinct.values()]))
        return [look for looks in await asyncio.gather(*looking) for look in looks]

    def _is_polar(self, condition: Condition) -> bool:
        """It says that something is wanted or avoided, and not how much."""
        return (
            not self._catalogue.attributes[condition.attribute].is_ordered
            and condition.operator not in ORDERS
        )

    def _subject(self, condition: Condition) -> str:
        is_flag = self._catalogue.attributes[condition.attribute].kind == "flag"
        return condition.attribute if is_flag else fold(condition.values[0])

    async def _denied(self, row: int) -> list[Part]:
        """A cell that only has a wanted word among others may deny it. Such a cell is ruled out."""
        denials = []
        for part in self._parts:
            for condition in (
                c for c in _conditions(part) if c.operator == "has" and part.source.hard is not False
            ):
                attribute = self._catalogue.attributes[condition.attribute]
                code, cell = attribute.codes[row], ", ".join(attribute.at(row))
                for value in condition.values:
                    partly = attribute.mentions(value)[code] and not attribute.equals(value)[code]
                    if partly and await self._evaluator.has(attribute.name, cell, value) < 0.5:
                        other = Constraint(
                            (Condition(attribute.name, "!=", attribute.at(row)),), part.meaning[0].hard
                        )
                        denials.append(Part(part.words, part.source, ((other,),), "confirmed"))
        return denials

    async def reflect(self) -> str:
        """Revise the reading in the light of the evaluator's objections, and say what changed."""
        if self._denials:
            self._change(len(self._parts), *self._denials)
            return f"Added: {in_words(self._denials[0].meaning)}."
        if not self._objections:
            return "It is not one of the options."
        look = min(self._objections, key=lambda look: (look.about is None, look.chance))
        if look.about:
            return await self._reverse(look.source, look.about)
        feedback = (
            f"{self._describe(self._row)} may not suit them. Give only the condition that it breaks, if any."
        )
        for words, meaning in await self._reader.revise(look.source, feedback) if self._reflects else ():
            hard = tuple(
                constraint for constraint in meaning if constraint.hard and not constraint.is_extreme
            )
            if not all(constraint.judge(self._catalogue)[0][self._row] for constraint in hard):
                place = self._place_of(
                    look.source, words, {c.attribute for m in hard for c in m.alternatives}
                )
                part = self._parts[place]
                if part.state != "certain":
                    self._change(
                        place, replace(part, meanings=(*part.meanings, hard), state="read", support=())
                    )
                    return f"“{words}” may mean: {in_words(hard)}."
        self._overruled.add((self._row, look.source))
        return "Read again, the request still admits it."

    async def _reverse(self, source: Text, fact: Condition) -> str:
        """The evaluator has a value the other way round. Only a new reading that agrees may change that."""
        place = self._place_of(source, fact.values[0], {fact.attribute})
        part, opposite = self._parts[place], fact.opposite()
        others = tuple(c for c in part.meaning if self._subject(c.alternatives[0]) != self._subject(fact))
        meaning = (*others, Constraint((opposite,)))
        if self._reflects and opposite.operator in EXCLUSIONS:
            revised = await self._reader.revise(
                source, f"Take care over whether they want or avoid {fact.values[0]}."
            )
            hard = (
                c for _, each in revised for c in each if c.hard and c.alternatives[0].operator in EXCLUSIONS
            )
            if any(self._subject(c.alternatives[0]) == self._subject(fact) for c in hard):
                self._change(
                    place, replace(part, meanings=(*part.meanings, meaning), support=()).confirmed(meaning, 1)
                )
                return f"“{part.words}” means: {in_words(meaning)}."
        self._ask(place, meaning)
        return f"“{part.words}” may mean: {in_words(meaning)}."

    def _place_of(self, source: Text, words: str, columns: set[str]) -> int:
        """The part that is about these columns, or else a new one."""
        for place, part in enumerate(self._parts):
            if part.source == source and not columns.isdisjoint(c.attribute for c in _conditions(part)):
                return place
        self._parts.append(Part(words, source))
        return len(self._parts) - 1

    def give_up(self) -> None:
        """The trials are used up, and the evaluator still objects."""
        read = [place for place, part in enumerate(self._parts) if part.state != "certain"]
        if read and self.doubt is None:
            self._ask(min(read, key=lambda place: fmean(self._parts[place].votes)))

    def examine_any(self, said: str) -> Finding:
        """An expert may name any row, and outranks the evaluator."""
        title, text = self._catalogue.title, fold(said)
        codes = [code for code, cell in enumerate(title.cells) if cell and fold(cell[0][:80]) in text]
        rows = named_rows(
            said, self._catalogue, [*self._rows(), *np.flatnonzero(np.isin(title.codes, codes)).tolist()]
        )
        rows.sort(key=lambda row: (not self._selection.fitting[row], self._describe(row) != said))
        if not rows or not self._open[rows[0]]:
            return Finding(said, None, False, self.checks(), 0.0, usable=False)
        return self._finding(rows[0], True, ())

    def _finding(self, row: int, right: bool, looks: Sequence[Look]) -> Finding:
        """The confidence is the share of the evidence that is for the row, with half a vote added to each side."""
        votes = [*(vote for part in self._parts for vote in part.votes), *(look.chance for look in looks)]
        confidence = (sum(votes) + 0.5) / (len(votes) + 1) if votes else 1.0
        confidence *= bool(self._selection.fitting[row])
        item, name = self._catalogue.item(row), self._catalogue.name(row)
        return Finding(self._describe(row), item, right, self.checks(row), confidence, name=name)

    def checks(self, row: int | None = None) -> tuple[Check, ...]:
        unread = (Check(p.words, p.source.hard is not False, None) for p in self._parts if p.is_open)
        return (*(check for check, _ in self._selection.checks(row)), *unread)

    def notes(self) -> tuple[str, ...]:
        conditions = (condition for part in self._parts for condition in _conditions(part))
        slips = [slip for condition in conditions for slip in written.slips(condition, self._catalogue)]
        unchecked = [part.words for part in self._parts if not part.meaning and part.state == "confirmed"]
        notes = [*dict.fromkeys(slips), *[f"Not checked: {'; '.join(unchecked)}."] * bool(unchecked)]
        notes += [f"The answer “{self._unclear[:200]}” was not understood."] * bool(self._unclear)
        if self.doubt and not self._has_model:
            notes.append("With no model, only constraints such as 'price <= 100' and exact values are read.")
        return tuple(notes)

    def near_misses(self) -> tuple[Option, ...]:
        """The rows that break the fewest hard constraints."""
        options = []
        for row in self._search.best(self._query, self._selection.nearest(), NEAREST):
            facts, checks = self._catalogue.facts(row), self._selection.checks(row)
            unmet = [(check, c) for check, c in checks if check.hard and not check.met and not c.is_extreme]
            columns = (condition.attribute for _, c in unmet for condition in c.alternatives)
            options.append(
                Option(
                    self._describe(row),
                    self._catalogue.item(row),
                    tuple(dict.fromkeys(check.text for check, _ in unmet)),
                    self._catalogue.name(row),
                    {column: facts.get(column) for column in columns},
                )
            )
        return tuple(options)

    def _describe(self, row: int) -> str:
        return self._catalogue.describe(row, [c.attribute for part in self._parts for c in _conditions(part)])


def _conditions(part: Part) -> list[Condition]:
    return [condition for constraint in part.meaning for condition in constraint.alternatives]


def _exclusions(meaning: Meaning) -> int:
    return sum(c.hard and c.alternatives[0].operator == "has no" for c in meaning)
