"""One request from its reading to its advice, with no store: the team adds memory and experts."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self

from handraise.advice.grounds import AsPublished, Grounded, Unverified
from handraise.advice.loop import Loop, best_of
from handraise.advice.memory import Note
from handraise.advice.person import PersonModel
from handraise.advice.reading.reader import Reader, read_alone
from handraise.advice.roles import NOTHING, Roles
from handraise.advice.types import Advice, Check, Method, Source, Trial, Wish
from handraise.advice.words import fold

_DECLINES = re.compile(
    r"(?:sorry\W+)?(?:(?:no|none|nothing|nowhere)(?:\W*$|[,.] (?!\d)| (?:of|such|fits|meets|that|is)\b)"
    r"|there (?:is|are) no|i (?:do not|don't) know)"
)
UNVERIFIED = "The facts are unverified: there is no catalogue to check them against."


class AdviceCase:
    def __init__(self, loop: Loop) -> None:
        self._loop, self._ground, self.wish = loop, loop.ground, loop.wish
        self.trials: list[Trial] = []

    @classmethod
    async def open(
        cls,
        wish: Wish,
        reader: Reader | None,
        roles: Roles,
        person: PersonModel,
        method: Method,
        trust: float = 0.5,
        seed: int = 0,
    ) -> Self:
        """Read the constraints. `reader` is the catalogue's, if there is one."""
        ground: AsPublished | Grounded | Unverified
        if method.paper:
            ground = AsPublished(roles, wish, reader.search if reader else None, method)
        elif reader:
            ground = Grounded(
                reader.search, wish, await reader.read(wish, roles.choose if roles.seats else None)
            )
        else:
            ground = Unverified(roles, wish, read_alone(wish), trust)
        return cls(Loop(wish, ground, roles, person, method, random.Random(f"{seed} {wish.text()}")))

    @property
    def is_possible(self) -> bool:
        return not isinstance(self._ground, Grounded) or bool(self._ground.fitting.any())

    async def work(self, notes: Sequence[Note] = ()) -> Advice | None:
        """The advice, or None if the loop has stalled."""
        if not self.is_possible:
            return self.nothing()
        self.trials = await replace(self._loop, notes=notes).run()
        if self._loop.method.paper:
            refused = fold(self.trials[-1].recommendation).startswith(fold(NOTHING))
            return self.nothing() if refused else self._recommend(self.trials[-1], "team")
        best = best_of(self.trials)
        return (
            self._recommend(best, "team" if self._loop.roles.seats else "catalogue") if best.sound else None
        )

    async def from_expert(self, text: str, source: Source) -> Advice:
        """An expert is trusted on the facts, but is held to the catalogue and to what code can check."""
        ground = self._ground
        if isinstance(ground, Grounded):
            finding = ground.examine_any(text)
        elif _DECLINES.match(fold(text)):
            advice = self._advice("none", self._unjudged())
            return replace(advice, source=source, notes=(f"The expert answered {text.strip()[:200]!r}.",))
        else:
            assert isinstance(ground, Unverified)
            finding = await ground.examine_trusted(text.strip())
        trial = self._loop.trial(finding, noisy=False)
        if trial.sound:
            return self._recommend(trial, source)
        unmet = "; ".join(check.text for check in trial.checks if check.hard and not check.met)
        fault = (
            f"is not shown to meet: {unmet}" if trial.right else "names no row of the catalogue that is open"
        )
        advice = await self.unaided()
        return replace(advice, notes=(*advice.notes, f"The expert's answer {text.strip()[:200]!r} {fault}."))

    async def unaided(self) -> Advice:
        """After a stall that no expert resolves. A row that code has checked is better than nothing."""
        if isinstance(self._ground, Grounded) and self.is_possible:
            trial = self._loop.trial(await self._ground.examine(self._ground.offer(())[1][0]))
            if trial.sound:
                return self._recommend(trial, "catalogue")
        return self.nothing()

    def drafts(self) -> list[str]:
        """What to show an expert."""
        ranked = sorted(self.trials, key=lambda trial: trial.merit, reverse=True)
        texts = self._ground.offer(())[0] or [trial.recommendation for trial in ranked]
        return list(dict.fromkeys(filter(None, texts)))

    def waiting(self, ticket: str) -> Advice:
        return replace(self._advice("waiting", self._unjudged()), ticket=ticket)

    def nothing(self) -> Advice:
        advice, ground = self._advice("none", self._unjudged()), self._ground
        if isinstance(ground, Grounded) and not self.is_possible:
            relax, nearest = ground.near_misses()
            why = (
                "No row is known to meet every hard constraint." if nearest else "Every row was turned down."
            )
            return replace(advice, relax=relax, nearest=nearest, notes=(*advice.notes, why))
        checks = best_of(self.trials).checks if self.trials else advice.constraints
        relax = tuple(check.text for check in checks if check.hard and not check.met and self.trials)
        return replace(
            advice, constraints=checks, relax=relax, notes=(*advice.notes, "No trial passed the checks.")
        )

    def _unjudged(self) -> tuple[Check, ...]:
        return self._ground.checks() if isinstance(self._ground, Grounded | Unverified) else ()

    def _recommend(self, trial: Trial, source: Source) -> Advice:
        advice = self._advice("recommended", trial.checks)
        words = (
            self._ground.unchecked(trial.item) if isinstance(self._ground, Grounded) and trial.item else []
        )
        return replace(
            advice,
            recommendation=trial.recommendation,
            item=trial.item,
            confidence=trial.confidence,
            shown_confidence=trial.shown_confidence,
            acceptance=trial.acceptance,
            source=source,
            notes=advice.notes + (f"Not checked: {', '.join(words)}.",) * bool(words),
        )

    def _advice(self, status: Literal["recommended", "none", "waiting"], checks: tuple[Check, ...]) -> Advice:
        ground, roles = self._ground, self._loop.roles
        return Advice(
            status,
            constraints=checks,
            iterations=len(self.trials),
            model_calls=roles.calls,
            request_id=self.wish.id,
            request=self.wish.request,
            acceptance_is_prior=self._loop.person.is_prior,
            verified=isinstance(ground, Grounded),
            notes=ground.warnings() if isinstance(ground, Grounded) else (UNVERIFIED,),
            tokens=roles.tokens,
            trials=tuple(self.trials),
        )
