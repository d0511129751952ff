"""Writes that are ready at the same moment share one transaction, and so one wait for the disk."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from sqlalchemy import Connection

from handraise.store.database import Database

T = TypeVar("T")
Write = tuple[Callable[[Connection], Any], asyncio.Future[Any]]


class GroupWriter:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._ready: list[Write] = []

    async def __call__(self, write: Callable[[Connection], T], *, now: bool = False) -> T:
        """It is carried out even if the caller is cancelled. With `now`, no other task runs first."""
        loop = asyncio.get_running_loop()
        if not self._ready:
            loop.call_soon(self._flush)
        future: asyncio.Future[T] = loop.create_future()
        self._ready.append((write, future))
        if now:
            self._flush()
        return await future

    def _flush(self) -> None:
        writes, self._ready = self._ready, []
        if writes:
            self._commit(writes)

    def _commit(self, writes: list[Write]) -> None:
        try:
            with self._database.write() as connection:
                outcomes = [write(connection) for write, _ in writes]
        except Exception as error:
            if len(writes) > 1:  # one that fails must not undo the others
                for each in writes:
                    self._commit([each])
            elif not writes[0][1].cancelled():
                writes[0][1].set_exception(error)
        else:
            for (_, future), outcome in zip(writes, outcomes, strict=True):
                if not future.cancelled():
                    future.set_result(outcome)
