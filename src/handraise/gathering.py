"""Calls that are ready at the same moment share one, since a batch costs little more than a single item."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class _Share(NamedTuple):
    items: Sequence[Any]
    done: asyncio.Future[Sequence[Any]]


_waiting: dict[tuple[asyncio.AbstractEventLoop, Hashable], list[_Share]] = {}
_servers: set[asyncio.Task[None]] = set()


async def gathered(
    key: Hashable, work: Callable[[Sequence[T]], Awaitable[Sequence[R]]], items: Sequence[T]
) -> Sequence[R]:
    """`work(items)`, which gives a result for each item. All callers with one `key` bring the same work.

    Nobody waits for others to join. Those that come while the work runs share its next call.
    """
    loop = asyncio.get_running_loop()
    if (place := (loop, key)) not in _waiting:
        _waiting[place] = []
        _servers.add(server := loop.create_task(_serve(place, work)))
        server.add_done_callback(_servers.discard)
    _waiting[place].append(share := _Share(items, loop.create_future()))
    return await share.done


async def _serve(
    place: tuple[asyncio.AbstractEventLoop, Hashable], work: Callable[[Sequence[T]], Awaitable[Sequence[R]]]
) -> None:
    """A new task starts after those that are ready, so by now they have all joined."""
    try:
        while shares := _waiting[place]:
            _waiting[place] = []
            await _share_out(work, shares)
    finally:
        del _waiting[place]


async def _share_out(work: Callable[[Sequence[T]], Awaitable[Sequence[R]]], shares: list[_Share]) -> None:
    try:
        results, start = await work([item for share in shares for item in share.items]), 0
    except Exception as error:
        if len(shares) > 1:  # one that fails must not fail the others
            for share in shares:
                await _share_out(work, [share])
        elif not shares[0].done.cancelled():
            shares[0].done.set_exception(error)
        return
    for share in shares:
        if not share.done.cancelled():
            share.done.set_result(results[start : start + len(share.items)])
        start += len(share.items)
