"""A file's checked rows. A long file is worked in parts, each a random sample that keeps the aim."""

import hashlib
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from handraise.learning.tasks import LISTED_KINDS
from handraise.questions.types import Row
from handraise.run.admission import item_of
from handraise.run.files.spill import SpillList

PART = 10_000
"""Rows in a part, to within a half."""
FOR_LABELS = 5
"""So many times as many, since a student needs fewer answers the more questions it can choose among."""


class Parts:
    def __init__(self, rows: Iterable[Row], folder: Path) -> None:
        self._rows, lots, contents = SpillList[tuple[str, Row]](folder), array("L"), hashlib.sha256()
        size, self.has_drafts = PART, False
        for row in rows:
            self._rows.extend([(item := item_of(row), row)])
            lots.append(int(row.question.key[:8], 16))  # the rows that ask one question share a part
            contents.update(item.encode())
            self.has_drafts |= bool(row.drafts)
            if row.question.kind in LISTED_KINDS:
                size = FOR_LABELS * PART
        self.contents, self.count = contents.hexdigest(), max(1, round(len(lots) / size))
        self._part_of = np.array(lots) % self.count

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[list[tuple[str, Row]]]:
        """Each part's rows, with their items."""
        for lot in np.unique(self._part_of):
            places = np.flatnonzero(self._part_of == lot).tolist()
            yield [self._rows[place] for place in places]

    def order(self) -> NDArray[np.intp]:
        """For each row of the file, its turn among the rows of all parts."""
        return np.argsort(np.argsort(self._part_of, kind="stable"))
