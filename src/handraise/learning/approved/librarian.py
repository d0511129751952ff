"""Keeps a process's view of the approved answers up with the store."""

import threading

from handraise.kinds.base import Kind
from handraise.learning.approved.comparing import Comparer
from handraise.learning.approved.following import follow
from handraise.learning.approved.library import Library
from handraise.learning.embeddings import Embeddings
from handraise.store import approved, home_state
from handraise.store.database import Database


class Librarian:
    def __init__(self, database: Database, embeddings: Embeddings, kind: Kind) -> None:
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
