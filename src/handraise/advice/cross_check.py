"""The evaluator goes over a text's readings: it lays its own form beside them, and weeds out small talk."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from handraise.advice.catalogue import Catalogue, Mask
from handraise.advice.catalogue.quantities import quantities
from handraise.advice.constraints import EXCLUSIONS, Condition, Constraint
from handraise.advice.evaluator import SURE, Evaluator
from handraise.advice.reading.form import Form, fields
from handraise.advice.reading.parts import Meaning, Part, Text
from handraise.advice.reading.reader import EXCLUDES_NOTHING
from handraise.advice.reading.spans import values_named
from handraise.advice.words import mentions, same

UNLIKELY = 0.1
"""Below this chance, the person is not even offered what the form says."""
LONGEST_VALUE = 4
"""In words. A longer one is prose."""


@dataclass(frozen=True, slots=True)
class CrossCheck:
    catalogue: Catalogue
    evaluator: Evaluator

    async def run(self, source: Text, parts: Sequence[Part]) -> list[Part]:
        parts = [*parts]
        if source.rejected or all(part.state == "certain" for part in parts):
            return parts
        form = await self.evaluator.form(source)
        for column, wanted in form.items():
            place = next((place for place, part in enumerate(parts) if column in part.columns), None)
            if place is not None:
                parts[place] = await self._compared(parts[place], column, wanted)
            elif wanted:
                parts = await self._added(parts, source, wanted)
        conditions = (c for part in parts if not part.is_open for c in part.conditions if c.operator == "=")
        chosen = {c.attribute for c in conditions if not self.catalogue.attributes[c.attribute].is_ordered}
        return await asyncio.gather(*(self._weeded(part, form, chosen) for part in parts))

    async def _compared(self, part: Part, column: str, wanted: Condition | None) -> Part:
        """The form votes for a reading that admits the same rows, or names the value that none could."""
        admitted = wanted.judge(self.catalogue)[0] if wanted else False
        for meaning in part.distinct:
            is_about_it = any(c.attribute == column for each in meaning for c in each.alternatives)
            if is_about_it and (self._rows(meaning) == admitted).all():
                meanings = (meaning if wanted and self._is_loose(m, part) else m for m in part.meanings if m)
                is_whole = wanted is None or not quantities(part.words)
                state = "read" if is_whole else part.state
                return replace(part, meanings=(*meanings, meaning), state=state)
        constraints = (c for m in part.distinct for c in m if not c.judge(self.catalogue)[0].any())
        unknown = next((c for c in constraints if c.alternatives[0].attribute == column), None)
        if unknown and wanted and wanted.operator == "=" and self._is_vague(part):
            meaning = (Constraint((wanted,), unknown.hard),)
            chance = await self.evaluator.is_meant(" or ".join(unknown.alternatives[0].values), wanted)
            if chance >= SURE:
                return part.confirmed(meaning, chance)
            if chance > UNLIKELY:
                return replace(part, meanings=((unknown,), meaning))
        return part

    async def _added(self, parts: list[Part], source: Text, wanted: Condition) -> list[Part]:
        """No reading is on that column. It is what some vague words mean, or else a doubtful part more."""
        for place, part in enumerate(parts):
            if self._is_vague(part) and (chance := await self._means(part, wanted)) >= SURE:
                hard = all(each.hard for each in part.meaning) and source.hard is not False
                meant = part.confirmed((Constraint((wanted,), hard),), chance)
                return [*parts[:place], meant, *parts[place + 1 :]]
        if await self.evaluator.is_asked_for(source, wanted) < 0.5:
            return parts
        return [*parts, Part(source.text, source, ((Constraint((wanted,), source.hard is not False),), ()))]

    async def _means(self, part: Part, wanted: Condition) -> float:
        if part.state == "confirmed" or wanted.operator != "=" or wanted.values[0] in ("yes", "no"):
            return 0.0
        sought = [value for c in part.conditions if c.operator not in EXCLUSIONS for value in c.values]
        said = sought[0] if sought else part.words
        if any(mentions(said, value) if sought else same(said, value) for value in wanted.values):
            return 1.0
        return await self.evaluator.is_meant(said, wanted)

    async def _weeded(self, part: Part, form: Form, chosen: set[str]) -> Part:
        """A small model makes a search for words out of any chat: "it's raining", in the opening hours."""
        is_exempt = part.state == "confirmed" or part.source.hard or not part.columns.isdisjoint(form)
        named = {condition.attribute for condition in values_named(part.words, self.catalogue)}
        was_not_read = part.state == "unread" and not (part.fault or named)  # no reading has seen to it
        if is_exempt or was_not_read or named - chosen or not self._is_vague(part):
            return part
        chance = await self._matters(part, chosen)
        return part if chance >= 0.5 else part.confirmed((), 1 - chance)

    async def _matters(self, part: Part, chosen: set[str]) -> float:
        """Words about a column whose value is `chosen` only give the reason for it."""
        evaluator, is_ban = self.evaluator, part.fault == EXCLUDES_NOTHING
        if part.columns and part.columns <= fields(self.catalogue).keys():  # which the form left open
            chance = await evaluator.is_insisted_on(part)
        elif await evaluator.topic(part) in chosen and not is_ban:
            return 0.0
        else:
            chance = await evaluator.matters(part)
        if chance < 0.5 and (is_ban or self._is_found(part)):  # an allergy by another name, or a real feature
            return float(await evaluator.is_need(part) > 1 - SURE)
        return chance

    def _is_found(self, part: Part) -> bool:
        """It seeks the person's own words, and some row has them."""
        sought = (c for c in part.conditions if c.operator not in EXCLUSIONS)
        own = (c for c in sought if any(mentions(part.source.text, value) for value in c.values))
        return any(condition.judge(self.catalogue)[0].any() for condition in own)

    def _is_vague(self, part: Part) -> bool:
        """No reading has made anything firm of it, and it holds no number that awaits a bound."""
        has_number = part.state == "unread" and quantities(part.words)
        return not has_number and all(self._is_loose(meaning, part) for meaning in part.distinct)

    def _is_loose(self, meaning: Meaning, part: Part) -> bool:
        return is_loose(meaning, part.source, self.catalogue)

    def _rows(self, meaning: Meaning) -> Mask:
        rows: Mask = np.all([constraint.judge(self.catalogue)[0] for constraint in meaning], 0)
        return rows


def is_loose(meaning: Meaning, source: Text, catalogue: Catalogue) -> bool:
    """It only searches for words that are no value of the catalogue, and excludes none that were said."""

    def is_firm(condition: Condition) -> bool:
        attribute = catalogue.attributes[condition.attribute]
        if attribute.kind != "text":
            return True
        said = [value for value in condition.values if mentions(source.text, value)]
        if (condition.operator in EXCLUSIONS or attribute.is_category) and any(
            attribute.contains(value).any() for value in said
        ):
            return True
        return any(len(v.split()) <= LONGEST_VALUE and attribute.equals(v).any() for v in condition.values)

    return not any(is_firm(condition) for constraint in meaning for condition in constraint.alternatives)
