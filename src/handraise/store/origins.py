"""Where questions came from, and what a forgotten file leaves to the others that came with them too."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select, update

from handraise.questions.types import digest
from handraise.store import runs, uploads
from handraise.store.database import Stored, chunks
from handraise.store.episodes import in_run, of_questions, run_of, save
from handraise.store.tables import aliases, episodes, lessons
from handraise.store.tables import runs as runs_table
from handraise.store.uploads import upload_origin


class Contents(NamedTuple):
    """The keys of a file's questions."""

    own: set[str]
    shared: set[str]
    """Another file, upload or submission came with these too."""


class _Heir(NamedTuple):
    origin: str
    run: str


def is_known(connection: Connection, origin: str) -> bool:
    """Whether any stored question came with it."""
    return bool(connection.scalar(select(exists().where(aliases.c.origin == origin))))


def contents(connection: Connection, origin: str) -> Contents:
    other = aliases.alias()
    elsewhere = exists().where(other.c.question == aliases.c.question, other.c.origin != origin)
    found = Contents(set(), set())
    query = select(aliases.c.question, elsewhere).where(aliases.c.origin == origin)
    for key, is_shared in connection.execute(query):
        (found.shared if is_shared else found.own).add(key)
    return found


def withdraw(connection: Connection, origin: str, found: Contents) -> None:
    """Erase a file's name and rows. The episodes that it shared go to the files that use them."""
    uploads.remove(connection, origin)
    connection.execute(delete(aliases).where(aliases.c.origin == origin))
    known = {run.id: run for run in runs.used_since(connection, 0)}
    keys = set(found.shared)
    for run in (run for run in known.values() if run.name == origin):
        keys.update(connection.scalars(select(episodes.c.question).where(in_run(episodes.c.batch, run.id))))
    twins = set() if found.own else _with_exactly(connection, found.shared)
    for part in chunks(sorted(keys - found.own)):
        _hand_over(connection, origin, part, known, twins)


def _with_exactly(connection: Connection, keys: set[str]) -> set[str]:
    """The files of just these questions. Such twins share one run, which names only the last of them."""
    sizes = select(aliases.c.origin, func.count(aliases.c.question.distinct())).group_by(aliases.c.origin)
    found = Counter[str]()
    for part in chunks(keys):
        found.update(dict(connection.execute(sizes.where(aliases.c.question.in_(part))).all()))
    return {name for name, size in connection.execute(sizes) if size == found[name] == len(keys)}


def _hand_over(
    connection: Connection, origin: str, keys: Sequence[str], known: dict[str, Stored], twins: set[str]
) -> None:
    """`known` has the runs as they were before any was renamed, the latest last."""
    names = {id: run.name for id, run in known.items()}
    files = {run.name: id for id, run in known.items() if not run.stream}
    row_ids = defaultdict[str, dict[str, str]](dict)  # by question and origin
    for alias in connection.execute(
        select(aliases).where(aliases.c.question.in_(keys)).order_by(aliases.c.id)
    ):
        row_ids[alias.question].setdefault(alias.origin, alias.id)
    stored = of_questions(connection, keys)
    users = uploads.users_of(connection, [episode.key for episode in stored])
    is_served = {(episode.question, names.get(run_of(episode.batch))) for episode in stored}

    def heir_of(episode: Stored, run: str, first: str) -> _Heir | None:
        """The upload that points to it, or else a file that has run and has no episode of its own."""
        if upload := users.get(episode.key):
            return _Heir(upload_origin(upload.id), upload.run)
        for name in row_ids[episode.question] if episode.stage != "superseded" else ():
            has_run = (name in files or name in twins or name == first) and not uploads.id_of(name)
            if has_run and (episode.question, name) not in is_served:
                return _Heir(name, files.get(name) or digest(run, name))
        return None

    changed, moved, unused = [], defaultdict[tuple[str, _Heir], list[Stored]](list), []
    for episode in stored:
        body, run = json.loads(episode.body), run_of(episode.batch)
        owner, first = names.get(run, ""), body["row"][0]
        if owner == origin:
            if (heir := heir_of(episode, run, first)) is None:
                unused.append(episode.key)
                continue
            moved[episode.batch, heir].append(episode)
            is_served.add((episode.question, owner := heir.origin))
        if first == origin:  # the row that bears its costs
            row = [owner, row_ids[episode.question].get(owner, "")]
            changed.append({"of": episode.key, "body": json.dumps(body | {"row": row}, ensure_ascii=False)})
    save(connection, changed)
    for part in chunks(unused):
        connection.execute(delete(episodes).where(episodes.c.key.in_(part)))
    for (batch, heir), taken in moved.items():
        _move(connection, taken, batch, heir, known[run_of(batch)])


def _move(connection: Connection, taken: Sequence[Stored], batch: str, heir: _Heir, old: Stored) -> None:
    """A file whose every episode had been taken over may have no run left, and then gets the old one's."""
    if runs.get(connection, heir.run) is None:
        connection.execute(insert(runs_table), old._asdict() | {"id": heir.run})
    runs.change(connection, heir.run, name=heir.origin, outstanding=None)  # so its next wave is due
    save(connection, [{"of": episode.key, "batch": heir.run} for episode in taken])
    audits = update(lessons).where(lessons.c.batch == bindparam("old"), lessons.c.question == bindparam("of"))
    connection.execute(audits, [{"old": batch, "of": each.question, "batch": heir.run} for each in taken])
    if id := uploads.id_of(heir.origin):
        uploads.enqueue(connection, id)
