"""A list that moves to disk once it is long, so that a large file takes no more memory than a usual one."""

import os
import pickle
import tempfile
import weakref
from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import Generic, TypeVar

from handraise.errors import UnavailableError

T = TypeVar("T")
KEPT_IN_MEMORY = 15_000


class SpillList(Generic[T]):
    """Its file has no name, so no other process can reach it and it ends with this one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._kept: list[T] = []
        self._ends = array("q", [0])
        self._descriptor: int | None = None

    def __len__(self) -> int:
        return len(self._kept) + len(self._ends) - 1

    def __getitem__(self, place: int) -> T:
        if self._descriptor is None:
            return self._kept[place]
        start, end = self._ends[place], self._ends[place + 1]
        item: T = pickle.loads(os.pread(self._descriptor, end - start, start))
        return item

    def extend(self, items: Iterable[T]) -> None:
        for item in items:
            self._kept.append(item)
            if len(self) > KEPT_IN_MEMORY:
                self._spill()

    def _spill(self) -> None:
        try:
            if self._descriptor is None:
                self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
                self._descriptor = self._file.fileno()
                weakref.finalize(self, self._file.close)
            for item in self._kept:
                self._ends.append(self._ends[-1] + self._file.write(pickle.dumps(item)))
            self._file.flush()
        except OSError as error:
            raise UnavailableError(f"cannot write in {self._folder}: {error.strerror}") from error
        self._kept.clear()
