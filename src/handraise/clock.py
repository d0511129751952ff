"""The one clock. Every stored time, deadline and day is read from it, so that a test can set them all."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

DAY = 86_400

_source: Callable[[], float] = time.time


def now() -> float:
    """Seconds since 1970."""
    return _source()


def today() -> int:
    """The number of the UTC day."""
    return int(now() // DAY)


@contextmanager
def reading_from(source: Callable[[], float]) -> Iterator[None]:
    """Use another source of time in this process."""
    global _source
    usual, _source = _source, source
    try:
        yield
    finally:
        _source = usual
