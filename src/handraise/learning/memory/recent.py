"""A free-text stream's latest questions as a pool, since the student learns from the unanswered ones too.

A stream of labels has none: there it spares no asks, and costs some after a drift.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from handraise.learning.embeddings import Embeddings
from handraise.questions.conversation import brief
from handraise.store import episodes
from handraise.store.database import Database
from handraise.store.questions import QUESTION

if TYPE_CHECKING:
    from handraise.learning.memory.pool import Pool

MOST = 3_000
FEWEST_NEW, PACE = 100, 4
"""A pool is made again once the home has had so many more questions, and one for each `PACE` in it."""


class _Made(NamedTuple):
    epoch: int
    last_episode: int
    pool: Pool | None


class RecentQuestions:
    def __init__(self, database: Database, embeddings: Embeddings) -> None:
        self._database, self._embeddings, self._made = database, embeddings, dict[str, _Made]()

    def pool(self, stream: str, epoch: int, renew: bool) -> Pool | None:
        from handraise.learning.memory.pool import FEWEST_TEXTS, Pool

        last = self._made.get(stream, _Made(epoch, 0, None))
        last = last if last.epoch == epoch else _Made(epoch, 0, None)
        if not renew:
            return last.pool
        with self._database.read() as connection:
            newest = episodes.last_id(connection)
            if newest - last.last_episode < max(FEWEST_NEW, len(last.pool or ()) / PACE):
                return last.pool
            asked = [*map(QUESTION.validate_json, episodes.latest_questions(connection, stream, MOST))]
        vectors = self._embeddings.stored(question.key for question in asked)
        texts = {brief(each).full_text: vectors[each.key] for each in asked if each.key in vectors}
        pool = Pool(list(texts), np.array(list(texts.values()))) if len(texts) >= FEWEST_TEXTS else None
        self._made[stream] = _Made(epoch, newest, pool)
        return pool
