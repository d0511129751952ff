"""The names that callers give: of authors, users, scopes and keys."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from handraise.errors import InputError
from handraise.questions.rows import MAX_NAME_CHARS


def check_name(what: str, name: str | None, longest: int = MAX_NAME_CHARS) -> None:
    if name is not None and not (0 < len(name) <= longest and name.isprintable()):
        raise InputError(f"the {what} must have 1 to {longest:,} printable characters")


def matches(name: str, patterns: Iterable[str]) -> bool:
    """In any case, and with wildcards. A name with brackets in it matches itself too."""
    name = name.casefold()
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in map(str.casefold, patterns))
