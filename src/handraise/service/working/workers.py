"""Takes due submissions and hints from the store, and gives each its turn with the team."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection
from sqlalchemy import Row as Stored

from handraise.errors import UnavailableError
from handraise.questions.types import Question, Row
from handraise.service.asking.intake import RETRIES, ROW, origin_of
from handraise.service.asking.watchers import Watchers
from handraise.service.engine import LoopThread, log, told
from handraise.service.working.hinting import try_hint, with_hints
from handraise.service.working.jobs import HurriedJob, job_of
from handraise.service.working.overdue import Overdue
from handraise.service.working.recent import Recent
from handraise.store import hints, leases, questions, submissions
from handraise.store.database import get_fact, set_fact
from handraise.store.scopes import scope_of
from handraise.team.running.batch import Application, item_of
from handraise.team.running.scheduler import Progress
from handraise.team.tasks import known_tasks, task_of
from handraise.team.team import Team
from handraise.team.wiring import Pipeline

TICK = 0.25
"""Seconds between looks at what other processes have written."""
GRACE = 5.0
"""Seconds for which a shutdown lets turns finish. The rest resume at the next start."""
LONGEST_BACKOFF = 600
SERVE = "serve"
"""The queue of the service that has the inbox, and so takes its hints."""
TAKEN_UP = "answers taken up"
LONGEST_OUTCOME = 600
"""Characters. It is indexed, and PostgreSQL limits an index's entries."""
Claim = tuple[Stored[Any], str]
"""A row, and the name under which it was leased."""


