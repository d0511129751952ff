"""Values that grow costly with a home, such as a fitted policy. They are renewed beside the requests."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import Any, TypeVar

from handraise.errors import UnavailableError

T = TypeVar("T")
PATIENCE = 0.5
"""The caller that starts a renewal waits for it so many seconds, unless recent ones have taken longer."""
FREE, REST = 0.003, 10
"""After a renewal that used more than so many CPU seconds, the next waits so many times as long."""
DEAR, LONGEST_REST = 0.5, 600
"""Past so many CPU seconds the rest grows with their square: a few more answers change little by then."""
LIBRARIES = 3.0
"""The CPU seconds that the first computation may have spent on imports."""
OLDEST = 5.0
KEPT = 1024


@dataclass(slots=True)
class _Entry:
    value: Future[Any]
    renewal: Future[Any] | None = None
    stamp: object = field(default_factory=object)
    began: float = -math.inf
    rests_until: float = 0.0
    slowest: float = 0.0


class Recent:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._closed: Future[Any] = Future()

    def close(self) -> None:
        """Free those who wait for a first value, so that a shutdown need not."""
        self._closed.set_result(None)

    def get(self, name: Hashable, stamp: object, compute: Callable[[], T]) -> T:
        """The latest value under this name. It is renewed when the stamp changes, and every few seconds."""
        now, renewal = time.monotonic(), None
        with self._lock:
            entry = self._entries.setdefault(name, _Entry(Future()))
            self._entries.move_to_end(name)
            if len(self._entries) > KEPT:
                self._entries.popitem(last=False)
            stale = entry.stamp != stamp or now - entry.began > OLDEST
            if stale and entry.renewal is None and now >= entry.rests_until:
                renewal = entry.renewal = Future() if entry.value.done() else entry.value
                entry.stamp, entry.began = stamp, now
        if renewal:
            threading.Thread(target=self._renew, args=(name, entry, renewal, compute), daemon=True).start()
            wait([renewal], PATIENCE * (entry.slowest < PATIENCE))
        with self._lock:
            latest: Future[T] = entry.value
        if latest not in wait([latest, self._closed], return_when=FIRST_COMPLETED).done:
            raise UnavailableError("the service has stopped")
        return latest.result()

    def _renew(self, name: Hashable, entry: _Entry, renewal: Future[T], compute: Callable[[], T]) -> None:
        try:
            value, cost = compute(), time.thread_time()
        except Exception as error:
            with self._lock:
                self._entries.pop(name, None)  # so the next caller computes it afresh, and sees the error
            renewal.set_exception(error)
        else:
            with self._lock:
                if renewal is entry.value:
                    cost -= LIBRARIES
                else:
                    entry.slowest = max(time.monotonic() - entry.began, 0.9 * entry.slowest)
                rest = min(REST * cost * max(1, cost / DEAR), LONGEST_REST)
                entry.rests_until = time.monotonic() + rest * (cost > FREE)
                renewal.set_result(value)
                entry.value, entry.renewal = renewal, None
