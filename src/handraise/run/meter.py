"""Counts what the models use, and holds it under the daily caps."""

import asyncio
import math
import threading
import time
from dataclasses import dataclass

from handraise import clock
from handraise.errors import QuestionError
from handraise.models.base import Model, Reply, Request
from handraise.settings.team import Settings
from handraise.store import spending
from handraise.store.database import Database


class Meter:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._most_tokens = math.inf if settings.daily_tokens is None else settings.daily_tokens
        self._most_money = math.inf if settings.daily_spend is None else settings.daily_spend
        self.capped = min(self._most_tokens, self._most_money) < math.inf
        self._lock = threading.Lock()
        self._unsaved, self._next_save = (0, 0), 0.0
        self.unsettled: set[object] = set()
        """The calls that hold a reservation."""
        self.settled = 0

    def __call__(self, model: Model) -> Model:
        return _Metered(model.name, model, self)

    def count(self, prompt: int, completion: int) -> None:
        with self._lock:
            self._unsaved = (self._unsaved[0] + prompt, self._unsaved[1] + completion)
        if time.monotonic() > self._next_save:
            self.save()

    def save(self) -> None:
        with self._lock:
            unsaved, self._unsaved, self._next_save = self._unsaved, (0, 0), time.monotonic() + 1
        if any(unsaved):
            self.charge(clock.today(), *unsaved)

    async def reserve(self, day: int, prompt: int, completion: int) -> None:
        """Charge the most that a call can use. If that does not fit, wait for other calls to settle."""
        while cap := self.charge(day, prompt, completion, within_caps=True):
            if not self.unsettled:
                raise QuestionError(f"today's {cap} is used up; run again tomorrow (UTC) or raise it")
            settled = self.settled
            while self.unsettled and self.settled == settled:
                await asyncio.sleep(0.02)

    def charge(self, day: int, prompt: int, completion: int, *, within_caps: bool = False) -> str | None:
        """With `within_caps`, a charge that would pass a cap is not made, and the cap is named."""
        money = self._settings.money(prompt, completion)
        with self._database.write() as connection:
            tokens, total = spending.spend(connection, day, prompt + completion, money)
            if not within_caps or (tokens <= self._most_tokens and total <= self._most_money):
                return None
            connection.rollback()
        return "--daily-tokens" if tokens > self._most_tokens else "--daily-spend"


@dataclass
class _Metered:
    name: str
    model: Model
    meter: Meter

    async def reply(self, request: Request) -> Reply:
        if not self.meter.capped:
            reply = await self.model.reply(request)
            self.meter.count(reply.prompt_tokens, reply.completion_tokens)
            return reply
        # Reserve the most that the call can use, so that calls at once cannot pass the cap together.
        day, used = clock.today(), (0, 0)
        most = (sum(len(m["content"].encode()) // 2 + 16 for m in request.messages), request.max_tokens)
        await self.meter.reserve(day, *most)
        self.meter.unsettled.add(call := object())
        try:
            reply = await self.model.reply(request)
            used = (reply.prompt_tokens, reply.completion_tokens)
            return reply
        finally:
            self.meter.unsettled.remove(call)
            self.meter.settled += 1
            self.meter.charge(day, used[0] - most[0], used[1] - most[1])
