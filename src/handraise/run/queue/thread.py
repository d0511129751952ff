"""An event loop on a thread of its own, so that no disk write or fit of the team's stalls a server's loop."""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

from handraise.errors import HandraiseError, InputError, UnavailableError, log
from handraise.store.backends.base import DatabaseFailedError

T = TypeVar("T")


def told(error: Exception) -> str:
    """What a caller is told. An unforeseen error's details go only to the log."""
    if not isinstance(error, InputError):
        log.error("%s", error, exc_info=not isinstance(error, HandraiseError))
    if isinstance(error, DatabaseFailedError):
        return "the database failed; the service's log has the cause"
    return str(error) if isinstance(error, HandraiseError) else "an internal error; the service's log has it"


class LoopThread:
    def __init__(self, name: str, patience: float | None = None) -> None:
        """Work that can be redone may have a `patience`: the seconds for which the end waits for it."""
        self._name, self._patience = name, patience
        self._loop: asyncio.AbstractEventLoop | None = None

    @asynccontextmanager
    async def running(self, main: Callable[[], Coroutine[Any, Any, None]]) -> AsyncIterator[None]:
        """Run `main` for as long as the block lasts. Then cancel it, and wait until it has tidied up."""
        started: Future[asyncio.Task[None]] = Future()

        async def host() -> None:
            self._bell, self._waiters = asyncio.Event(), list[asyncio.Future[None]]()
            self._loop = asyncio.get_running_loop()
            started.set_result(task := asyncio.create_task(main()))
            with suppress(asyncio.CancelledError):
                await task

        thread = threading.Thread(target=lambda: asyncio.run(host()), name=self._name, daemon=True)
        thread.start()
        task = started.result()
        try:
            yield
        finally:
            self._loop = None
            with suppress(RuntimeError):  # it has ended by itself
                task.get_loop().call_soon_threadsafe(task.cancel)
            await asyncio.to_thread(thread.join, self._patience)

    @property
    def is_running(self) -> bool:
        return self._loop is not None and not self._loop.is_closed()

    async def call(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if (loop := self._loop) is None:
            raise UnavailableError("the service is not running")
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work(), loop))

    def ring(self) -> None:
        """Cut the present pause of `repeat` short. Any thread may."""
        self.soon(lambda: self._bell.set())

    def soon(self, callback: Callable[[], None]) -> None:
        """Call it on the loop, unless that has ended. Any thread may."""
        if loop := self._loop:
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(callback)

    async def one_more_step(self) -> None:
        """Wait until `repeat` has made a step that began after this call."""

        async def wait() -> None:
            self._waiters.append(done := asyncio.get_running_loop().create_future())
            self._bell.set()
            await done

        await self.call(wait)

    async def repeat(self, step: Callable[[], Awaitable[None]], pause: float) -> None:
        """A step that fails, as on a full disk, is logged and tried again."""
        while True:
            self._bell.clear()
            waiters, self._waiters = self._waiters, []
            try:
                await step()
            except Exception as error:
                log.error("%s: %s", self._name, error, exc_info=not isinstance(error, HandraiseError))
                await asyncio.sleep(2)
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_result(None)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._bell.wait()
