"""The loop's ground where there is a catalogue. Code chooses the rows, and writes the advice from one."""

import random
from collections.abc import Sequence

import numpy as np

from handraise.advice.catalogue.search import Search
from handraise.advice.evaluator import Evaluator, Look
from handraise.advice.grounds import Finding, Ground, named_rows
from handraise.advice.interpretation import Interpretation
from handraise.advice.reading.parts import Explanation
from handraise.advice.reading.reader import Reader
from handraise.advice.reflection import Review
from handraise.advice.roles import Roles
from handraise.advice.selection import Selection
from handraise.advice.settling import Settling
from handraise.advice.types import Check, Method, Option, Wish
from handraise.advice.words import fold

OPTIONS, NEAREST = 5, 3


class Inquiry(Ground):
    exhaustive = True

    def __init__(
        self,
        search: Search,
        wish: Wish,
        roles: Roles,
        method: Method,
        memory: Sequence[Explanation],
        chance: random.Random,
    ) -> None:
        self._search, self._catalogue = search, search.catalogue
        self._query = "\n".join([wish.request, *wish.require, *wish.prefer])
        still_open = search.everything.copy()
        for rejection in wish.rejections:
            still_open[self._catalogue.rows_like(rejection.item) if rejection.item else []] = False
        reader = Reader(self._catalogue, roles, method.readings)
        evaluates = method.evaluates and reader.has_model
        evaluator = Evaluator(self._catalogue, roles, method.noise, chance) if evaluates else None
        state = Interpretation(self._catalogue, still_open, reader, evaluator, memory, method.asks)
        reflects = method.reflects and reader.has_model
        self.interpretation, self._settling = state, Settling(state, evaluator, reflects)
        self._review = Review(state, evaluator, reflects) if evaluator else None
        self._offered: tuple[Selection, list[int]] | None = None
        self._was_listed = False

    @property
    def _selection(self) -> Selection:
        return self.interpretation.selection

    @property
    def is_possible(self) -> bool:
        return bool(self._selection.best.any())

    async def ready(self) -> bool:
        """If there is no row to try, either nothing fits or the interpretation has a doubt."""
        await self._settling.run()
        return self.is_possible and not self.interpretation.doubt

    @property
    def _rows(self) -> list[int]:
        if not (self._offered and self._offered[0] is self._selection):
            self._offered = self._selection, self._search.best(self._query, self._selection.best, OPTIONS)
        return self._offered[1]

    def offer(self, tried: Sequence[str]) -> tuple[list[str], list[str]]:
        """A row that was tried and that the revised reading still leads to is looked at again."""
        rows = [row for row in self._rows if self._describe(row) in tried][:1] or self._rows
        return [*map(self._describe, rows)], list(dict.fromkeys(map(self._catalogue.name, rows)))

    def identify(self, said: str) -> str:
        return "".join(map(str, named_rows(said, self._catalogue, self._rows)[:1]))

    async def examine(self, said: str) -> Finding:
        rows = named_rows(said, self._catalogue, self._rows)
        self._was_listed = bool(rows)
        if not rows:
            return Finding(said, None, False, self.checks(), 0.0, usable=False)
        if not self._review:
            return self._finding(rows[0], True, ())
        return self._finding(rows[0], await self._review.passes(rows[0]), self._review.looks)

    async def reflect(self) -> str:
        if self._review and self._was_listed:
            return await self._review.reflect()
        return "It is not one of the options."

    def give_up(self) -> None:
        """The trials are used up, and the evaluator still objects."""
        if self._review:
            self._review.give_up()

    def examine_any(self, said: str) -> Finding:
        """An expert may name any row, and outranks the evaluator."""
        title, text = self._catalogue.title, fold(said)
        codes = [code for code, cell in enumerate(title.cells) if cell and fold(cell[0][:80]) in text]
        candidates = [*self._rows, *np.flatnonzero(np.isin(title.codes, codes)).tolist()]
        rows = named_rows(said, self._catalogue, candidates)
        rows.sort(key=lambda row: (not self._selection.fitting[row], self._describe(row) != said))
        if not rows or not self._selection.open[rows[0]]:
            return Finding(said, None, False, self.checks(), 0.0, usable=False)
        return self._finding(rows[0], True, ())

    def _finding(self, row: int, right: bool, looks: Sequence[Look]) -> Finding:
        """The confidence is the row's share of the votes, with half a vote more on each side."""
        votes = [vote for part in self.interpretation.parts for vote in part.votes]
        votes += [look.chance for look in looks]
        confidence = (sum(votes) + 0.5) / (len(votes) + 1) if votes else 1.0
        confidence *= bool(self._selection.fitting[row])
        item, name = self._catalogue.item(row), self._catalogue.name(row)
        return Finding(self._describe(row), item, right, self.checks(row), confidence, name=name)

    def checks(self, row: int | None = None) -> tuple[Check, ...]:
        unread = (part for part in self.interpretation.parts if part.is_open and not part.meaning)
        return (
            *(check for check, _ in self._selection.checks(row)),
            *(Check(part.words, part.source.hard is not False, None) for part in unread),
        )

    def near_misses(self) -> tuple[Option, ...]:
        """The rows that break the fewest hard constraints, and their bounds by the least."""
        rows, distance = self._selection.nearest(), self._selection.distance_to_bounds()
        rows = rows & (distance <= max(sorted(distance[rows])[:NEAREST], default=0))
        found = self._search.best(self._query, rows, NEAREST)
        return tuple(map(self._near_miss, sorted(found, key=lambda row: distance[row])))

    def _near_miss(self, row: int) -> Option:
        checks, facts = self._selection.checks(row), self._catalogue.facts(row)
        unmet = [(check, c) for check, c in checks if check.hard and not check.met and not c.is_extreme]
        return Option(
            self._describe(row),
            self._catalogue.item(row),
            unmet=tuple(dict.fromkeys(check.text for check, _ in unmet)),
            title=self._catalogue.name(row),
            missed={each.attribute: facts.get(each.attribute) for _, c in unmet for each in c.alternatives},
        )

    def _describe(self, row: int) -> str:
        wanted = [condition.attribute for part in self.interpretation.parts for condition in part.conditions]
        return self._catalogue.describe(row, wanted)
