"""Erase questions with everything that came of them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, delete, select, update

from handraise.errors import InputError
from handraise.store.advice import advice, follow_ups
from handraise.store.database import chunks, new_epoch, set_fact
from handraise.store.questions import named
from handraise.store.scopes import covers
from handraise.store.tables import aliases, episodes, facts, lessons, questions, recalls, tickets, versions
from handraise.store.versions import find, line, live, set_status


@dataclass(frozen=True, slots=True)
class Forgotten:
    questions: int
    retired: list[int]
    """The versions that had seen them."""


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
        query = query.where(questions.c.created <= time.time() - age.total_seconds())
    if not ids:
        return set(connection.scalars(query))
    return {key for name in ids for key in named(connection, query, name, origin)}


def forget(connection: Connection, keys: set[str]) -> Forgotten:
    keys = keys | follow_ups(connection, keys)
    for part in chunks(keys):
        # Drafts that were written with a forgotten case in the prompt may repeat it.
        echoes = select(recalls.c.question).where(recalls.c.solved.in_(part))
        connection.execute(delete(episodes).where(episodes.c.question.in_(echoes)))
        connection.execute(delete(lessons).where(lessons.c.question.in_(echoes)))
        connection.execute(delete(advice).where(advice.c.question.in_(echoes)))
        connection.execute(update(tickets).where(tickets.c.question.in_(echoes)).values(drafts=[]))
        connection.execute(delete(questions).where(questions.c.key.in_(part)))
    seen = connection.execute(select(versions.c.id, versions.c.seen))
    retired = find(connection, versions.c.id.in_([id for id, saw in seen if not keys.isdisjoint(saw)]))
    for version in retired:
        connection.execute(
            update(versions).where(versions.c.id == version.id).values(status="retired", payload=b"", seen={})
        )
    for version in retired:
        clean = [v for v in line(connection, version.kind, version.subject) if v.status == "superseded"]
        if version.status == "live" and clean and not live(connection, version.kind, version.subject):
            set_status(connection, clean[-1].id, "live")
    terms = select("batch " + episodes.c.batch).distinct()  # a batch's terms name its scope and file
    connection.execute(delete(facts).where(facts.c.name.startswith("batch "), facts.c.name.not_in(terms)))
    set_fact(connection, "scrub due", True)
    set_fact(connection, "forgot", time.time())  # other machines then clear their caches
    new_epoch(connection)
    return Forgotten(len(keys), [version.id for version in retired])
