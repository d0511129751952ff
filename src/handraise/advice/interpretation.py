"""One request's reading while it is being worked on: its parts, the rows that they lead to, and any doubt."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from handraise.advice import clarifying, written
from handraise.advice.catalogue import Catalogue, Mask
from handraise.advice.cross_check import CrossCheck
from handraise.advice.evaluator import Evaluator
from handraise.advice.reading.exact import is_bare_name
from handraise.advice.reading.parts import Doubt, Explanation, Meaning, Part, Reading, Text
from handraise.advice.reading.reader import Reader
from handraise.advice.selection import Selection
from handraise.advice.types import Wish

NO_MODEL = "With no model, only constraints such as 'price <= 100' and the catalogue's exact values are read."


class Interpretation:
    def __init__(
        self,
        catalogue: Catalogue,
        open_rows: Mask,
        reader: Reader,
        evaluator: Evaluator | None,
        memory: Sequence[Explanation],
        asks: bool,
    ) -> None:
        """`memory` is what the person has explained before. Unless it `asks`, the first reading stands."""
        self.catalogue, self.reader, self._asks = catalogue, reader, asks
        self._memory, self._cross_check = memory, CrossCheck(catalogue, evaluator) if evaluator else None
        self.parts: list[Part] = []
        self.texts: list[Text] = []
        self.doubt: Doubt | None = None
        self.selection = Selection(catalogue, self.parts, open_rows)
        self._unclear_answer = ""

    @property
    def reading(self) -> Reading:
        return Reading(tuple(self.parts), tuple(self.texts), self.doubt)

    async def read(self, wish: Wish) -> None:
        """The texts that earlier advice has not read, or has read for columns that are now gone."""
        earlier = wish.reading or Reading()
        stale = {part.source for part in earlier.parts if not all(map(self._still_holds, part.meanings))}
        known = [text for text in earlier.texts if text not in stale]
        new = [text for text in dict.fromkeys(self._texts_of(wish)) if text not in known]
        read = await asyncio.gather(*(self._read(text, wish) for text in new))
        kept = [part for part in earlier.parts if part.source not in stale]
        self.texts = known + new
        self.add(*kept, *(self._as_explained(part) for parts in read for part in parts))
        if earlier.doubt and earlier.doubt.answer and not stale:
            await self._read_answer(earlier.doubt)

    def _texts_of(self, wish: Wish) -> Iterator[Text]:
        yield from (Text(text, hard) for text, hard in wish.stated)
        yield Text(wish.request)
        for rejection in wish.rejections:
            if rejection.reason.strip():
                facts = self.catalogue.facts_of(rejection.item or {})
                yield Text(rejection.reason, rejected=tuple(facts.items()))

    async def _read(self, source: Text, wish: Wish) -> list[Part]:
        parts = await self.reader.read(source)
        is_label = wish.stated and source == Text(wish.request) and is_bare_name(source.text, self.catalogue)
        if is_label and not self.reader.has_model:
            return [replace(part, state="confirmed") if part.is_open else part for part in parts]
        return await self._cross_check.run(source, parts) if self._cross_check else parts

    def _as_explained(self, part: Part) -> Part:
        meaning = self._recalled(part, in_doubt=False)
        return part if meaning is None else part.explained(meaning)

    def _recalled(self, part: Part, in_doubt: bool) -> Meaning | None:
        meaning = clarifying.recalled(part, self._memory, in_doubt)
        return meaning if self._still_holds(meaning or ()) else None

    async def _read_answer(self, doubt: Doubt) -> None:
        """Other words take a part's place only if they ask for something. Or else the question stands."""
        source = self.parts[doubt.place].source
        parts = await self.reader.read(replace(source, text=doubt.answer))
        if any(part.meaning for part in parts) and not any(part.state == "unread" for part in parts):
            self.change(doubt.place, *(replace(p, source=source, state="read") for p in parts if p.meaning))
        else:
            self.doubt, self._unclear_answer = replace(doubt, answer=""), doubt.answer

    def _still_holds(self, meaning: Meaning) -> bool:
        with suppress(KeyError, ValueError):
            return all(len(constraint.judge(self.catalogue)) for constraint in meaning)
        return False

    def change(self, place: int, *parts: Part) -> None:
        self.parts[place : place + 1] = parts
        self.selection = Selection(self.catalogue, self.parts, self.selection.open)

    def add(self, *parts: Part) -> None:
        self.change(len(self.parts), *parts)

    def ask(self, place: int, *also: Meaning) -> None:
        """Raise a doubt about a part, unless the person has settled the same one before."""
        part = self.parts[place]
        if (meaning := self._recalled(part, in_doubt=True)) is not None:
            is_as_read = part.distinct == [meaning]
            self.change(place, part.explained(meaning) if is_as_read else part.confirmed(meaning, 1))
        elif self._asks:
            self.doubt = Doubt(place, clarifying.options_for(part, self.catalogue, also))
        else:
            self.change(place, part.explained(part.meaning))

    def notes(self) -> tuple[str, ...]:
        conditions = (condition for part in self.parts for condition in part.conditions)
        notes = [slip for condition in conditions for slip in written.slips(condition, self.catalogue)]
        if unchecked := [part.words for part in self.parts if part.state == "confirmed" and not part.meaning]:
            notes.append(f"Not checked: {'; '.join(unchecked)}.")
        if self._unclear_answer:
            notes.append(f"The answer “{self._unclear_answer[:200]}” was not understood.")
        if self.doubt and not self.reader.has_model:
            notes.append(NO_MODEL)
        return tuple(dict.fromkeys(notes))
