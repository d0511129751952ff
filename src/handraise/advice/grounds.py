"""What a recommendation is held against: a catalogue's rows, or a model's word."""

import asyncio
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from handraise.advice.catalogue import Catalogue, Mask
from handraise.advice.constraints import CERTAINTY, Condition, Constraint, Wording, slips
from handraise.advice.reading.reader import Reading, stated, still_open
from handraise.advice.roles import NOTHING, Roles
from handraise.advice.search import Search
from handraise.advice.types import Check, Method, Option, Wish
from handraise.advice.words import fold

RIGHT_FROM = 0.7
EXPERT_TRUST = 0.9
"""The chance that an expert's recommendation is good, where no catalogue can confirm it."""
OPTIONS, NEAREST = 5, 3
OPTIONS_UNFILTERED = 10
UNREAD_WORD, LEAST_READ = 0.98, 0.85
"""Each word of the request that was not understood may have been a constraint."""
UNREAD_HEAD = 0.7
"""The more so if it names the thing that is wanted."""


@dataclass(frozen=True, slots=True)
class Finding:
    recommendation: str
    item: Mapping[str, Any] | None
    right: bool
    checks: tuple[Check, ...]
    confidence: float
    usable: bool = True
    """False for what no verdict can make right: nothing said, or no such row."""


class Ground(Protocol):
    exhaustive: bool
    """No option meets more constraints than those offered, so the first sound trial is the best."""

    def offer(self, tried: Sequence[str]) -> tuple[list[str], list[str]]:
        """The options to show the actor, and the replies that name them."""
        ...

    def identify(self, said: str) -> str:
        """Equal for replies that recommend the same thing, and empty for one that recommends nothing."""
        ...

    async def examine(self, said: str) -> Finding: ...


def named_rows(said: str, catalogue: Catalogue, rows: Sequence[int]) -> list[int]:
    """Those of the rows whose name comes first in a text, and of such names the longest."""
    text, places = fold(said), {}
    for row in rows:
        name = fold(catalogue.name(row))
        if name in text and (found := re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)):
            places[row] = (found.start(), -len(name))
    first = min(places.values(), default=None)
    return [row for row, place in places.items() if place == first]


class Grounded:
    """Code checks everything, and writes the recommendation from the row, so nothing can be invented."""

    exhaustive = True

    def __init__(self, search: Search, wish: Wish, reading: Reading) -> None:
        self._search, self._catalogue, self._reading = search, search.catalogue, reading
        self._query, self._constraints = (
            "\n".join([wish.request, *wish.require, *wish.prefer]),
            reading.constraints,
        )
        self._verdicts = [search.judge(constraint.conditions) for constraint in self._constraints]
        self._open = still_open(search, wish)
        self._hard = [
            (c, met) for c, (met, _) in zip(self._constraints, self._verdicts, strict=True) if c.hard
        ]
        self.fitting: Mask = np.logical_and.reduce([self._open, *(met for _, met in self._hard)])
        best = _most([met for met, _ in self._verdicts], self.fitting)
        best = _most([search.judge([leaning])[0] for leaning in reading.leanings], best)
        self._offered = search.best(self._query, best, OPTIONS)
        conditions = (c for each in self._constraints for c in each.conditions)
        self._wanted = [c.attribute for c in conditions if isinstance(c, Condition)]

    def offer(self, tried: Sequence[str]) -> tuple[list[str], list[str]]:
        rows = [row for row in self._offered if self._describe(row) not in tried] or self._offered
        return [*map(self._describe, rows)], list(dict.fromkeys(map(self._catalogue.name, rows)))

    def identify(self, said: str) -> str:
        return "".join(map(str, named_rows(said, self._catalogue, self._offered)[:1]))

    async def examine(self, said: str) -> Finding:
        return self._finding(said, named_rows(said, self._catalogue, self._offered))

    def examine_any(self, said: str) -> Finding:
        """An expert may name any row."""
        title, text = self._catalogue.title, fold(said)
        codes = [code for code, cell in enumerate(title.cells) if cell and cell[0][:80] in text]
        rows = named_rows(
            said, self._catalogue, [*self._offered, *np.flatnonzero(np.isin(title.codes, codes)).tolist()]
        )
        return self._finding(
            said, sorted(rows, key=lambda row: (not self.fitting[row], self._describe(row) != said))
        )

    def _finding(self, said: str, rows: Sequence[int]) -> Finding:
        if not rows or not self._open[rows[0]]:
            return Finding(said, None, False, self.checks(None), 0.0, usable=False)
        row, unsaid = rows[0], self._unsaid(rows[0])
        read = max(LEAST_READ, UNREAD_WORD ** len(unsaid))
        read *= 1 if self._reading.heads.isdisjoint(unsaid) else UNREAD_HEAD
        confidence = read * math.prod(CERTAINTY[c.how] for c, _ in self._hard) * bool(self.fitting[row])
        return Finding(self._describe(row), self._catalogue.item(row), True, self.checks(row), confidence)

    def warnings(self) -> tuple[str, ...]:
        written = (c for each in self._constraints if each.how == "structured" for c in each.conditions)
        return tuple(slip for condition in written for slip in slips(condition, self._catalogue))

    def unchecked(self, item: Mapping[str, Any]) -> list[str]:
        """The request's words that became no constraint and that the row does not say."""
        return self._unsaid(self._catalogue.rows_like(item)[0])

    def _unsaid(self, row: int) -> list[str]:
        unread = dict.fromkeys(self._reading.unread)  # a row may hold a number for any reason
        return [word for word in unread if word[0].isdigit() or not self._search.saying(word)[row]]

    def checks(self, row: int | None = None) -> tuple[Check, ...]:
        return tuple(
            Check(
                c.text,
                c.hard,
                None if row is None or not (met[row] or broken[row]) else bool(met[row]),
                c.understood,
            )
            for c, (met, broken) in zip(self._constraints, self._verdicts, strict=True)
        )

    def near_misses(self) -> tuple[tuple[str, ...], tuple[Option, ...]]:
        """The fewest hard constraints to relax, and the rows that break the fewest."""
        near = _most([met for _, met in self._hard], self._open)
        rows = self._search.best(self._query, near, NEAREST)
        options = tuple(
            Option(
                self._describe(row),
                self._catalogue.item(row),
                tuple(constraint.text for constraint, met in self._hard if not met[row]),
            )
            for row in rows
        )
        return (options[0].unmet if options else ()), options

    def _describe(self, row: int) -> str:
        return self._catalogue.describe(row, self._wanted)


