"""After a row is chosen: the evaluator looks at it, and where it objects, the reading is revised."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from handraise.advice.constraints import EXCLUSIONS, Condition, Constraint
from handraise.advice.evaluator import Evaluator, Look
from handraise.advice.interpretation import Interpretation
from handraise.advice.reading.parts import Part, Text, in_words


class Review:
    """Of one row at a time."""

    def __init__(self, interpretation: Interpretation, evaluator: Evaluator, reflects: bool) -> None:
        self._state, self._evaluator, self._reflects = interpretation, evaluator, reflects
        self._catalogue, self._row = interpretation.catalogue, 0
        self.looks: list[Look] = []
        self._denials: list[Part] = []

    @property
    def objections(self) -> list[Look]:
        return sorted((look for look in self.looks if look.objects), key=lambda look: look.chance)

    async def passes(self, row: int) -> bool:
        """What the person has spelt out or explained is not second-guessed."""
        self._row, read = row, {part.source for part in self._state.parts if part.state != "certain"}
        texts = [text for text in self._state.texts if text in read and text.hard is not False]
        looking = (self._evaluator.look(text, self._in_question(text)) for text in texts if not text.rejected)
        self.looks = [look for looks in await asyncio.gather(*looking) for look in looks]
        self._denials = [
            part for part in [await self._denial(*each) for each in self._part_matches()] if part
        ]
        return not (self.objections or self._denials)

    def _in_question(self, source: Text) -> list[Condition]:
        """What is true of the row and may be the wrong way round: its conditions, and shared words."""
        certain = {
            c.attribute for part in self._state.parts if part.state == "certain" for c in part.conditions
        }
        held = (c for part in self._state.parts if part.source == source for c in part.conditions)
        facts = [
            c for c in held if self._evaluator.subject(c, source) and c.judge(self._catalogue)[0][self._row]
        ]
        distinct: dict[tuple[bool, str], Condition] = {}
        for fact in (*facts, *self._evaluator.echoes(source, self._row)):
            if fact.attribute not in certain:
                distinct.setdefault(
                    (fact.operator in EXCLUSIONS, self._evaluator.subject(fact, source)), fact
                )
        return [*distinct.values()]

    def _part_matches(self) -> Iterator[tuple[Part, Condition]]:
        """Wanted words that the row's cell has only among others, as "No lift" has "lift"."""
        for part in self._state.parts:
            for condition in part.conditions:
                attribute = self._catalogue.attributes[condition.attribute]
                if condition.operator == "has" and condition.judge(self._catalogue)[0][self._row]:
                    code = attribute.codes[self._row]
                    if not any(attribute.equals(value)[code] for value in condition.values):
                        yield part, condition

    async def _denial(self, part: Part, condition: Condition) -> Part | None:
        cell = self._catalogue.attributes[condition.attribute].at(self._row)
        ruled_out = Constraint((Condition(condition.attribute, "!=", cell),), part.meaning[0].hard)
        if any(ruled_out in each.meaning for each in self._state.parts):
            return None
        if await self._evaluator.has(condition, ", ".join(cell)) >= 0.5:
            return None
        return Part(part.words, part.source, ((ruled_out,),), "confirmed")

    async def reflect(self) -> str:
        """Revise the reading, or else raise a doubt. Says what changed."""
        if self._denials:
            self._state.add(*self._denials)
            return f"“{self._denials[0].words}” also means: {in_words(self._denials[0].meaning)}."
        look = self.objections[0]
        return await self._reverse(look.source, look.about)

    async def _reverse(self, source: Text, fact: Condition) -> str:
        """The evaluator has a value the other way round. That stands only if a new reading avoids it too.

        Those are two votes, so they overrule no more than two.
        """
        subject = self._evaluator.subject(fact, source)

        def is_about_it(constraint: Constraint) -> bool:
            return any(self._evaluator.subject(each, source) == subject for each in constraint.alternatives)

        place = self._place_of(source, subject, {fact.attribute})
        part, opposite = self._state.parts[place], fact.opposite()
        meaning = (*(c for c in part.meaning if not is_about_it(c)), Constraint((opposite,)))
        is_outvoted = sum(any(map(is_about_it, each)) for each in part.meanings) > 2
        if self._reflects and opposite.operator in EXCLUSIONS and not is_outvoted:
            revised = await self._state.reader.revise(source, f"Do they want {subject}, or avoid it?")
            constraints = (constraint for each in revised or () for constraint in each.meaning)
            if any(
                c.hard and c.alternatives[0].operator in EXCLUSIONS and is_about_it(c) for c in constraints
            ):
                self._state.change(
                    place, replace(part, meanings=(*part.meanings, meaning)).confirmed(meaning, 1)
                )
                return f"“{part.words}” means: {in_words(meaning)}."
        self._state.ask(place, meaning)
        return f"“{part.words}” may mean: {in_words(meaning)}."

    def give_up(self) -> None:
        """Ask about the part for which there is the least evidence."""
        parts = self._state.parts
        read = [place for place, part in enumerate(parts) if part.state != "certain"]
        if read and self._state.doubt is None:
            self._state.ask(min(read, key=lambda place: fmean(parts[place].votes)))

    def _place_of(self, source: Text, words: str, columns: set[str]) -> int:
        """Of the part that is about these columns, or else of a new one."""
        for place, part in enumerate(self._state.parts):
            if part.source == source and not columns.isdisjoint(c.attribute for c in part.conditions):
                return place
        self._state.add(Part(words, source))
        return len(self._state.parts) - 1