class Workers:
    def __init__(self, team: Team, queue: str, watchers: Watchers, overdue: Overdue) -> None:
        self.engine = LoopThread("workers")
        self._team, self._home, self._database = team, team.home, team.home.database
        self._watchers, self._overdue, self._recent = watchers, overdue, Recent()
        self._at_once = max(64, 4 * team.settings.concurrency)
        self._queue = queue
        self._turns: set[asyncio.Task[None]] = set()
        self._next_look, self._at_rest = 0.0, set[str]()
        self._seen: questions.Pulse | None = None

    async def run(self) -> None:
        async with AsyncExitStack() as stack:
            self._post = stack.enter_context(closing(leases.Post(self._database)))
            if self._team.has_model:
                await stack.enter_async_context(self._team.using_models())
            with suppress(asyncio.CancelledError):
                await self.engine.repeat(self._step, TICK)
            await self._stop()

    def warm_up(self) -> None:
        """Load what the latest callers' next questions will need."""
        home_scope = self._team.settings.scope
        for batch in reversed(self._database.fact("runs", [])) if self._team.has_model else ():
            if (job := job_of(self._home, batch, home_scope)) and job.terms.stream:
                HurriedJob(self._home, job.terms, None, job.scope, home_scope, self._recent).snapshot()

    def look_now(self) -> None:
        self._next_look = 0.0
        self.engine.ring()

    async def _stop(self) -> None:
        if turns := set(self._turns):
            await asyncio.wait(turns, timeout=GRACE)
        for turn in turns:
            turn.cancel()
        await asyncio.gather(*turns, return_exceptions=True)
        self._recent.close()
        self._recent = Recent()

    async def _step(self) -> None:
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + TICK / 2
            for hint, worker in await asyncio.to_thread(self._look):
                self._start(self._try(hint, worker))
        if self._team.has_model and (room := self._at_once - len(self._turns)) > 0:
            for stored, worker in await asyncio.to_thread(self._claim, room):
                self._start(self._turn(stored, worker))

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._turns.add(turn := asyncio.create_task(work))
        turn.add_done_callback(self._ended)

    def _ended(self, turn: asyncio.Task[None]) -> None:
        if len(self._turns) >= self._at_once:
            self.engine.ring()
        self._turns.discard(turn)

    def _look(self) -> list[Claim]:
        """Pass new answers on, free what dead workers held, and claim the untried hints."""
        with self._database.read() as connection:
            at_rest = submissions.at_rest(connection, self._watchers.names())
            self._watchers.tell(at_rest - self._at_rest)  # another process may have had their turns
            self._at_rest = at_rest
            pulse, dead = questions.pulse(connection), submissions.abandoned(connection)
            if pulse == self._seen and not dead and not self._untried(connection):
                return []
        with self._database.write() as connection:
            seen = self._seen or questions.Pulse(*get_fact(connection, TAKEN_UP, ()))
            pulse, news = questions.pulse(connection), questions.answered_since(connection, seen.answer)
            for content in questions.general_since(connection, seen.general).values():
                news.update(
                    submissions.questions_of(connection, submissions.submissions.c.content == content)
                )
            submissions.nudge(connection, news)
            set_fact(connection, TAKEN_UP, pulse)
            submissions.release(connection, dead)
            worker = self._post.name(connection)
            for hint in (untried := self._untried(connection)):
                hints.change(connection, hint.id, lease=worker)
        self._seen = pulse
        self._watchers.tell(news)
        return [(hint, worker) for hint in untried]

    def _untried(self, connection: Connection) -> list[Stored[Any]]:
        return hints.free(connection) if self._queue == SERVE else []

    def _claim(self, room: int) -> list[Claim]:
        with self._database.read() as connection:
            if not submissions.free(connection, self._queue, 1):
                return []
        with self._database.write(durable=False) as connection:
            claimed, worker = submissions.free(connection, self._queue, room), self._post.name(connection)
            submissions.change(connection, [stored.id for stored in claimed], lease=worker)
        return [(stored, worker) for stored in claimed]

    def _prepare(self, question: Question, caller: str) -> tuple[Pipeline, HurriedJob]:
        pipeline, name, home_scope = self._team.pipeline(), task_of(question), self._team.settings.scope
        tasks = {name: known_tasks(self._database)[name]}
        terms = pipeline.terms(tasks, scope_of(home_scope, caller), origin_of(caller), stream=True)
        policy = pipeline.roster.policy
        return pipeline, HurriedJob(self._home, terms, policy, question.scope, home_scope, self._recent)

    def _load(self, stored: Stored[Any]) -> tuple[Row, Pipeline, HurriedJob]:
        row = ROW.validate_json(stored.body)
        row = replace(row, id=stored.id, question=with_hints(self._home, row.question))
        return row, *self._prepare(row.question, stored.caller)

    async def _turn(self, stored: Stored[Any], worker: str) -> None:
        ending: dict[str, Any] = {"due": None, "error": None}

        def progress(report: Progress) -> None:
            if report.asked:  # its ticket is out, though an expert or further drafts may keep the turn going
                self._watchers.tell([stored.id])

        try:
            row, pipeline, job = await asyncio.to_thread(self._load, stored)
            application = Application([row], pipeline.first_state(job, row), key=stored.id)
            scheduler = await pipeline.work(job, {item_of(row): application}, progress)
            if scheduler.batch.at("waiting"):
                self._overdue.consider(stored.question)
        except Exception as error:
            ending["error"] = told(error)
            if isinstance(error, UnavailableError) and stored.retries:
                pause = min(2 ** (RETRIES - stored.retries), LONGEST_BACKOFF)
                ending |= {"due": time.time() + pause, "retries": stored.retries - 1}
        await self._finish(worker, lambda connection: submissions.finish(connection, stored, **ending))
        self._watchers.tell([stored.id])

    async def _finish(self, worker: str, record: Callable[[Connection], None]) -> None:
        """A lease lasts as long as this process, so it must be given back even after a full disk."""

        def write() -> None:
            with self._database.write() as connection:
                if not leases.is_lost(connection, worker):  # or else the work is taken up again
                    record(connection)

        while True:
            try:
                return await asyncio.to_thread(write)
            except UnavailableError as error:
                log.error("%s", error)
                await asyncio.sleep(2)

    async def _try(self, hint: Stored[Any], worker: str) -> None:
        try:
            outcome = await try_hint(self._home, hint, lambda question: self._prepare(question, ""))
        except Exception as error:
            outcome = f"The team could not try the hint: {told(error)}"
        outcome = outcome[:LONGEST_OUTCOME]
        await self._finish(worker, lambda connection: hints.change(connection, hint.id, outcome=outcome))
        self._watchers.tell([hint.question])