def _most(masks: Sequence[Mask], among: Mask) -> Mask:
    """Those rows that are in the most masks."""
    counts = sum(masks, np.zeros(len(among), int))
    most: Mask = among & (counts == counts[among].max(initial=0))
    return most


class Unverified:
    """With no catalogue the model evaluates, a constraint at a time, so reflection knows which failed."""

    exhaustive = False

    def __init__(self, roles: Roles, wish: Wish, reading: Reading, trust: float) -> None:
        """`trust` is the chance that a recommendation is good, given that the evaluator is sure of it."""
        self._roles, self._wish, self._constraints, self._trust = roles, wish, reading.constraints, trust
        self._rejected = {fold(rejection.recommendation) for rejection in wish.rejections}

    def offer(self, tried: Sequence[str]) -> tuple[list[str], list[str]]:
        return [], []

    def identify(self, said: str) -> str:
        return fold(said)

    def checks(self, scores: Sequence[float | None] = ()) -> tuple[Check, ...]:
        return tuple(map(self._check, self._constraints, scores or [None] * len(self._constraints)))

    def _check(self, constraint: Constraint, score: float | None) -> Check:
        understood = constraint.understood + ", on a value from the model" * bool(constraint.conditions)
        return Check(constraint.text, constraint.hard, None if score is None else score > 0.5, understood)

    async def examine(self, said: str) -> Finding:
        if not said or fold(said) in self._rejected:
            return Finding(said, None, False, self.checks(), 0.0, usable=False)
        right, scores = await asyncio.gather(
            _is_right(self._roles, self._wish.request, said), self._scores(said)
        )
        hard = (score or 0.0 for score, c in zip(scores, self._constraints, strict=True) if c.hard)
        return Finding(
            said, None, right >= RIGHT_FROM, self.checks(scores), self._trust * right * math.prod(hard)
        )

    async def examine_trusted(self, said: str) -> Finding:
        """An expert's word outranks the model's, though code still compares what is structured."""
        checks = []
        for c in self._constraints:
            score = await self._score(said, c) if c.conditions else 1.0
            check = self._check(c, score)
            checks.append(check if c.conditions else replace(check, understood="judged by the expert"))
        return Finding(said, None, True, tuple(checks), EXPERT_TRUST)

    async def _scores(self, said: str) -> list[float | None]:
        return await asyncio.gather(*(self._score(said, constraint) for constraint in self._constraints))

    async def _score(self, said: str, constraint: Constraint) -> float | None:
        if not constraint.conditions:
            return await self._roles.verdict(said, f'Does it meet the condition "{constraint.text}"?')
        [condition] = constraint.conditions
        assert not isinstance(condition, Wording)
        value = await self._roles.value(said, condition.attribute)
        claimed = Catalogue([{condition.attribute: value}, {condition.attribute: "0"}])
        met, known = condition.judge(claimed)
        return float(met[0]) if known[0] else None


class AsPublished:
    """The authors' evaluator: one call for the facts and one for all the preferences, checked by no code.

    Given a catalogue, the actor sees the rows most like the request, and the evaluator the chosen row.
    """

    exhaustive = False

    def __init__(self, roles: Roles, wish: Wish, search: Search | None, method: Method) -> None:
        self._roles, self._wish, self._search, self._method = roles, wish, search, method
        shown = wish.text(method.shows_constraints)
        self._rows = search.best(shown, search.everything, OPTIONS_UNFILTERED) if search else []

    def offer(self, tried: Sequence[str]) -> tuple[list[str], list[str]]:
        if not self._search:
            return [], []
        catalogue = self._search.catalogue
        names = [*dict.fromkeys(map(catalogue.name, self._rows)), *[NOTHING] * self._method.may_refuse]
        return [*map(catalogue.describe, self._rows)], names

    def identify(self, said: str) -> str:
        return fold(said)

    async def examine(self, said: str) -> Finding:
        item = None
        if self._search and (rows := named_rows(said, self._search.catalogue, self._rows)):
            said, item = self._search.catalogue.describe(rows[0]), self._search.catalogue.item(rows[0])
        if not self._method.evaluates:
            return Finding(said, item, True, (), 0.5)
        wanted = "; ".join(text for text, _ in stated(self._wish)) or self._wish.request
        right, agrees = await asyncio.gather(
            _is_right(self._roles, self._wish.request, said),
            self._roles.verdict(said, f'Does it meet all of these preferences: "{wanted}"?'),
        )
        check = Check(wanted, True, None if agrees is None else agrees > 0.5, "judged by the model")
        return Finding(said, item, right >= RIGHT_FROM, (check,), right * (agrees or 0.0))


async def _is_right(roles: Roles, request: str, said: str) -> float:
    return await roles.verdict(said, f'Is it a factually correct answer to the request "{request}"?') or 0.0
