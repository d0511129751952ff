"""Sends the digests that are due, for as long as the service runs."""

import asyncio

from handraise.inbox.notices import Notifier
from handraise.run.queue.thread import LoopThread
from handraise.settings.service import ServiceSettings
from handraise.store.database import Database

POLL_SECONDS = 10


class NoticeSender:
    def __init__(self, database: Database, settings: ServiceSettings) -> None:
        self.thread, self.notifier = LoopThread("notices"), Notifier(database, settings, settings.address)
        self._pause = min(POLL_SECONDS, settings.notify_every)

    async def run(self) -> None:
        await self.thread.repeat(self._step, self._pause)

    async def _step(self) -> None:
        await asyncio.to_thread(self.notifier.send_due)
