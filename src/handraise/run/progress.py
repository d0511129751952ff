"""Telling the caller how far a run has come."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from handraise.run.batch import Batch

PAUSE = 0.2


@dataclass(frozen=True, slots=True)
class Progress:
    activity: str
    done: int
    total: int
    asked: int = 0


OnProgress = Callable[[Progress], None] | None


class ProgressReporter:
    def __init__(self, batch: Batch, progress: OnProgress) -> None:
        self._batch, self._progress, self._next_report = batch, progress, 0.0

    def reading(self, done: int, total: int) -> None:
        if self._progress:
            self._progress(Progress("reading", done, total))

    def report(self, *, now: bool = False) -> None:
        if self._progress and (now or time.monotonic() > self._next_report):
            self._next_report, episodes = time.monotonic() + PAUSE, self._batch.episodes.values()
            total, asked = sum(e.copies for e in episodes), sum(e.asked for e in episodes)
            undrafted = sum(e.copies for e in episodes if e.stage == "drafting")
            self._progress(Progress("drafting" if undrafted else "asking", total - undrafted, total, asked))
