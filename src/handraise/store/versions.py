"""Learned policies and adapters. A version never changes, and one transaction puts it live."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, bindparam, delete, insert, select, update

from handraise import clock
from handraise.errors import InputError
from handraise.store import home_state
from handraise.store.database import Stored
from handraise.store.tables import fits, served_adapters, versions

VersionKind = Literal["policy", "adapter"]


@dataclass(frozen=True, slots=True)
class Version:
    id: int
    kind: VersionKind
    subject: str
    status: Literal["live", "superseded", "rejected", "rolled back", "retired"]
    created: float
    report: dict[str, Any]


_ALL = select(*(versions.c[name] for name in Version.__slots__)).order_by(versions.c.id)
_LIVE = _ALL.where(
    versions.c.kind == bindparam("kind"),
    versions.c.subject == bindparam("subject"),
    versions.c.status == "live",
)


def find(connection: Connection, *where: ColumnElement[bool]) -> list[Version]:
    """Oldest first."""
    return [Version(*row) for row in connection.execute(_ALL.where(*where))]


def get(connection: Connection, id: int) -> Version | None:
    return next(iter(find(connection, versions.c.id == id)), None)


def line(connection: Connection, kind: VersionKind, subject: str) -> list[Version]:
    return find(connection, versions.c.kind == kind, versions.c.subject == subject)


def live(connection: Connection, kind: VersionKind, subject: str) -> Version | None:
    row = connection.execute(_LIVE, {"kind": kind, "subject": subject}).first()
    return Version(*row) if row else None


def adapters(connection: Connection) -> list[Version]:
    return find(connection, versions.c.kind == "adapter")


def contents(connection: Connection, version: Version) -> tuple[bytes, dict[str, Any]]:
    """Its payload, and what it saw."""
    row = connection.execute(
        select(versions.c.payload, versions.c.seen).where(versions.c.id == version.id)
    ).one()
    return row.payload, row.seen


def add(
    connection: Connection,
    kind: VersionKind,
    subject: str,
    payload: bytes,
    seen: dict[str, Any],
    report: dict[str, Any],
    promoted: bool = True,
) -> Version:
    if promoted and (incumbent := live(connection, kind, subject)):
        set_status(connection, incumbent.id, "superseded")
    connection.execute(
        insert(versions).values(
            kind=kind,
            subject=subject,
            status="live" if promoted else "rejected",
            created=clock.now(),
            report=report,
            seen=seen,
            payload=payload if promoted else b"",
        )
    )
    return line(connection, kind, subject)[-1]


def prune(connection: Connection, kind: VersionKind, subject: str, keep: int) -> None:
    """Delete all but the newest versions, the live one, and those whose rollback still holds."""
    everything = line(connection, kind, subject)
    kept = {version.id for version in _held_back(everything)}
    old = [
        version.id for version in everything[:-keep] if version.status != "live" and version.id not in kept
    ]
    connection.execute(delete(versions).where(versions.c.id.in_(old)))


def set_status(connection: Connection, version: int, status: str) -> None:
    connection.execute(update(versions).where(versions.c.id == version).values(status=status))


def roll_back(connection: Connection, to: int | None = None) -> tuple[Version | None, Version | None]:
    """Put a version live, by default the one before the newest live one. Gives the old and the new."""
    everything = find(connection)
    old: Version | None
    if to is None:
        alive = [version for version in everything if version.status == "live"]
        if not alive:
            raise InputError("no learned version is live, so there is nothing to roll back")
        steps = [(version, predecessor(version, everything)) for version in reversed(alive)]
        # A policy's first fit goes with the adapter that it was fitted for, so that is what is undone.
        old, new = next((step for step in steps if step[1] or step[0].kind == "adapter"), steps[0])
    else:
        new = next((version for version in everything if version.id == to), None)
        if new is None:
            raise InputError(f"there is no version {to}; `handraise status` lists them")
        if new.status in ("rejected", "retired"):
            raise InputError(f"version {to} was {new.status} and its weights are gone")
        old = live(connection, new.kind, new.subject)
    if old:
        now = home_state.moment(connection)
        report = old.report | {"rolled_back_after": [now.answer, now.lesson]}
        connection.execute(
            update(versions).where(versions.c.id == old.id).values(status="rolled back", report=report)
        )
    if new:
        report = {name: value for name, value in new.report.items() if name != "rolled_back_after"}
        connection.execute(
            update(versions).where(versions.c.id == new.id).values(status="live", report=report)
        )
    home_state.new_epoch(connection)
    return old, new


def rolled_back_after(connection: Connection, team: str) -> tuple[int, int] | None:
    """The ids of the last answer and lesson before a rollback that no newer live policy has ended."""
    held = _held_back(line(connection, "policy", team))
    return max((tuple(version.report.get("rolled_back_after", (0, 0))) for version in held), default=None)


def _held_back(line: list[Version]) -> list[Version]:
    """Those that were rolled back and are newer than the live one, though `forget` may have retired them."""
    newer = takewhile(lambda version: version.status != "live", reversed(line))
    return [v for v in newer if v.status == "rolled back" or "rolled_back_after" in v.report]


def predecessor(version: Version, everything: list[Version]) -> Version | None:
    same = (version.kind, version.subject, "superseded")
    earlier = [v for v in everything if v.id < version.id and (v.kind, v.subject, v.status) == same]
    return earlier[-1] if earlier else None


def last_fit(connection: Connection, team: str) -> tuple[int, int]:
    """The ids of the last answer and lesson that a team's latest policy fit saw."""
    row = connection.execute(select(fits).where(fits.c.team == team)).first()
    return (row.answer, row.lesson) if row else (0, 0)


def set_last_fit(connection: Connection, team: str, answer: int, lesson: int) -> None:
    connection.execute(delete(fits).where(fits.c.team == team))
    connection.execute(insert(fits).values(team=team, answer=answer, lesson=lesson))


def served_copies(connection: Connection) -> Sequence[Stored]:
    return connection.execute(select(served_adapters)).all()


def record_served_copy(connection: Connection, copy: Mapping[str, str], exists: bool) -> None:
    connection.execute(delete(served_adapters).filter_by(**copy))
    if exists:
        connection.execute(insert(served_adapters), copy)
