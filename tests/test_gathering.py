import asyncio

import pytest

from handraise.gathering import gathered


def together(work, *lists):
    async def call():
        return await asyncio.gather(*(gathered("key", work, each) for each in lists), return_exceptions=True)

    return asyncio.run(call())


def test_callers_share_one_call_and_each_gets_its_own_results():
    calls = []

    async def double(items):
        calls.append(items)
        return [2 * item for item in items]

    assert together(double, [1, 2], [], [3]) == [[2, 4], [], [6]]
    assert calls == [[1, 2, 3]]


def test_an_item_that_fails_fails_its_caller_alone():
    async def invert(items):
        return [1 / item for item in items]

    good, bad, also_good = together(invert, [1], [0, 4], [2])
    assert (good, also_good) == ([1], [0.5]) and isinstance(bad, ZeroDivisionError)


def test_those_who_come_meanwhile_share_the_next_call_even_if_the_first_caller_has_left():
    calls = []

    async def main():
        go_on = asyncio.Event()

        async def slow(items):
            calls.append(items)
            await go_on.wait()
            return items

        first = asyncio.create_task(gathered("key", slow, [1]))
        while not calls:
            await asyncio.sleep(0)
        later = asyncio.gather(gathered("key", slow, [2]), gathered("key", slow, [3]))
        first.cancel()
        with pytest.raises(asyncio.CancelledError):
            await first
        go_on.set()
        return await later

    assert asyncio.run(main()) == [[2], [3]] and calls == [[1], [2, 3]]
