"""What a write locks. SQLite has one writer, and ignores this.

A write that names no locks is the only writer until it ends. Any other runs beside those that share no name
with it, and may change only what it has named:

- A question's key, or its ticket's id: its row, aliases, submissions, episodes, jobs, lessons and the like.
- That and its content (`tickets.locks_of`): its ticket and its news. A general answer changes those of every
  scope's question with that content.
- `COMMON`: all other tables, such as answers, reviews and versions, and the check of a cap on asks. So the
  ids of answers and versions commit in order, and whoever follows them misses none.
- Any other name, such as an idempotency key: whatever those who use it agree on.

Every question touches a few rows that are not its own: a free job, its run, and counts. Those are taken with
SKIP LOCKED, so nobody waits for them.

There is no deadlock, since names are locked at the start in one order, and `COMMON` last or later.
"""

from collections.abc import Collection, Iterable, Sequence

Locks = Collection[str] | None
COMMON = "common"
MOST_LOCKS = 128
"""A write that names more is the only writer, since PostgreSQL's table of locks is small."""


class NotExclusiveError(Exception):
    """A write has met work that only the only writer may do. A `GroupWriter` then does it again as that."""


def is_exclusive(locks: Locks) -> bool:
    return locks is None or len(locks) > MOST_LOCKS


def union(wanted: Iterable[Locks]) -> Locks:
    names: set[str] = set()
    for locks in wanted:
        if locks is None:
            return None
        names.update(locks)
    return names


def sharing(wanted: Sequence[Locks]) -> list[list[int]]:
    """The places of writes, by the transaction that they can share. Two that conflict keep their order.

    Only like goes with like, so no question's write is made under `COMMON`. Those that name nothing go
    apart too: they hold rows of questions that they have not locked, and so must never wait.
    """
    groups: list[tuple[str, set[str], list[int]]] = []
    for place, locks in enumerate(wanted):
        names = set(locks or ())
        kind = "exclusive" if is_exclusive(locks) else COMMON if COMMON in names else "own" if names else ""
        joined = None
        for other, held, places in reversed(groups):
            if other == kind and (kind == "exclusive" or not is_exclusive(held | names)):
                held |= names
                joined = places
            if joined or "exclusive" in (kind, other) or held & names:
                break
        if joined:
            joined.append(place)
        else:
            groups.append((kind, names, [place]))
    return [places for *_, places in groups]
