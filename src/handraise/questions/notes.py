"""What a reader guessed or left out, to be told to whoever gave the file."""

from collections.abc import Iterator
from pathlib import Path

from handraise.errors import log

PLACES_NAMED = 5


class FileNotes:
    """They name places and quote no cell, so they can be kept after a row is forgotten."""

    def __init__(self) -> None:
        self._remarks: list[str] = []
        self._places: dict[str, list[str]] = {}

    def add(self, remark: str) -> None:
        self._remarks.append(remark)

    def skip(self, place: str, what: str) -> None:
        self._places.setdefault(what, []).append(place)

    def __iter__(self) -> Iterator[str]:
        yield from self._remarks
        for what, places in self._places.items():
            more = f" and {len(places) - PLACES_NAMED:,} more" * (len(places) > PLACES_NAMED)
            yield f"Skipped {what}: {', '.join(places[:PLACES_NAMED])}{more}."

    def log(self, path: Path) -> None:
        for note in self:
            log.warning("%s: %s", path, note)
