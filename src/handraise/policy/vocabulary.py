"""Turns the names that a model knows into columns: members, topics, cues and the embedding."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handraise.policy.solution import Cues
from handraise.questions.types import digest

Array = NDArray[Any]
FURTHEST = 8.0
"""A cue counts for at most this many standard deviations."""


def empty() -> Array:
    return np.zeros(0, np.int64)


@lru_cache(maxsize=65536)
def code(*names: str | None) -> int:
    """Stands for a name in a saved model, which so holds no user's text."""
    return int(digest(*names)[:15], 16)


def one_hot(names: Sequence[str | None], codes: Array) -> Array:
    if not codes.size:
        return np.zeros((len(names), 0), np.float32)
    return np.asarray(np.array([code(name) for name in names], np.int64)[:, None] == codes, np.float32)


def tabulate(rows: Sequence[Cues], codes: Array) -> Array:
    """One column for each of these cues, NaN where a row lacks it."""
    column = {known: place for place, known in enumerate(codes.tolist())}
    alike = defaultdict(list)
    for place, cues in enumerate(rows if column else ()):
        alike[tuple(cues)].append(place)
    table = np.full((len(rows), len(codes) + 1), np.nan, np.float32)  # unknown cues go to a spare column
    for names, places in alike.items():
        values = np.fromiter(chain.from_iterable(rows[place].values() for place in places), np.float32)
        columns = np.array([column.get(code(name), -1) for name in names], int)
        table[np.array(places)[:, None], columns] = values.reshape(len(places), -1)
    table[np.isinf(table)] = np.nan
    return table[:, :-1]


def standardise(table: Array, scale: Array) -> Array:
    """`scale` holds each column's mean and spread. A missing cue counts as the mean."""
    mean, spread = scale.reshape(2, -1).astype(np.float32)
    scores = np.clip((table - mean) / spread, -FURTHEST, FURTHEST)
    return np.where(np.isnan(scores), np.float32(0), scores)


@dataclass(frozen=True, slots=True, eq=False)
class Vocabulary:
    members: Array = field(default_factory=empty)
    """The commonest first."""
    topics: Array = field(default_factory=empty)
    draft_cues: Array = field(default_factory=empty)
    draft_scale: Array = field(default_factory=empty)
    problem_cues: Array = field(default_factory=empty)
    problem_scale: Array = field(default_factory=empty)
    centre: Array = field(default_factory=empty)
    axes: Array = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    """The directions in which the questions' embeddings vary most about their centre."""

    def locate(self, embeddings: Sequence[Any]) -> Array:
        """Each question's place on the axes. One whose embedding is absent or foreign is at the centre."""
        places = np.zeros((len(embeddings), self.axes.shape[1]), np.float32)
        size = len(self.centre)
        usable = [
            i for i, vector in enumerate(embeddings) if size and vector is not None and len(vector) == size
        ]
        if usable:
            places[usable] = (
                np.array([embeddings[i] for i in usable], np.float32) @ self.axes - self.centre @ self.axes
            )
        return places
