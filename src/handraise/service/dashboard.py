"""The home's figures, always ready: a small home's are taken afresh, a large one's in the background."""

import asyncio
import threading
import time

from handraise.service.engine import Engine
from handraise.service.figures import Figures, measure
from handraise.store.database import Database

CHEAP_SECONDS = 0.025
LEAST_PAUSE, DUTY = 10, 0.02
"""Measuring takes at most this share of a core."""


class Dashboard:
    def __init__(self, database: Database) -> None:
        self.engine = Engine("dashboard")
        self._database, self._lock = database, threading.Lock()
        self._figures: Figures | None = None
        self._cost = 0.0

    def figures(self) -> Figures | None:
        """None while a large home is measured for the first time."""
        if self._figures is None:
            if self._lock.acquire(timeout=3 * CHEAP_SECONDS):
                self._lock.release()
        elif self._cost < CHEAP_SECONDS and not self._lock.locked():
            self.refresh()
        return self._figures

    def refresh(self) -> None:
        with self._lock:
            began = time.thread_time()
            self._figures = measure(self._database)
            self._cost = time.thread_time() - began

    async def run(self) -> None:
        await self.engine.repeat(self._step, LEAST_PAUSE)

    async def _step(self) -> None:
        self.refresh()
        await asyncio.sleep(self._cost / DUTY)
