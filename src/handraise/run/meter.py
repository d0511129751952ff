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
from handraise.run.spans import traced_call
from handraise.settings.team import Settings
from handraise.store import spending
from handraise.store.database import Database

BLOCK, BLOCK_SHARE = 64, 0.01
"""A process reserves for so many further calls at once, but at most this share of what a cap has left."""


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
        self._block = _Block()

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
                if not self._block.settle(day, needed.prompt - prompt, reservation.completion - completion):
                    self._give_back()
            finally:
                self._unsettled.remove(call)
                self._settled += 1

    def _try_reserving(self, day: int, need: Need) -> Reservation | None:
        """None if other calls may yet give tokens back. With none under way, a call takes what is left."""
        if self._block.draw(day, need):
            return Reservation(need.most)
        self._give_back()
        with self._database.write(locks=[spending.RESERVING]) as connection:
            tokens, spent, _ = spending.spent_on(connection, day)
            room, cap = self._room(tokens, spent, need.prompt)
            if room < need.most and self._unsettled:
                return None
            refusal = QuestionError(f"today's {cap} is used up; run again tomorrow (UTC) or raise it")
            if room < need.least:
                raise refusal
            completion, further = int(min(room, need.most)), self._further_calls(tokens, spent, need)
            money = self._settings.money(need.prompt, completion)
            spending.spend(connection, day, (1 + further) * (need.prompt + completion), (1 + further) * money)
        self._block.begin(day, further * need.prompt, further * completion)
        return Reservation(completion, refusal=refusal)

    def _further_calls(self, tokens: int, money: float, need: Need) -> int:
        """How many like this one a block is for, given the day's totals. Near a cap, none."""
        price = self._settings.money(need.prompt, need.most)
        by_tokens = (self._most_tokens - tokens) / max(1, need.prompt + need.most)
        by_money = (self._most_money - money) / price if price else math.inf
        return int(min(BLOCK, BLOCK_SHARE * max(0, min(by_tokens, by_money))))

    def _give_back(self) -> None:
        for day, (prompt, completion) in self._block.empty().items():
            if prompt or completion:
                self._charge(day, -prompt, -completion)

    def _room(self, tokens: int, money: float, prompt: int) -> tuple[float, str]:
        """The tokens that may follow this prompt, given the day's totals, and the cap that limits them."""
        left, price = self._most_money - money - self._settings.money(prompt, 0), self._settings.money(0, 1)
        affordable = left / price if price else math.copysign(math.inf, left)
        return min((self._most_tokens - tokens - prompt, "--daily-tokens"), (affordable, "--daily-spend"))

    def _charge(self, day: int, prompt: int, completion: int) -> None:
        with self._database.write(locks=()) as connection:
            spending.spend(connection, day, prompt + completion, self._settings.money(prompt, completion))


class _Block:
    """The tokens that a process has reserved in the database, and has yet to give to a call."""

    def __init__(self) -> None:
        self._lock, self._spare = threading.Lock(), dict[int, tuple[int, int]]()
        """By day: for prompts, and for completions."""
        self._calls = self._size = 0

    def begin(self, day: int, prompt: int, completion: int) -> None:
        """A call has reserved this much beyond its own need."""
        with self._lock:
            self._calls, self._size = self._calls + 1, prompt + completion
            self._add(day, prompt, completion)

    def draw(self, day: int, need: Need) -> bool:
        with self._lock:
            prompt, completion = self._spare.get(day, (-1, -1))
            if is_enough := need.prompt <= prompt and need.most <= completion:
                self._calls += 1
                self._add(day, -need.prompt, -need.most)
        return is_enough

    def settle(self, day: int, prompt: int, completion: int) -> bool:
        """Take what a call left unused. Returns whether the block may be kept: an idle process keeps none."""
        with self._lock:
            self._calls -= 1
            spare = self._add(day, prompt, completion)
            return self._calls > 0 and min(spare) >= 0 and sum(spare) <= 2 * self._size

    def empty(self) -> dict[int, tuple[int, int]]:
        with self._lock:
            spare, self._spare = self._spare, {}
        return spare

    def _add(self, day: int, prompt: int, completion: int) -> tuple[int, int]:
        before = self._spare.get(day, (0, 0))
        self._spare[day] = (before[0] + prompt, before[1] + completion)
        return self._spare[day]


@dataclass
class _Metered:
    name: str
    model: Model
    meter: Meter

    async def reply(self, request: Request) -> Reply:
        return await traced_call(self.name, request, self._reply(request))

    async def _reply(self, request: Request) -> Reply:
        if isinstance(self.model, ReservingModel):
            return await self.model.reply_within(request, self.meter.reserve)
        need = Need(most_prompt_tokens(request), request.max_tokens, request.max_tokens)
        async with self.meter.reserve(lambda: need) as reservation:
            reply = await self.model.reply(request)
            reservation.used = (reply.prompt_tokens, reply.completion_tokens)
        return reply
