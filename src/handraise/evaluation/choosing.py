"""Which methods run, and which are skipped."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from handraise.errors import InputError

T = TypeVar("T")


class Unsupported(Exception):
    """A method cannot run here. The message says why."""


def chosen(named: Sequence[str], known: Sequence[str], usual: Sequence[str]) -> list[str]:
    for name in named:
        if name not in known:
            raise InputError(f"unknown method {name!r}; choose among {', '.join(known)}")
    return [name for name in known if name in (named or usual)]


async def run_all(
    names: Sequence[str], run: Callable[[str], Awaitable[T]]
) -> tuple[dict[str, T], dict[str, str]]:
    """What each method gave, and the reason for each that was skipped."""
    done, skipped = {}, {}
    for name in names:
        try:
            done[name] = await run(name)
        except Unsupported as reason:
            skipped[name] = str(reason)
    if not done:
        raise InputError(
            "no method can run here" + "".join(f"; {name}: {why}" for name, why in skipped.items())
        )
    return done, skipped
