"""Writes that are ready at the same moment share one transaction, and so one wait for the disk."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from sqlalchemy import Connection

from handraise.store.backends.locks import NotExclusiveError, sharing, union
from handraise.store.database import Database, Locks

T = TypeVar("T")


class _Write(NamedTuple):
    work: Callable[[Connection], Any]
    locks: Locks
    durable: bool
    done: asyncio.Future[Any]


class GroupWriter:
    """Each event loop has its own group, and its writes to one question are carried out in their order."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._ready = WeakKeyDictionary[asyncio.AbstractEventLoop, list[_Write]]()

    async def __call__(
        self, work: Callable[[Connection], T], *, locks: Locks = None, durable: bool = True, now: bool = False
    ) -> T:
        """`work` is carried out even if the caller is cancelled, and again if another in its group fails.

        With `now`, no other task runs first.
        """
        loop = asyncio.get_running_loop()
        if not (ready := self._ready.setdefault(loop, [])):
            loop.call_soon(self._flush, loop)
        done: asyncio.Future[T] = loop.create_future()
        ready.append(_Write(work, locks, durable, done))
        if now:
            self._flush(loop)
        return await done

    def _flush(self, loop: asyncio.AbstractEventLoop) -> None:
        writes, is_alone = self._ready.pop(loop, []), self._database.backend.has_one_writer
        for places in sharing([None if is_alone else write.locks for write in writes]):
            self._commit([writes[place] for place in places])

    def _commit(self, writes: list[_Write]) -> None:
        locks, durable = union(write.locks for write in writes), any(write.durable for write in writes)
        try:
            with self._database.write(locks=locks, durable=durable) as connection:
                outcomes = [write.work(connection) for write in writes]
        except Exception as error:
            if len(writes) > 1:  # one that fails must not undo the others
                for write in writes:
                    self._commit([write])
            elif isinstance(error, NotExclusiveError):
                self._commit([writes[0]._replace(locks=None)])
            elif not writes[0].done.cancelled():
                writes[0].done.set_exception(error)
        else:
            for write, outcome in zip(writes, outcomes, strict=True):
                if not write.done.cancelled():
                    write.done.set_result(outcome)
