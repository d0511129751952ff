"""A team at work for applications. Its truth is in the database, so a kill loses nothing acknowledged."""

import asyncio
import sys
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import Any, TypeVar

from handraise.errors import HandraiseError
from handraise.service.asking.feedback import Receipt, take_feedback
from handraise.service.asking.intake import BacklogError, Intake
from handraise.service.asking.outcomes import SubmissionResult, outcome_of
from handraise.service.asking.watchers import Watchers
from handraise.service.review.review import Review
from handraise.service.settings import ServiceSettings
from handraise.service.working.overdue import Overdue
from handraise.service.working.upkeep import Upkeep, is_large
from handraise.service.working.workers import SERVE, Workers
from handraise.store.scopes import scope_of
from handraise.team.arguments import check_name
from handraise.team.team import Team

T = TypeVar("T")
SWITCH_INTERVAL = 0.0003
"""A request gives up Python's lock at every query, and during a fit would wait the usual 5 ms for it."""
LOOK_AGAIN = 2.0
"""Seconds after which a waiting caller looks without being told, for what another service has done."""


class Service:
    """`caller` names an API key, and "" is the home's owner. Methods that are not async touch the disk."""

    def __init__(self, team: Team, settings: ServiceSettings | None = None, queue: str = SERVE) -> None:
        """Services that name one `queue` on one home share its work, so give them the same settings."""
        self.team, self.home, self.settings = team, team.home, settings or ServiceSettings()
        self._intake, self._watchers = Intake(team, queue, self.settings.max_backlog), Watchers()
        overdue = Overdue(self.home.database, self.settings)
        self._workers = Workers(team, queue, self._watchers, overdue)
        self._upkeep = Upkeep(team, self._watchers, overdue)
        self.review = Review(self.home, self.settings, self.wake)
        self._under_way = Counter[str]()
        self._stopping = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Work on what is due, whichever process took it in, until the block ends."""
        if self.team.has_model:
            await asyncio.to_thread(self.team.pipeline)  # a bad model or policy stops the start
        self._stopping = False
        workers, upkeep = self._workers, self._upkeep
        async with workers.engine.running(workers.run), upkeep.engine.running(upkeep.run):
            usual = sys.getswitchinterval()
            sys.setswitchinterval(SWITCH_INTERVAL)
            try:
                if is_large(self.home.database):
                    threading.Thread(target=self._warm_up, name="warm-up", daemon=True).start()
                yield
            finally:
                sys.setswitchinterval(usual)
                self.stop_waiting()

    def _warm_up(self) -> None:
        with suppress(HandraiseError):  # the request that needs it will say so
            self.review.warm_up()
            self._workers.warm_up()

    @property
    def is_running(self) -> bool:
        return self._workers.engine.is_running and self._upkeep.engine.is_running

    @property
    def can_draft(self) -> bool:
        """Whether a model is there to try a hint with."""
        return self.team.has_model and bool(self.team.roster.members)

    def submit(
        self,
        question: str,
        *,
        caller: str = "",
        user: str | None = None,
        idempotency_key: str | None = None,
        patient: bool = True,
        **fields: Any,
    ) -> str:
        """Store a question, and return its id. `fields` are a row's: `choices`, `context`, `hint` and so on.

        A `patient` one yields to the others, and is tried for half an hour while the models are unavailable.
        """
        id = self._intake.submit(question, fields, caller, user, idempotency_key, patient)
        self._workers.engine.ring()
        return id

    def result(self, id: str, *, caller: str | None = None) -> SubmissionResult:
        """By its id or its ticket's. With a `caller`, another's question is not found."""
        return outcome_of(self.home, id, caller, self.settings.deadline)

    async def wait(
        self, id: str, seconds: float, *, caller: str | None = None, team: float = 0
    ) -> SubmissionResult:
        """The result once it is final, or as it stands after `seconds`.

        While the team itself is still at work, the limit is `team` seconds if that is longer.
        """
        began, bell, is_watched = time.monotonic(), asyncio.Event(), False
        with ExitStack() as watches:
            watches.enter_context(self._watchers.watching(bell, id))
            while True:
                bell.clear()
                outcome = await asyncio.to_thread(self.result, id, caller=caller)
                left = began + max(seconds, team * outcome.working) - time.monotonic()
                if outcome.status != "waiting" or left <= 0 or self._stopping:
                    return outcome
                if not (is_watched or outcome.working):  # an answer may have come since, so look again
                    watches.enter_context(self._watchers.watching(bell, outcome.question_key))
                    id, is_watched = outcome.id, True
                    continue
                with suppress(TimeoutError):
                    async with asyncio.timeout(min(left, LOOK_AGAIN)):
                        await bell.wait()

    def feedback(
        self,
        id: str,
        correct: bool,
        *,
        answer: str | None = None,
        comment: str = "",
        caller: str | None = None,
    ) -> Receipt:
        """Record what an application says of an answer. A complaint goes to a reviewer."""
        return take_feedback(self.team, self.result(id, caller=caller), correct, answer, comment)

    async def with_team(
        self, work: Callable[[Team], Coroutine[Any, Any, T]], *, caller: str = "", user: str | None = None
    ) -> T:
        """Run something of the team's, such as `aadvise`, in a caller's scope and off the present loop."""
        check_name("user", user)
        team = self.team.within(scope_of(self.team.settings.scope, caller, user))

        async def counted() -> T:
            if self._under_way[caller] >= (most := self.settings.max_open):
                raise BacklogError(f"{most:,} of your requests are under way; try later")
            self._under_way[caller] += 1
            try:
                return await work(team)
            finally:
                self._under_way[caller] -= 1

        return await self._workers.engine.call(counted)

    def wake(self) -> None:
        """Call after any answer or hint. Without it they are noticed within a quarter of a second."""
        self._workers.look_now()
        self._upkeep.engine.ring()

    def stop_waiting(self) -> None:
        """Let every `wait` return what it has, so that a shutdown need not outlast them."""
        self._stopping = True
        self._watchers.tell()
