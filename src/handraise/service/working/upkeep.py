"""What follows from new answers and from time: overdue tickets, a file's next wave, and learning."""

import time
from contextlib import closing

from sqlalchemy import select

from handraise.experts.inbox import InboxExpert
from handraise.questions.types import digest
from handraise.service.asking.watchers import Watchers
from handraise.service.engine import LoopThread
from handraise.service.working.jobs import job_of
from handraise.service.working.overdue import Overdue
from handraise.service.working.study import TICK, Study
from handraise.service.working.study_process import StudyProcess
from handraise.store import episodes, leases, lessons, spending, tables, tickets
from handraise.store.database import Database
from handraise.team.running.batch import reopen
from handraise.team.running.job import Job
from handraise.team.running.scheduler import Scheduler
from handraise.team.team import Team

LARGE = 1_000
"""From so many lessons on, learning has a process of its own."""
CHORES_EVERY = 2.0


def is_large(database: Database) -> bool:
    with database.read() as connection:
        return lessons.last_lesson(connection) >= LARGE


class Upkeep:
    def __init__(self, team: Team, watchers: Watchers, overdue: Overdue) -> None:
        self.engine = LoopThread("upkeep")
        self._home, self._database, self._scope = team.home, team.home.database, team.settings.scope
        self._watchers, self._overdue = watchers, overdue
        self._study = Study(self._home, self._scope, team.settings.frozen, watchers.tell)
        self._process = StudyProcess(self._home, self._scope, team.settings.frozen)
        self._role = f"learning {digest(self._scope, team.settings.frozen, sorted(self._home.own_kinds))}"
        """Of the services that would learn the same, one does. The others take up its versions."""
        self._is_large, self._learns, self._next_chores = False, False, 0.0
        self._waves: dict[str, object] = {}

    async def run(self) -> None:
        self._next_chores = 0.0
        with closing(leases.Post(self._database)) as post:
            try:
                await self.engine.repeat(lambda: self._step(post), TICK)
            finally:
                self._stop_learning()

    async def _step(self, post: leases.Post) -> None:
        if time.monotonic() >= self._next_chores:
            self._home.clear_stale_files()
            with self._database.read() as connection:
                worker = post.name(connection)
            self._learns = leases.take(self._database, self._role, worker)
            self._next_chores = time.monotonic() + CHORES_EVERY
        if released := self._overdue.release_some():
            self._watchers.tell(released)
            self.engine.ring()
        await self._open_waves()
        if self._learns:
            await self._learn()
        else:
            self._stop_learning()

    def _stop_learning(self) -> None:
        self._process.stop()
        self._study.save()

    async def _learn(self) -> None:
        if not (self._is_large or self._home.own_kinds):  # no other process could load a user's objects
            self._is_large = is_large(self._database)
        if self._is_large:
            self._study.save()
            self._process.keep_running()
        else:
            await self._study.step()

    async def _open_waves(self) -> None:
        """Decide a file's held questions again once half of its wave is dealt with, calling no model."""
        with self._database.read() as connection:
            held = episodes.batches_with_held(connection)
            batches = [name for name in held if not episodes.is_leased(connection, name)]
        for name in batches:
            if (job := job_of(self._home, name, self._scope)) is None or job.terms.stream or job.terms.paper:
                continue
            out, waiting, _ = wave = self._wave(name)
            if 2 * out <= waiting and self._waves.get(name) != wave:
                with leases.worker(self._database) as worker:
                    if batch := reopen(self._database, worker, name):
                        await Scheduler(Job(self._home, job.terms), batch, InboxExpert()).run()
                        self._waves[name] = self._wave(name)

    def _wave(self, batch: str) -> tuple[int, int, int]:
        """The tickets that hold the batch's next wave back, its waiting episodes, and the day of the caps."""
        episode, ticket = tables.episodes.c, tables.tickets.c
        query = (
            select(ticket.closed, ticket.unreadable)
            .join_from(tables.episodes, tables.tickets, episode.question == ticket.question)
            .where(episode.stage == "waiting", episode.batch == batch)
        )
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        out = sum(row.closed is None and tickets.SKIPPED not in row.unreadable for row in rows)
        return out, len(rows), spending.today()
