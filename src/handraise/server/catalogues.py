"""The catalogues that advice may draw on: the one that `serve` was given, and each caller's uploads."""

import hashlib
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from handraise.advice.catalogue import Catalogue
from handraise.errors import InputError, NotFoundError
from handraise.questions.receiving import received, safe_name
from handraise.questions.types import digest
from handraise.store import catalogues
from handraise.store.database import Database

SERVED = "served"
MOST_EACH = 20


@dataclass(frozen=True, slots=True)
class CatalogueInfo:
    id: str
    name: str
    rows: int
    attributes: list[str]
    notes: list[str]
    """What reading it guessed or left out."""
    created: float | None = None
    """When it was uploaded."""


class ServedCatalogues:
    def __init__(self, database: Database, served: Path | None) -> None:
        """A served catalogue that cannot be read stops the start."""
        self._database, self._served = database, served
        self._shared = [_listing(SERVED, served)] if served else []

    def of(self, owner: str) -> list[CatalogueInfo]:
        with self._database.read() as connection:
            own = catalogues.of(connection, owner)
        return [*self._shared, *(CatalogueInfo(*row) for row in own)]

    def labelled(self, owner: str) -> list[tuple[str, CatalogueInfo]]:
        """Catalogues of one name are numbered, from the oldest: "menu.csv" and "menu.csv (2)"."""
        listed = self.of(owner)
        counts, labels = Counter[str](), {}
        for each in sorted(listed, key=lambda each: each.created or 0):
            counts[each.name] += 1
            labels[each.id] = each.name + f" ({counts[each.name]})" * (counts[each.name] > 1)
        return [(labels[each.id], each) for each in listed]

    def add(self, owner: str, name: str | None, content: IO[bytes]) -> str:
        with received(name := safe_name(name), content) as path:
            whole = path.read_bytes()
            listing = _listing(digest(owner, name, hashlib.sha256(whole).hexdigest())[:16], path)
        with self._database.write() as connection:
            own = [row.id for row in catalogues.of(connection, owner)]
            if listing.id not in own:
                if len(own) >= MOST_EACH:
                    raise InputError(f"you have {MOST_EACH} catalogues; remove one first")
                catalogues.add(connection, **asdict(listing), owner=owner, content=whole)
        return listing.id

    def path(self, owner: str, id: str) -> Path:
        """Advice reads a file, so an upload is copied out of the database at its first use."""
        if id == SERVED and self._served:
            return self._served
        if path := catalogues.local_copy(self._database, id, self._find(owner, id).name):
            return path
        raise NotFoundError("this catalogue has just been removed")

    def remove(self, owner: str, id: str) -> None:
        if id == SERVED:
            raise InputError("this catalogue comes from `serve --catalog`")
        self._find(owner, id)
        with self._database.write() as connection:
            catalogues.remove(connection, id)
        catalogues.erase_removed(self._database)

    def _find(self, owner: str, id: str) -> CatalogueInfo:
        if listing := next((each for each in self.of(owner) if each.id == id), None):
            return listing
        raise NotFoundError(f"you have no catalogue {id[:64]!r}")


def _listing(id: str, path: Path) -> CatalogueInfo:
    catalogue = Catalogue.read(path)
    return CatalogueInfo(id, path.name, len(catalogue), list(catalogue.attributes), list(catalogue.notes))
