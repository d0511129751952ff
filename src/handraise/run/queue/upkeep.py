"""What follows from new answers and from time: stored results, overdue tickets, and a file's next wave."""

from collections.abc import Callable

from handraise.home import Home
from handraise.run.answers import apply_news
from handraise.run.config import RunConfig
from handraise.run.queue.thread import LoopThread
from handraise.run.queue.watchers import Watchers
from handraise.run.queue.worker import TICK
from handraise.run.releasing import release_overdue
from handraise.run.waves import due_batches, next_wave
from handraise.settings.service import ServiceSettings
from handraise.store import home_state, jobs, questions, uploads


class Upkeep:
    def __init__(
        self,
        home: Home,
        settings: ServiceSettings,
        watchers: Watchers,
        ring: Callable[[], None],
        drafts_uploads: bool,
    ) -> None:
        """`ring` tells the workers that there may be new jobs."""
        self.thread = LoopThread("upkeep")
        self._home, self._database, self._watchers, self._ring = home, home.database, watchers, ring
        self._deadline = settings.deadline if settings.on_overdue == "release" else None
        self._drafts_uploads = drafts_uploads
        self._seen, self._at_work = self._database.moment(), set[str]()

    async def run(self) -> None:
        await self.thread.repeat(self._step, TICK)

    async def _step(self) -> None:
        self._tell_watchers()
        self._free_abandoned_jobs()
        apply_news(self._home)
        if self._deadline and (released := release_overdue(self._home, self._deadline)):
            self._watchers.tell(released)
            self.thread.ring()
        for config, batch in due_batches(self._home):
            await self._open_wave(config, batch)
        self._ring()

    def _tell_watchers(self) -> None:
        """Another process may have taken the answers, or have had the turns."""
        names = self._watchers.names()
        with self._database.read() as connection:
            moment, at_work = home_state.moment(connection), jobs.unfinished(connection, names)
            answered = questions.answered_since(connection, self._seen.answer) if names else set()
        self._watchers.tell(
            answered | (self._at_work - at_work) if moment.general == self._seen.general else None
        )
        self._seen, self._at_work = moment, at_work
        self._home.clear_stale_files()

    def _free_abandoned_jobs(self) -> None:
        with self._database.read() as connection:
            dead = jobs.abandoned(connection)
        if dead:
            with self._database.write() as connection:
                jobs.release(connection, dead)

    async def _open_wave(self, config: RunConfig, batch: str) -> None:
        """An upload gets a turn with the agents. Another file is decided on the drafts that it has."""
        with self._database.read() as connection:
            upload = uploads.of_run(connection, config.id)
            if upload and jobs.get(connection, "upload", upload.id):
                return
        if upload and self._drafts_uploads:
            with self._database.write(durable=False) as connection:
                uploads.enqueue(connection, upload.id)
        else:
            await next_wave(self._home, config, batch)
