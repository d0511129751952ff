"""Writes that are ready at the same moment share one transaction, and so one wait for the disk."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from sqlalchemy import Connection

from handraise.store.database import Database

T = TypeVar("T")


class _Write(NamedTuple):
    work: Callable[[Connection], Any]
    durable: bool
    done: asyncio.Future[Any]


class GroupWriter:
    """Each event loop has its own group, whose writes are carried out in their order."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._ready = WeakKeyDictionary[asyncio.AbstractEventLoop, list[_Write]]()

    async def __call__(
        self, work: Callable[[Connection], T], *, durable: bool = True, now: bool = False
    ) -> T:
        """`work` is carried out even if the caller is cancelled, and again if another in its group fails.

        With `now`, no other task runs first.
        """
        loop = asyncio.get_running_loop()
        if not (ready := self._ready.setdefault(loop, [])):
            loop.call_soon(self._flush, loop)
        done: asyncio.Future[T] = loop.create_future()
        ready.append(_Write(work, durable, done))
        if now:
            self._flush(loop)
        return await done

    def _flush(self, loop: asyncio.AbstractEventLoop) -> None:
        if writes := self._ready.pop(loop, None):
            self._commit(writes)

    def _commit(self, writes: list[_Write]) -> None:
        try:
            with self._database.write(durable=any(write.durable for write in writes)) as connection:
                outcomes = [write.work(connection) for write in writes]
        except Exception as error:
            if len(writes) > 1:  # one that fails must not undo the others
                for write in writes:
                    self._commit([write])
            elif not writes[0].done.cancelled():
                writes[0].done.set_exception(error)
        else:
            for write, outcome in zip(writes, outcomes, strict=True):
                if not write.done.cancelled():
                    write.done.set_result(outcome)
