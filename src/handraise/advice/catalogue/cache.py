"""The catalogues that a team has read and indexed, so that each request need not."""

import threading
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from handraise.advice.catalogue.search import Search
from handraise.advice.catalogue.table import Catalogue
from handraise.errors import InputError
from handraise.models.encoder import Encoder

Catalog = str | PathLike[str] | Catalogue | Iterable[Mapping[str, Any]]
IN_MEMORY = "rows:"
KEPT = 4


def source_of(catalogue: Catalogue) -> str:
    """What `Catalogues.again` finds it by."""
    return str(catalogue.path or IN_MEMORY + catalogue.fingerprint)


def _of_rows(rows: Iterable[Mapping[str, Any]]) -> Catalogue:
    try:
        return Catalogue(rows)
    except RecursionError:
        raise InputError("the catalogue: a row is nested too deep") from None


class Catalogues:
    def __init__(self, encoder: Encoder | None) -> None:
        self._encoder, self._lock = encoder, threading.Lock()
        self._searches: dict[str, Search] = {}

    def open(self, catalog: Catalog) -> Search:
        """A file is read again once it has changed."""
        with self._lock:
            if isinstance(catalog, str | PathLike):
                path = Path(catalog).resolve()
                about = path.stat() if path.is_file() else None
                key = f"{path} {about and (about.st_mtime_ns, about.st_size)}"
                catalogue = None if key in self._searches else Catalogue.read(catalog)
            else:
                catalogue = catalog if isinstance(catalog, Catalogue) else _of_rows(catalog)
                key = IN_MEMORY + catalogue.fingerprint
            if catalogue and key not in self._searches:
                self._searches[key] = Search(catalogue, self._encoder)
            search = self._searches.pop(key)
            self._searches = dict([*self._searches.items(), (key, search)][-KEPT:])
            return search

    def again(self, source: str) -> Search:
        if not source.startswith(IN_MEMORY):
            if not Path(source).is_file():  # the path may be a server's, so it is not shown
                raise InputError(f"the catalogue {Path(source).name} of this advice has been removed")
            return self.open(source)
        if source not in self._searches:
            raise InputError("this advice came from rows in memory; give them again as `catalog`")
        return self._searches[source]
