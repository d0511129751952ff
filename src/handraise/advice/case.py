"""One request from its reading to its advice, with no store: the team adds memory and experts."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Self

from handraise.advice import clarifying
from handraise.advice.catalogue.search import Search
from handraise.advice.grounds import AsPublished, Unverified
from handraise.advice.inquiry import Inquiry
from handraise.advice.loop import Loop, best_of
from handraise.advice.memory import Note
from handraise.advice.person import PersonModel
from handraise.advice.reading.parts import Explanation
from handraise.advice.roles import NOTHING, Roles
from handraise.advice.types import Advice, Check, Method, Source, Trial, Wish
from handraise.advice.words import fold

UNVERIFIED = "The facts are unverified: there is no catalogue to check them against."


class AdviceCase:
    def __init__(self, loop: Loop) -> None:
        self._loop, self._ground, self.wish = loop, loop.ground, loop.wish
        self.trials: list[Trial] = []

    @classmethod
    async def open(
        cls,
        wish: Wish,
        search: Search | None,
        roles: Roles,
        person: PersonModel,
        method: Method,
        trust: float = 0.5,
        seed: int = 0,
        explanations: Sequence[Explanation] = (),
    ) -> Self:
        """Read the request. `search` is the catalogue's, if there is one."""
        ground: AsPublished | Inquiry | Unverified
        chance = random.Random(f"{seed} {wish.text()}")
        if method.paper:
            ground = AsPublished(roles, wish, search, method)
        elif search:
            ground = Inquiry(search, wish, roles, method, explanations, chance)
            await ground.interpretation.read(wish)
        else:
            ground = Unverified(roles, wish, trust)
        return cls(Loop(wish, ground, roles, person, method, chance))

    async def is_possible(self) -> bool:
        return await self._ground.ready()

    async def work(self, notes: Sequence[Note] = ()) -> Advice | None:
        """The advice, or None if the loop has stalled."""
        self.trials = await replace(self._loop, notes=notes).run()
        if self._loop.method.paper:
            refused = fold(self.trials[-1].recommendation).startswith(fold(NOTHING))
            return self.nothing() if refused else self._recommend(self.trials[-1], "team")
        source: Source = "team" if self._loop.roles.seats else "catalogue"
        if self.trials and (best := best_of(self.trials)).sound:
            return self._recommend(best, source)
        objects = self.trials and self.trials[-1].item
        if objects and isinstance(self._ground, Inquiry) and await self.is_possible():
            self._ground.give_up()
        return None if await self.is_possible() else self.nothing()

    async def from_expert(self, text: str, source: Source) -> Advice:
        """An expert is trusted on the facts, but is held to the catalogue and to what code can check."""
        ground = self._ground
        if isinstance(ground, Inquiry):
            finding = ground.examine_any(text)
        elif isinstance(ground, Unverified) and await ground.declines(text):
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
        ground = self._ground
        for _ in range(self._loop.method.iterations):
            if not (isinstance(ground, Inquiry) and await ground.ready()):
                break
            trial = self._loop.trial(await ground.examine(ground.offer(())[1][0]))
            if trial.sound:
                return self._recommend(trial, "catalogue")
            await ground.reflect()
        return self.nothing()

    def drafts(self) -> list[str]:
        """What to show an expert."""
        ranked = sorted(self.trials, key=lambda trial: trial.merit, reverse=True)
        texts = self._ground.offer(())[0] or [trial.recommendation for trial in ranked]
        return list(dict.fromkeys(filter(None, texts)))

    def waiting(self, ticket: str) -> Advice:
        return replace(self._advice("waiting", self._unjudged()), ticket=ticket)

    def nothing(self) -> Advice:
        """No recommendation: either nothing fits, or the person must say what they meant."""
        advice, ground = self._advice("none", self._unjudged()), self._ground
        if advice.reading and advice.reading.doubt:
            return replace(advice, status="unsure", clarify=clarifying.question(advice.reading))
        if isinstance(ground, Inquiry) and not ground.is_possible:
            nearest = ground.near_misses()
            relax = nearest[0].unmet if nearest else ()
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
        return self._ground.checks() if isinstance(self._ground, Inquiry | Unverified) else ()

    def _recommend(self, trial: Trial, source: Source) -> Advice:
        advice = self._advice("recommended", trial.checks)
        return replace(
            advice,
            recommendation=trial.recommendation,
            item=trial.item,
            confidence=trial.confidence,
            shown_confidence=trial.shown_confidence,
            acceptance=trial.acceptance,
            source=source,
            name=trial.name,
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
            verified=isinstance(ground, Inquiry),
            notes=ground.interpretation.notes() if isinstance(ground, Inquiry) else (UNVERIFIED,),
            tokens=roles.tokens,
            trials=tuple(self.trials),
            reading=ground.interpretation.reading if isinstance(ground, Inquiry) else None,
        )
