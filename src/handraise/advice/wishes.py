"""Reads requests for advice from a file or a list."""

import random
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from os import PathLike
from typing import Any

from handraise.advice.types import Wish
from handraise.errors import InputError
from handraise.questions.cells import text_of
from handraise.questions.tables import read_table

Wishes = str | PathLike[str] | Iterable[str | Mapping[str, Any] | Wish]
MAX_REQUESTS = 100_000
_REQUEST_COLUMNS = ("request", "requests", "question", "questions", "query", "text")


def read_wishes(source: Wishes, seed: int = 0, limit: int | None = None) -> list[Wish]:
    """Each has an id: its own, or its number."""
    if limit is not None and limit < 1:
        raise InputError("--limit must be at least 1")
    entries: Iterable[tuple[str, str | Mapping[str, Any] | Wish]]
    if isinstance(source, str | PathLike):
        records = read_table(source, expected=_REQUEST_COLUMNS)
        entries = ((f"{source}, {record.place}", record.cells) for record in records)
    else:
        entries = ((f"request {number}", entry) for number, entry in enumerate(source, 1))
    wishes: dict[str, Wish] = {}
    for number, (place, entry) in enumerate(islice(entries, limit), 1):
        try:
            if isinstance(entry, Mapping):
                entry = _from_cells(entry, seed)
            wish = entry if isinstance(entry, Wish) else Wish(entry)
        except (InputError, ValueError) as error:
            raise InputError(f"{place}: {error}") from None
        if (name := wish.id or str(number)) in wishes:
            raise InputError(f"{place}: the id {name!r} is used twice")
        if number > MAX_REQUESTS:
            raise InputError(f"there are more than {MAX_REQUESTS:,} requests; split them")
        wishes[name] = replace(wish, id=name)
    if not wishes:
        raise InputError("there are no requests")
    return list(wishes.values())


def _from_cells(row: Mapping[str, Any], seed: int) -> Wish:
    """Under a `questions` column, as in HCRA's file, every other is a preference that lists alternatives."""
    cells = {str(name).strip().casefold(): cell for name, cell in row.items()}
    column = next((name for name in _REQUEST_COLUMNS if name in cells), None)
    if column is None:
        raise InputError(f"none of the columns is called 'request' ({', '.join(list(cells)[:30])})")
    request = text_of(cells.pop(column)) or ""
    id_column = "id" if "id" in cells else next((name for name in cells if re.search(r"[\W_]id$", name)), "")
    name, person = text_of(cells.pop(id_column, None)), text_of(cells.pop("person", None))
    require, prefer = (_listed(cells.pop(kind, None)) for kind in ("require", "prefer"))
    if not isinstance(traits := cells.pop("traits", None) or None, Mapping | None):
        raise InputError("traits must map names to values")
    chance = random.Random(f"{seed} {request}")
    for topic, cell in cells.items() if column == "questions" else ():
        if alternatives := [each.strip() for each in (text_of(cell) or "").split(",") if each.strip()]:
            prefer += (f"{topic}: {chance.choice(alternatives).replace('_', ' ')}",)
    return Wish(request, require, prefer, person, traits, name)


def _listed(cell: object) -> tuple[str, ...]:
    """A list, or text with semicolons or line breaks between the constraints."""
    parts = map(text_of, cell) if isinstance(cell, list | tuple) else re.split(r"[;\n]", text_of(cell) or "")
    return tuple(part.strip() for part in parts if part and part.strip())
