"""Runs: the settings under which a file or a stream is decided, and where its gate stands."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, exists, func, select, update

from handraise.store.backends.sql import insert_new
from handraise.store.database import Stored, backend_of
from handraise.store.tables import episodes, runs

_GET = select(runs).where(runs.c.id == bindparam("id"))
_LAST_USE = select(func.coalesce(func.max(runs.c.used), 0))
_UNLOCKED = select(runs.c.id).where(runs.c.id == bindparam("of")).with_for_update(skip_locked=True)
_CHANGE = update(runs).where(runs.c.id == _UNLOCKED.correlate(None).scalar_subquery())


def get(connection: Connection, id: str) -> Stored | None:
    return connection.execute(_GET, {"id": id}).first()


def use(connection: Connection, config: Mapping[str, Any]) -> float | None:
    """Store a run's settings and make it the latest. Returns the price that its gate last set."""
    stored, last_use = get(connection, config["id"]), latest_use(connection)
    if stored is None:
        backend_of(connection).lock_common(connection)
        connection.execute(insert_new(runs), {**config, "used": last_use + 1})
        return None
    changes = {name: value for name, value in config.items() if getattr(stored, name) != value}
    if changes or stored.used != last_use:
        change(connection, stored.id, used=last_use + 1, **changes)
    price: float | None = stored.price
    return price


def change(connection: Connection, id: str, **values: Any) -> None:
    """If another of a stream's questions is changing its row at this moment, that one's change stands."""
    connection.execute(_CHANGE, {"of": id, **values})


def latest_use(connection: Connection) -> int:
    return connection.scalar(_LAST_USE) or 0


def latest(connection: Connection, count: int) -> list[Stored]:
    """The oldest first. A file that was run under several settings counts once, with the last."""
    later = runs.alias()
    rerun = exists().where(later.c.name == runs.c.name, later.c.used > runs.c.used, ~later.c.stream)
    query = select(runs).where(runs.c.stream | (runs.c.name == "") | ~rerun)
    return list(connection.execute(query.order_by(runs.c.used.desc()).limit(count)))[::-1]


def used_since(connection: Connection, use: int) -> Sequence[Stored]:
    return connection.execute(select(runs).where(runs.c.used > use).order_by(runs.c.used)).all()


def drop_empty(connection: Connection) -> None:
    """A run names its scope and its file, so it is forgotten with its last episode."""
    own = (episodes.c.batch >= runs.c.id) & (episodes.c.batch < runs.c.id + "0")  # ID, and ID/1 and so on
    connection.execute(delete(runs).where(~exists().where(own)))
