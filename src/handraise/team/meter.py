"""Counts what the models use, and holds it under the daily caps."""

import math
import threading
from dataclasses import dataclass

from handraise.errors import QuestionError
from handraise.models.base import Model, Reply, Request
from handraise.store import spending
from handraise.store.database import Database
from handraise.team.settings import Settings


class Meter:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._most_tokens = math.inf if settings.daily_tokens is None else settings.daily_tokens
        self._most_money = math.inf if settings.daily_spend is None else settings.daily_spend
        self.capped = min(self._most_tokens, self._most_money) < math.inf
        self._lock = threading.Lock()
        self._unsaved = (0, 0)

    def __call__(self, model: Model) -> Model:
        return _Metered(model.name, model, self)

    def count(self, prompt: int, completion: int) -> None:
        with self._lock:
            self._unsaved = (self._unsaved[0] + prompt, self._unsaved[1] + completion)

    def save(self) -> None:
        with self._lock:
            unsaved, self._unsaved = self._unsaved, (0, 0)
        if any(unsaved):
            self.charge(spending.today(), *unsaved)

    def charge(self, day: int, prompt: int, completion: int, *, refuse: bool = False) -> None:
        money = (prompt * self._settings.input_price + completion * self._settings.output_price) / 1e6
        with self._database.write() as connection:
            tokens, money = spending.spend(connection, day, prompt + completion, money)
            if refuse and (tokens > self._most_tokens or money > self._most_money):
                cap = "--daily-tokens" if tokens > self._most_tokens else "--daily-spend"
                raise QuestionError(f"today's {cap} is used up; run again tomorrow (UTC) or raise it")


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
        day, used = spending.today(), (0, 0)
        most = (sum(len(m["content"].encode()) // 2 + 16 for m in request.messages), request.max_tokens)
        self.meter.charge(day, *most, refuse=True)
        try:
            reply = await self.model.reply(request)
            used = (reply.prompt_tokens, reply.completion_tokens)
            return reply
        finally:
            self.meter.charge(day, used[0] - most[0], used[1] - most[1])
