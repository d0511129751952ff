"""Erase questions with everything that came of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from sqlalchemy import Connection, delete, select, update

from handraise import clock
from handraise.errors import InputError
from handraise.store import approved, general, givings, home_state, news, origins, runs, uploads
from handraise.store.advice import advice, follow_ups
from handraise.store.database import chunks
from handraise.store.questions import named
from handraise.store.scopes import covers
from handraise.store.tables import aliases, episodes, lessons, questions, recalls, tickets, versions
from handraise.store.versions import find, line, predecessor, set_last_fit, set_status


@dataclass(frozen=True, slots=True)
class Forgotten:
    questions: int
    retired: list[int]
    """The versions that had seen them."""
    shared: int = 0
    """A forgotten file's questions that stay, since another file, upload or submission has them too."""
    approved: int = 0
    """The approved answers that went with them, since no other question had been given them."""


def choose(
    connection: Connection, ids: Sequence[str], origin: str | None, scope: str | None, age: timedelta | None
) -> set[str]:
    """The questions that meet every given condition."""
    if not ids and origin is None and scope is None and age is None:
        raise InputError("say what to forget: ids, a file, a scope or an age")
    query = select(questions.c.key)
    if origin is not None:
        query = query.where(questions.c.key.in_(select(aliases.c.question).where(aliases.c.origin == origin)))
    if scope is not None:
        query = query.where(covers(questions.c.scope, scope))
    if age is not None:
        query = query.where(questions.c.created <= clock.now() - age.total_seconds())
    if not ids:
        return set(connection.scalars(query))
    return {key for name in ids for key in named(connection, name, query, origin)}


def forget_file(connection: Connection, origin: str) -> Forgotten:
    """Erase a file's name, its rows, and the questions that nothing else came with."""
    found = origins.contents(connection, origin)
    origins.withdraw(connection, origin, found)
    return replace(forget(connection, found.own), shared=len(found.shared))


def forget(connection: Connection, keys: set[str]) -> Forgotten:
    keys = keys | follow_ups(connection, keys)
    news.add(connection, general.served_by(connection, keys))
    given, approved_before = givings.wordings_given(connection, keys), approved.count_all(connection)
    for part in chunks(keys):
        echoes = select(recalls.c.question).where(recalls.c.solved.in_(part))
        uploads.enqueue_askers_of(connection, part)
        _erase_drafts(connection, list(connection.scalars(echoes)))
        connection.execute(delete(questions).where(questions.c.key.in_(part)))
    for wording in sorted(given):
        if givings.erase_copies(connection, wording):
            _erase_drafts(connection, givings.quoting(connection, wording))
    seen = connection.execute(select(versions.c.id, versions.c.seen))
    retired = find(connection, versions.c.id.in_([id for id, saw in seen if not keys.isdisjoint(saw)]))
    for version in retired:
        connection.execute(
            update(versions).where(versions.c.id == version.id).values(status="retired", payload=b"", seen={})
        )
    for version in retired:
        clean = predecessor(version, line(connection, version.kind, version.subject))
        if version.status == "live" and clean:
            set_status(connection, clean.id, "live")
        if version.status == "live" and version.kind == "policy":  # so that it is fitted again at once
            set_last_fit(connection, version.subject, 0, 0)
    runs.drop_empty(connection)
    home_state.change(connection, scrub_due=True, forgot=clock.now())
    home_state.new_epoch(connection)
    erased = approved_before - approved.count_all(connection)
    return Forgotten(len(keys), [version.id for version in retired], approved=erased)


def _erase_drafts(connection: Connection, keys: list[str]) -> None:
    """Drafts that were written with a forgotten answer in view may repeat it."""
    uploads.enqueue_askers_of(connection, keys)
    for part in chunks(keys):
        for table in (episodes, lessons, advice):
            connection.execute(delete(table).where(table.c.question.in_(part)))
        connection.execute(
            update(tickets).where(tickets.c.question.in_(part)).values(drafts=[], released=None)
        )
