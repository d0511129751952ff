"""Callers who wait for news of a question. They are woken from any thread."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress


class Watchers:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._bells: dict[str, dict[asyncio.Event, asyncio.AbstractEventLoop]] = defaultdict(dict)

    @contextmanager
    def watching(self, bell: asyncio.Event, name: str) -> Iterator[None]:
        """`name` is a submission's id or a question's key."""
        with self._lock:
            self._bells[name][bell] = asyncio.get_running_loop()
        try:
            yield
        finally:
            with self._lock:
                del self._bells[name][bell]
                if not self._bells[name]:
                    del self._bells[name]

    def names(self) -> list[str]:
        with self._lock:
            return list(self._bells)

    def tell(self, names: Iterable[str] | None = None) -> None:
        """With no names, tell everyone."""
        with self._lock:
            names = list(self._bells) if names is None else names
            bells = [pair for name in names for pair in self._bells.get(name, {}).items()]
        for bell, loop in bells:
            with suppress(RuntimeError):  # its loop has closed
                loop.call_soon_threadsafe(bell.set)
