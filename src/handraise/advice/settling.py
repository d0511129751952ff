"""Before a row is tried: takes up what readings left unread or differ on, and what rules rows out."""

from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from handraise.advice.constraints import ORDERS, Constraint
from handraise.advice.cross_check import is_loose
from handraise.advice.evaluator import SURE, Evaluator
from handraise.advice.interpretation import Interpretation
from handraise.advice.reading.parts import Meaning, Part
from handraise.advice.reading.reader import EXCLUDES_NOTHING
from handraise.advice.reading.spans import locate, overlap


@dataclass(frozen=True, slots=True)
class Settling:
    interpretation: Interpretation
    evaluator: Evaluator | None
    reflects: bool

    async def run(self) -> None:
        """Until the reading is firm, or the person must be asked. Each step moves one part on for good."""
        while self.interpretation.doubt is None and (step := next(self._steps(), None)):
            await step()

    def _steps(self) -> Iterator[Callable[[], Awaitable[None]]]:
        """What there is to do, the most pressing first."""
        parts, selection = self.interpretation.parts, self.interpretation.selection
        if not selection.is_hopeless:
            yield from (partial(self._take_up, place) for place, part in enumerate(parts) if part.is_open)
        if (disputed := selection.disputed()) is not None:
            yield partial(self._decide, disputed)
        if self.evaluator:
            yield from (partial(self._decide, p) for p, part in enumerate(parts) if self._is_complaint(part))
            unconfirmed = (place for place in selection.unmet() if parts[place].state == "read")
            yield from (partial(self._confirm, place, self.evaluator) for place in unconfirmed)

    def _is_complaint(self, part: Part) -> bool:
        """About one amount of a rejected row. Its direction gets a second opinion even if readings agree."""
        amounts = [
            c for c in part.conditions if self.interpretation.catalogue.attributes[c.attribute].is_ordered
        ]
        return (
            bool(part.source.rejected) and part.state == "read" and len(amounts) == len(part.conditions) == 1
        )

    async def _take_up(self, place: int) -> None:
        """Words that became no condition and are no small talk are read again, or go to the person."""
        state, part = self.interpretation, self.interpretation.parts[place]
        if self.reflects and part.fault != EXCLUDES_NOTHING:
            feedback = f'Give only the conditions in "{part.words}".' + f" Note: {part.fault}." * bool(
                part.fault
            )
            revised = await state.reader.revise(part.source, feedback)
            text, known = (
                part.source.text,
                {c for each in state.parts if each is not part for c in each.meaning},
            )
            span = locate(text, part.words)
            own = [c for new in revised or () if overlap(locate(text, new.words), span) for c in new.meaning]
            own = [c for c in own if not is_loose((c,), part.source, state.catalogue)]
            if meaning := tuple(constraint for constraint in own if constraint not in known):
                return state.change(place, replace(part, meanings=(meaning, part.meaning), state="read"))
            if own and part.state == "skipped":  # they only say again what other words say
                return state.change(place)
        return state.ask(place)

    async def _decide(self, place: int) -> None:
        """Readings differ on the row, and a sure second opinion may side with one."""
        state, part = self.interpretation, self.interpretation.parts[place]
        [(usual, votes)] = Counter(part.meanings).most_common(1)
        is_outvoted = len(part.distinct) > 1 and 2 * votes > len(part.meanings) and not part.source.rejected
        if is_outvoted and self._keeps_musts(part, usual) and not _has_bound(usual):
            return state.change(place, part.confirmed(usual, votes / len(part.meanings)))
        if self.evaluator and (self.reflects or len(part.distinct) == 1):
            chances = await self.evaluator.weigh(part)
            chance, meaning = max(zip(chances, part.distinct, strict=True), key=lambda each: each[0])
            if chance >= SURE and self._is_safe(place, meaning):
                return state.change(place, part.confirmed(meaning, chance))
        return state.ask(place)

    def _is_safe(self, place: int, meaning: Meaning) -> bool:
        """Only the person may drop or soften a must, choose among bounds, or have every row ruled out."""
        state, part = self.interpretation, self.interpretation.parts[place]
        leaves_rows = not _has_bound(meaning) and state.selection.best_if(place, meaning).any()
        return self._keeps_musts(part, meaning) and bool(part.source.rejected or leaves_rows)

    def _keeps_musts(self, part: Part, meaning: Meaning) -> bool:
        """It is a must, and admits no row that any reading excludes."""
        catalogue = self.interpretation.catalogue
        musts = [c.judge(catalogue)[0] for c in meaning if c.hard and not c.is_extreme]
        admitted = np.all([np.ones(len(catalogue), bool), *musts], 0)
        exclusions = (c for m in part.distinct for c in m if c.hard and _excludes(c))
        is_kept = (c.judge(catalogue)[0][admitted].all() for c in exclusions)
        return any(c.hard for c in meaning) and all(is_kept)

    async def _confirm(self, place: int, evaluator: Evaluator) -> None:
        """Before "nothing fits", or a row that misses a wish: is the part as firm as it was read?"""
        state, part = self.interpretation, self.interpretation.parts[place]
        catalogue, loose = state.catalogue, [c for c in part.conditions if c.operator == "has"]
        names_row = any(condition.attribute == catalogue.title.name for condition in loose)
        names_nothing = any(not condition.judge(catalogue)[0].any() for condition in loose)
        if names_row or names_nothing:  # "a plate" need not be the "Hummus plate", and "laptop" is no brand
            chance = await evaluator.matters(part)
            if names_row and chance < 0.5:
                return state.change(place, part.confirmed((), 1 - chance))
            if names_row or chance < 0.5:
                return state.ask(place)
        if part.source.hard is None and not part.source.rejected:
            optional = await evaluator.is_optional(part)
            if (optional if any(constraint.hard for constraint in part.meaning) else 1 - optional) >= SURE:
                return state.ask(place)
        return state.change(place, replace(part, state="confirmed"))


def _excludes(constraint: Constraint) -> bool:
    return any(condition.operator == "has no" for condition in constraint.alternatives)


def _has_bound(meaning: Meaning) -> bool:
    return any(c.operator in ORDERS for constraint in meaning for c in constraint.alternatives)
