"""Counts what the models use, and holds it under the daily caps."""

import asyncio
import math
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from handraise import clock
from handraise.errors import QuestionError
from handraise.models.base import Model, Reply, Request
from handraise.models.budget import Need, Reservation, ReservingModel, most_prompt_tokens
from handraise.settings.team import Settings
from handraise.store import spending
from handraise.store.database import Database


class Meter:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._most_tokens = math.inf if settings.daily_tokens is None else settings.daily_tokens
        self._most_money = math.inf if settings.daily_spend is None else settings.daily_spend
        self._capped = min(self._most_tokens, self._most_money) < math.inf
        self._lock = threading.Lock()
        self._unsaved, self._next_save = (0, 0), 0.0
        self._unsettled: set[object] = set()
        """The calls that hold a reservation."""
        self._settled = 0

    def __call__(self, model: Model) -> Model:
        return _Metered(model.name, model, self)

    def _count(self, prompt: int, completion: int) -> None:
        with self._lock:
            self._unsaved = (self._unsaved[0] + prompt, self._unsaved[1] + completion)
        if time.monotonic() > self._next_save:
            self.save()

    def save(self) -> None:
        with self._lock:
            unsaved, self._unsaved, self._next_save = self._unsaved, (0, 0), time.monotonic() + 1
        if any(unsaved):
            self._charge(clock.today(), *unsaved)

    @asynccontextmanager
    async def reserve(self, need: Callable[[], Need]) -> AsyncIterator[Reservation]:
        """Charge the most that a call can use while it runs, so that calls at once keep under a cap."""
        if not self._capped:
            yield (uncapped := Reservation(need().most))
            self._count(*uncapped.used)
            return
        day = clock.today()
        while (reservation := self._try_reserving(day, needed := need())) is None:
            settled = self._settled
            while self._unsettled and self._settled == settled:
                await asyncio.sleep(0.02)
        self._unsettled.add(call := object())
        try:
            yield reservation
        finally:
            prompt, completion = reservation.used
            try:
                self._charge(day, prompt - needed.prompt, completion - reservation.completion)
            finally:
                self._unsettled.remove(call)
                self._settled += 1

    def _try_reserving(self, day: int, need: Need) -> Reservation | None:
        """None if other calls may yet give tokens back. With none under way, a call takes what is left."""
        with self._database.write() as connection:
            room, cap = self._room(*spending.spend(connection, day, 0, 0), need.prompt)
            if room < need.most and self._unsettled:
                return None
            refusal = QuestionError(f"today's {cap} is used up; run again tomorrow (UTC) or raise it")
            if room < need.least:
                raise refusal
            completion = int(min(room, need.most))
            money = self._settings.money(need.prompt, completion)
            spending.spend(connection, day, need.prompt + completion, money)
        return Reservation(completion, refusal=refusal)

    def _room(self, tokens: int, money: float, prompt: int) -> tuple[float, str]:
        """The tokens that may follow this prompt, given the day's totals, and the cap that limits them."""
        left, price = self._most_money - money - self._settings.money(prompt, 0), self._settings.money(0, 1)
        affordable = left / price if price else math.copysign(math.inf, left)
        return min((self._most_tokens - tokens - prompt, "--daily-tokens"), (affordable, "--daily-spend"))

    def _charge(self, day: int, prompt: int, completion: int) -> None:
        with self._database.write() as connection:
            spending.spend(connection, day, prompt + completion, self._settings.money(prompt, completion))


@dataclass
class _Metered:
    name: str
    model: Model
    meter: Meter

    async def reply(self, request: Request) -> Reply:
        if isinstance(self.model, ReservingModel):
            return await self.model.reply_within(request, self.meter.reserve)
        need = Need(most_prompt_tokens(request), request.max_tokens, request.max_tokens)
        async with self.meter.reserve(lambda: need) as reservation:
            reply = await self.model.reply(request)
            reservation.used = (reply.prompt_tokens, reply.completion_tokens)
        return reply
