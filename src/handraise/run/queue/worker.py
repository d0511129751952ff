"""Takes due jobs from the queue, and gives each its turn with the team."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import closing, suppress
from functools import partial

from handraise.errors import InputError, RefusedError, UnavailableError, log
from handraise.home import Home
from handraise.run.queue.thread import LoopThread, told
from handraise.store import jobs, leases, submissions
from handraise.store.database import Connection, Locks, Stored
from handraise.store.jobs import JobKind

TICK = 0.25
"""Seconds between looks at what other processes have written."""
GRACE = 5.0
"""Seconds for which a shutdown lets turns finish. The rest resume at the next start."""
LONGEST_BACKOFF, RETRY_SECONDS = 600, 60

Handlers = Mapping[JobKind, Callable[[Stored], Awaitable[None]]]
"""The kinds that come first are taken first."""


class QueueWorker:
    def __init__(
        self,
        name: str,
        home: Home,
        queue: str,
        handlers: Handlers,
        at_once: int,
        ended: Callable[[Stored], None],
    ) -> None:
        """`ended` hears of each turn, once that is on disk."""
        self.thread = LoopThread(name)
        self._home, self._database, self.queue = home, home.database, queue
        self._handlers, self._at_once, self._ended = handlers, at_once, ended
        self._turns: set[asyncio.Task[None]] = set()
        self._worker: leases.LastingWorker | None = None
        self._taking_in: set[object] = set()
        """The writes on other threads that are claiming a job for this one."""

    async def run(self) -> None:
        with closing(leases.LastingWorker(self._database)) as worker:
            self._worker = worker
            with suppress(asyncio.CancelledError):
                await self.thread.repeat(partial(self._step, worker), TICK)
            self._worker = None
            if turns := set(self._turns):
                await asyncio.wait(turns, timeout=GRACE)
            for turn in turns:
                turn.cancel()
            await asyncio.gather(*turns, return_exceptions=True)

    def has_work(self) -> bool:
        with self._database.read() as connection:
            return bool(self._turns or jobs.count_due(connection, self.queue, self._handlers))

    async def take_in(self, store: Callable[[Connection], Stored | None], locks: Locks) -> None:
        """Carry out a write that may add a job, and claim that too if there is room."""
        if self._room <= 0 or (worker := self._worker) is None:
            await self._home.write(store, locks=locks)
            self.thread.ring()
            return

        def store_and_claim(connection: Connection) -> tuple[list[Stored], str]:
            claimed = [job] if (job := store(connection)) else []
            jobs.claim(connection, claimed, name := worker.name(connection))
            return claimed, name

        def begin(written: asyncio.Task[tuple[list[Stored], str]]) -> None:
            if not (written.cancelled() or written.exception()):
                self._begin(*written.result())
            self._taking_in.discard(written)

        self._taking_in.add(writing := asyncio.create_task(self._home.write(store_and_claim, locks=locks)))
        writing.add_done_callback(lambda _: self.thread.soon(partial(begin, writing)))
        await asyncio.shield(writing)  # a claimed job must get its turn, even if its caller has left

    @property
    def _room(self) -> int:
        return self._at_once - len(self._turns) - len(self._taking_in)

    async def _step(self, worker: leases.LastingWorker) -> None:
        if (room := self._room) <= 0:
            return
        with self._database.read() as connection:
            if not jobs.free(connection, self.queue, self._handlers, 1):
                return

        def claim(connection: Connection) -> tuple[list[Stored], str]:
            claimed = jobs.free(connection, self.queue, self._handlers, room, to_claim=True)
            jobs.claim(connection, claimed, name := worker.name(connection))
            return claimed, name

        self._begin(*await self._home.write(claim, locks=(), durable=False))

    def _begin(self, claimed: list[Stored], worker: str) -> None:
        for job in claimed:
            self._turns.add(turn := asyncio.create_task(self._turn(job, worker)))
            turn.add_done_callback(self._make_room)

    def _make_room(self, turn: asyncio.Task[None]) -> None:
        if self._room <= 0:
            self.thread.ring()
        self._turns.discard(turn)

    async def _turn(self, job: Stored, worker: str) -> None:
        ending: Callable[[Connection], bool | None] = partial(jobs.finish, job=job)
        try:
            await self._handlers[job.kind](job)
        except Exception as error:
            is_outage = isinstance(error, UnavailableError) and not isinstance(error, RefusedError)
            pause = _pause_after(error, job)
            ending = partial(jobs.fail, job=job, error=told(error), pause=pause, is_outage=is_outage)

        def record(connection: Connection) -> bool:
            """Returns whether the job is done. One whose lease is lost is taken up again."""
            return not leases.is_lost(connection, worker) and bool(ending(connection))

        while True:  # a lease lasts as long as this process, so it must be given back even after a full disk
            try:
                if not await self._home.write(record, locks=job.question and [job.question], durable=False):
                    self.thread.ring()
                return self._ended(job)
            except UnavailableError as error:
                log.error("%s", error)
                await asyncio.sleep(2)


def _pause_after(error: Exception, job: Stored) -> float | None:
    """Until the job is tried again. None if it is not."""
    if job.retries is None:
        return None if isinstance(error, InputError) else RETRY_SECONDS
    if isinstance(error, UnavailableError) and job.retries:
        return float(min(2 ** (submissions.RETRIES - job.retries), LONGEST_BACKOFF))
    return None
