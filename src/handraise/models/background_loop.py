"""An event loop on a thread of its own, through which blocking code calls a model."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")
Close = Callable[[], Awaitable[None]]


class BackgroundLoop:
    def __init__(self, name: str) -> None:
        self._loop = asyncio.new_event_loop()
        self._stopping: asyncio.Future[Close | None] = self._loop.create_future()
        self._stopped = Future[None]()
        self._stopped.set_running_or_notify_cancel()
        threading.Thread(target=self._run, name=name, daemon=True).start()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def stop(self, close: Close | None = None) -> None:
        """Cancel what is under way, run `close` on the loop, and end it."""
        self._loop.call_soon_threadsafe(self._stopping.set_result, close)
        await asyncio.wrap_future(self._stopped)

    def _run(self) -> None:
        try:
            self._loop.run_until_complete(self._serve())
        finally:
            self._loop.close()
            self._stopped.set_result(None)

    async def _serve(self) -> None:
        close = await self._stopping
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        if close:
            await close()
