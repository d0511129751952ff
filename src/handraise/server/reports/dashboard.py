"""The home's figures, always ready: a small home's are taken afresh, a large one's in the background."""

import asyncio
import time

from handraise.home import Home
from handraise.run.queue.thread import LoopThread
from handraise.server.reports.figures import Figures, measure
from handraise.store import episodes

SMALL = 500
"""Episodes."""
LEAST_PAUSE, DUTY = 5, 0.02
"""Measuring takes at most this share of a core."""


class Dashboard:
    def __init__(self, home: Home) -> None:
        self.thread = LoopThread("dashboard", patience=0.5)
        self._home = home
        self._figures: Figures | None = None

    def figures(self) -> Figures | None:
        """None while a large home is measured for the first time."""
        if self._is_small():
            self._figures = measure(self._home)
        elif self._figures is None:
            self.thread.ring()
        return self._figures

    async def run(self) -> None:
        await self.thread.repeat(self._step, LEAST_PAUSE)

    async def _step(self) -> None:
        if not self._is_small():
            began = time.thread_time()
            self._figures = measure(self._home)
            await asyncio.sleep((time.thread_time() - began) / DUTY)

    def _is_small(self) -> bool:
        with self._home.database.read() as connection:
            return episodes.last_id(connection) <= SMALL
