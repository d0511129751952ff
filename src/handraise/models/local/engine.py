"""The thread that owns a model's weights and works through its requests."""

from __future__ import annotations

import gc
import threading
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING

from handraise import extras
from handraise.errors import UnavailableError
from handraise.models.base import Reply, Request

if TYPE_CHECKING:
    from handraise.models.local.batch import DecodingBatch

STOP_WAIT_SECONDS = 10  # enough for a forward pass; a download is left behind


@dataclass(frozen=True, slots=True)
class Weights:
    source: str
    adapter: Path | None
    device: str | None
    dtype: str | None


@dataclass(frozen=True, slots=True, eq=False)
class PendingRequest:
    request: Request
    future: Future[Reply] = field(default_factory=Future)
    """Never marked as running, so that the caller can cancel it at any time."""

    def settle(self, outcome: Reply | Exception) -> None:
        with suppress(InvalidStateError):  # cancelled or failed meanwhile
            if isinstance(outcome, Reply):
                self.future.set_result(outcome)
            else:
                self.future.set_exception(outcome)


class Engine(threading.Thread):
    """Starts at once, but loads only when the engines in `after` have ended and freed their memory."""

    def __init__(self, weights: Weights, after: Sequence[Engine] = ()) -> None:
        super().__init__(name=f"local:{weights.source}", daemon=True)
        self.retired = False
        self._weights = weights
        self._after = list(after)
        self._stopped = False
        self._inbox: SimpleQueue[PendingRequest | None] = SimpleQueue()  # None only wakes the thread
        self._open: set[PendingRequest] = set()
        self.start()

    def submit(self, request: Request) -> Future[Reply]:
        job = PendingRequest(request)
        self._open.add(job)
        job.future.add_done_callback(lambda _: self._open.discard(job))
        self._inbox.put(job)
        return job.future

    def retire(self) -> None:
        """End once the submitted requests are answered."""
        self.retired = True
        self._inbox.put(None)

    def stop(self) -> None:
        """Fail the submitted requests, and end after the current forward pass."""
        self._stopped = True
        self.retire()
        self._fail_open(f"{self.name} was closed")
        if threading.current_thread() is not self:  # a finalizer may run on any thread
            self.join(STOP_WAIT_SECONDS)

    def run(self) -> None:
        while self._after:
            self._after.pop().join()
        while self._wanted():
            first = self._inbox.get()
            if first is None or first.future.done():
                continue
            try:
                self._serve(first)
            except UnavailableError as error:
                self._fail_open(str(error))
            except Exception as error:  # whatever broke, no caller may be left waiting
                self._fail_open(f"{self.name} stopped: {error!r:.300}")
            gc.collect()  # modules hold cycles

    def _wanted(self) -> bool:
        if self._stopped:
            return False
        return not self.retired or any(not job.future.done() for job in self._open.copy())

    def _load(self) -> DecodingBatch:
        try:
            from handraise.models.local.batch import DecodingBatch

            return DecodingBatch(self._weights)
        except ModuleNotFoundError as error:
            if error.name not in extras.MODULES["local"]:
                raise UnavailableError(f"{self.name} needs a package that is missing: {error}") from error
            raise extras.missing("local", self.name) from error

    def _serve(self, first: PendingRequest) -> None:
        batch = self._load()
        batch.add(first)
        while self._wanted():
            if not batch or not self._inbox.empty():
                if job := self._inbox.get():
                    batch.add(job)
            else:
                batch.step()

    def _fail_open(self, reason: str) -> None:
        for job in self._open.copy():
            job.settle(UnavailableError(reason))
