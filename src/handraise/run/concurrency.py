"""Running coroutines together, so that the first error stops the others."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any

Work = Coroutine[Any, Any, None]


async def all_or_none(works: Iterable[Work], meanwhile: Callable[[], Work] | None = None) -> None:
    """`meanwhile` runs until they are done."""
    async with _task_group() as group:
        tasks = [group.create_task(work) for work in works]
        if meanwhile:
            background = group.create_task(meanwhile())
            await asyncio.wait(tasks)
            background.cancel()


async def some_at_a_time(works: AsyncIterator[Work], at_once: int) -> None:
    """The next is made only when there is room for it."""
    room = asyncio.Semaphore(at_once)
    async with _task_group() as group:
        await room.acquire()
        async for work in works:
            group.create_task(work).add_done_callback(lambda _: room.release())
            await room.acquire()


@asynccontextmanager
async def _task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """It raises the first error itself, as callers expect."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as errors:
        first = errors.exceptions[0]
        raise first from first.__cause__
