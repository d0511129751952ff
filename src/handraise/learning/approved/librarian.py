"""Keeps a process's view of the approved answers up with the store."""

import threading
from collections.abc import Sequence

from handraise.kinds.open import Open
from handraise.knowledge.support import wordings_in
from handraise.learning.approved.comparing import Comparer
from handraise.learning.approved.following import follow
from handraise.learning.approved.library import Approved, Library
from handraise.learning.embeddings import Embeddings
from handraise.questions.types import Passage
from handraise.store import approved, home_state
from handraise.store.database import COMMON, Database


class Librarian:
    def __init__(self, database: Database, embeddings: Embeddings, kind: Open) -> None:
        self._database, self._comparer = database, Comparer(database, embeddings, kind)
        self._comparing, self._loaded = threading.Lock(), (-1, Library())

    def stored(self) -> Library:
        """As it stands in the store. This only reads."""
        with self._database.read() as connection:
            revision, loaded = home_state.moment(connection).approved, self._loaded
            if revision != loaded[0]:
                loaded = self._loaded = (revision, Library(*approved.load(connection)))
        return loaded[1]

    def now(self) -> Library:
        """With all that people have answered so far."""
        follow(self._database)
        return self.stored()

    def compared(self) -> Library:
        """As `now`, and with duplicates and contradictions found. That may take model calls."""
        with self._comparing:
            self._comparer.compare_new(self.now())
        return self.stored()

    def hold_back(self, answer: Approved, passages: Sequence[Passage]) -> None:
        """Mark an answer as contradicted by these passages. Whoever ends that has them in its history."""
        with self._database.write(locks=[COMMON], durable=False) as connection:
            row, seen = approved.get(connection, answer.id), wordings_in(passages)
            if row and (row.wording, row.read_with, row.failures) == (answer.wording, answer.read_with, 0):
                approved.change(connection, answer.id, failures=1, read_with=[*seen, *row.read_with])
                for passage in passages:
                    approved.note(
                        connection, answer.id, "contradicted", f"the article {passage}", passage.text
                    )
