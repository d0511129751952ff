"""What a recommendation is held against where code has no catalogue to check it by: a model's word."""

import asyncio
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from handraise.advice import written
from handraise.advice.catalogue import Catalogue
from handraise.advice.catalogue.quantities import quantities
from handraise.advice.catalogue.search import Search
from handraise.advice.constraints import Condition
from handraise.advice.roles import NOTHING, Roles
from handraise.advice.types import Check, Method, Wish
from handraise.advice.words import fold, mentions

RIGHT_FROM = 0.7
EXPERT_TRUST = 0.9
"""The chance that an expert's recommendation is good, where no catalogue can confirm it."""
OPTIONS_UNFILTERED = 10


@dataclass(frozen=True, slots=True)
class Finding:
    recommendation: str
    item: Mapping[str, Any] | None
    right: bool
    checks: tuple[Check, ...]
    confidence: float
    usable: bool = True
    """False for what no verdict can make right: nothing said, or no such row."""
    name: str | None = None


class Ground(Protocol):
    exhaustive: bool
    """No option meets more constraints than those offered, so the first sound trial is the best."""

    async def ready(self) -> bool:
        """Whether there is anything to try."""
        return True

    async def reflect(self) -> str:
        """Learn from a trial that was judged wrong, and say what was wrong with it."""
        return "It was judged incorrect."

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


@dataclass(frozen=True, slots=True)
class Criterion:
    text: str
    hard: bool
    conditions: tuple[Condition, ...] = ()
    """The alternatives, if it is spelt out."""

    def check(self, score: float | None) -> Check:
        spelt = " or ".join(map(str, self.conditions))
        understood = f"{spelt}, on a value from the model" if spelt else "judged by the model"
        return Check(self.text, self.hard, None if score is None else score > 0.5, understood)


class Unverified(Ground):
    """With no catalogue the model evaluates, a constraint at a time, so reflection knows which failed."""

    exhaustive = False

    def __init__(self, roles: Roles, wish: Wish, trust: float) -> None:
        """`trust` is the chance that a recommendation is good, given that the evaluator is sure of it."""
        self._roles, self._wish, self._trust = roles, wish, trust
        self._rejected = {fold(rejection.recommendation) for rejection in wish.rejections}
        self._criteria = [Criterion(text, hard, written.parse(text, None)) for text, hard in wish.stated]
        if quantities(wish.request):  # a bound deserves a verdict of its own
            self._criteria.append(Criterion(wish.request, True))
        reasons = dict.fromkeys(rejection.reason.strip() for rejection in wish.rejections)
        self._criteria += [Criterion(f"Answers the objection: {r}", True) for r in reasons if r]

    def offer(self, tried: Sequence[str]) -> tuple[list[str], list[str]]:
        return [], []

    def identify(self, said: str) -> str:
        return fold(said)

    def checks(self, scores: Sequence[float | None] = ()) -> tuple[Check, ...]:
        return tuple(map(Criterion.check, self._criteria, scores or [None] * len(self._criteria)))

    async def examine(self, said: str) -> Finding:
        if not said or fold(said) in self._rejected:
            return Finding(said, None, False, self.checks(), 0.0, usable=False)
        right, scores = await asyncio.gather(
            _is_right(self._roles, self._wish.request, said),
            asyncio.gather(*(self._score(said, criterion) for criterion in self._criteria)),
        )
        hard = (score or 0.0 for score, c in zip(scores, self._criteria, strict=True) if c.hard)
        return Finding(
            said, None, right >= RIGHT_FROM, self.checks(scores), self._trust * right * math.prod(hard)
        )

    async def examine_trusted(self, said: str) -> Finding:
        """An expert's word outranks the model's. It fails only on a value that the expert gave."""
        checks = []
        for criterion in self._criteria:
            score = await self._compare(said, criterion, quoted=True) if criterion.conditions else None
            check = criterion.check(score)
            checks.append(
                replace(check, met=True, understood="judged by the expert") if score is None else check
            )
        return Finding(said, None, True, tuple(checks), EXPERT_TRUST)

    async def declines(self, said: str) -> bool:
        """Asked both ways, so that a model that always says yes, or no, cannot void an expert's answer."""
        if fold(said).strip(".!") in ("none", fold(NOTHING)):
            return True
        refuses, names = await asyncio.gather(
            self._roles.verdict(said, "Does it only say that there is nothing to recommend?"),
            self._roles.verdict(said, "Does it name something to choose?"),
        )
        return (refuses or 0.0) > 0.5 and names is not None and names < 0.5

    async def _score(self, said: str, criterion: Criterion) -> float | None:
        if criterion.conditions:
            return await self._compare(said, criterion)
        return await self._roles.verdict(said, f'Does it meet the condition "{criterion.text}"?')

    async def _compare(self, said: str, criterion: Criterion, quoted: bool = False) -> float | None:
        """The model states each value, and code compares. With `quoted`, only values that are in the text."""
        verdicts = []
        for condition in criterion.conditions:
            value = await self._roles.value(said, condition.attribute)
            verdicts.append(None if quoted and not mentions(said, value) else _meets(value, condition))
        return 1.0 if any(verdicts) else None if None in verdicts else 0.0


def _meets(value: str, condition: Condition) -> bool | None:
    try:
        met, known = condition.judge(Catalogue([{"name": "it", condition.attribute: value}]))
    except (KeyError, ValueError):  # no value, or none to compare
        return None
    return bool(met[0]) if known[0] else None


class AsPublished(Ground):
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
        item, name = None, None
        if self._search and (rows := named_rows(said, self._search.catalogue, self._rows)):
            catalogue, row = self._search.catalogue, rows[0]
            said, item, name = catalogue.describe(row), catalogue.item(row), catalogue.name(row)
        if not self._method.evaluates:
            return Finding(said, item, True, (), 0.5, name=name)
        wanted = "; ".join(text for text, _ in self._wish.stated) or self._wish.request
        right, agrees = await asyncio.gather(
            _is_right(self._roles, self._wish.request, said),
            self._roles.verdict(said, f'Does it meet all of these preferences: "{wanted}"?'),
        )
        check = Check(wanted, True, None if agrees is None else agrees > 0.5, "judged by the model")
        return Finding(said, item, right >= RIGHT_FROM, (check,), right * (agrees or 0.0), name=name)


async def _is_right(roles: Roles, request: str, said: str) -> float:
    return await roles.verdict(said, f'Is it a factually correct answer to the request "{request}"?') or 0.0
