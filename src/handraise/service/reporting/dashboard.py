"""The home's figures, always ready: a small home's are taken afresh, a large one's in the background."""

import asyncio
import time

from sqlalchemy import func, select

from handraise.service.engine import LoopThread
from handraise.service.reporting.figures import Figures, measure
from handraise.store.database import Database
from handraise.store.tables import episodes

SMALL = 500
"""Episodes."""
LEAST_PAUSE, DUTY = 5, 0.02
"""Measuring takes at most this share of a core."""


class Dashboard:
    def __init__(self, database: Database) -> None:
        self.engine = LoopThread("dashboard", patience=0.5)
        self._database = database
        self._figures: Figures | None = None

    def figures(self) -> Figures | None:
        """None while a large home is measured for the first time."""
        if self._is_small():
            self._figures = measure(self._database)
        elif self._figures is None:
            self.engine.ring()
        return self._figures

    async def run(self) -> None:
        await self.engine.repeat(self._step, LEAST_PAUSE)

    async def _step(self) -> None:
        if not self._is_small():
            began = time.thread_time()
            self._figures = measure(self._database)
            await asyncio.sleep((time.thread_time() - began) / DUTY)

    def _is_small(self) -> bool:
        with self._database.read() as connection:
            return (connection.scalar(select(func.max(episodes.c.id))) or 0) <= SMALL
