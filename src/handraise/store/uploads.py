"""Uploaded files of questions. Each is kept row by row, so that `forget` reaches every row."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Float,
    ForeignKey,
    Table,
    bindparam,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from handraise import clock
from handraise.store import jobs
from handraise.store.backends.sql import Integer, Json, Text
from handraise.store.database import Stored, backend_of, chunks
from handraise.store.tables import episodes, metadata, question_column, tickets

uploads = Table(
    "uploads",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("created", Float, nullable=False),
    Column(
        "run", Text, nullable=False, server_default="", index=True
    ),  # it stays the same under any settings
    Column("id_column", Text),  # these two as its owner had last named them
    Column("question_columns", Json, nullable=False, server_default="[]"),
    Column("notes", Json, nullable=False, server_default="[]"),  # what reading it guessed or left out
)

upload_rows = Table(
    "upload_rows",
    metadata,
    Column("upload", Text, ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    question_column(index=True),
    Column("file", Text, nullable=False),  # here, so that the name goes with the last row
    Column("body", Text, nullable=False),
    Column("episode", Text, index=True),  # the key of the episode that gives its result
)

_OWN_ROWS = upload_rows.c.upload == uploads.c.id
_NAMED = select(uploads, select(upload_rows.c.file).where(_OWN_ROWS).limit(1).scalar_subquery().label("name"))
_LISTED = _NAMED.where(exists().where(_OWN_ROWS))  # one whose every row is forgotten is no longer found
_WITH_EPISODES = upload_rows.outerjoin(episodes, episodes.c.key == upload_rows.c.episode)


class Counts(NamedTuple):
    """An upload's rows by how they stand, and their tickets."""

    questions: int
    answered: int
    failed: int
    waiting: int
    tickets: int
    open_tickets: int


def upload_origin(id: str) -> str:
    """Stands for its path in `status` and for `forget --file`, on every machine. No file is there."""
    return str(Path(f"/upload {id}").resolve())


def id_of(origin: str) -> str | None:
    """None if it is not an upload's."""
    id = origin.rpartition("upload ")[2]
    return id if id.isalnum() and origin == upload_origin(id) else None


def add(
    connection: Connection, id: str, owner: str, name: str, rows: Sequence[tuple[str, str]], **about: Any
) -> None:
    """Each row is its question's key and its body."""
    connection.execute(insert(uploads).values(id=id, owner=owner, created=clock.now(), run=id, **about))
    shared = {"upload": id, "file": name}
    values = [shared | {"position": n, "question": key, "body": body} for n, (key, body) in enumerate(rows)]
    for part in chunks(values):
        connection.execute(insert(upload_rows), part)


def remove(connection: Connection, origin: str) -> None:
    """With its rows. A job that it has gets a last turn, which ends it."""
    if id := id_of(origin):
        connection.execute(delete(uploads).where(uploads.c.id == id))
        if jobs.get(connection, "upload", id):
            enqueue(connection, id)


def users_of(connection: Connection, keys: Iterable[str]) -> dict[str, Stored]:
    """For each of these episodes, the latest upload with a row that has it."""
    query = select(upload_rows.c.episode, uploads).join_from(upload_rows, uploads).order_by(uploads.c.created)
    found = (connection.execute(query.where(upload_rows.c.episode.in_(part))) for part in chunks(keys))
    return {row.episode: row for rows in found for row in rows}


def enqueue(connection: Connection, id: str) -> None:
    backend_of(connection).lock_common(connection)
    jobs.enqueue(connection, "upload", id, retries=None)


def enqueue_users_of(connection: Connection, keys: Iterable[str], but_run: str = "") -> None:
    """Give a turn to the uploads whose rows have these episodes."""
    _enqueue_where(connection, upload_rows.c.episode, keys, but_run)


def enqueue_askers_of(connection: Connection, questions: Iterable[str]) -> None:
    _enqueue_where(connection, upload_rows.c.question, questions, "")


def _enqueue_where(
    connection: Connection, column: ColumnElement[str], keys: Iterable[str], but_run: str
) -> None:
    in_order = select(uploads.c.created, upload_rows.c.file, uploads.c.id)
    query = in_order.join_from(upload_rows, uploads).where(uploads.c.run != but_run).distinct()
    found = {tuple(row) for part in chunks(keys) for row in connection.execute(query.where(column.in_(part)))}
    for *_, id in sorted(found):
        enqueue(connection, id)


def get(connection: Connection, id: str) -> Stored | None:
    return connection.execute(_LISTED.where(uploads.c.id == id)).first()


def of_run(connection: Connection, run: str) -> Stored | None:
    return connection.execute(_LISTED.where(uploads.c.run == run)).first()


def latest(connection: Connection, owner: str | None, count: int) -> Sequence[Stored]:
    query = _LISTED if owner is None else _LISTED.where(uploads.c.owner == owner)
    return connection.execute(query.order_by(uploads.c.created.desc()).limit(count)).all()


def rows_of(connection: Connection, id: str, start: int = 0, limit: int | None = None) -> Sequence[Stored]:
    """Each with its `episode`'s body and `batch`, if it has one."""
    query = (
        select(*upload_rows.c["position", "body"], episodes.c.body.label("episode"), episodes.c.batch)
        .select_from(_WITH_EPISODES)
        .where(upload_rows.c.upload == id, upload_rows.c.position >= start)
    )
    return connection.execute(query.order_by(upload_rows.c.position).limit(limit)).all()


def set_episodes(connection: Connection, id: str, keys: Mapping[int, str]) -> None:
    """By the rows' positions."""
    own = update(upload_rows).where(upload_rows.c.upload == id, upload_rows.c.position == bindparam("at"))
    for part in chunks(keys.items()):
        connection.execute(own, [{"at": position, "episode": key} for position, key in part])


def counts(connection: Connection, id: str) -> Counts:
    failed, answered = episodes.c.error.is_not(None), episodes.c.stage == "answered"
    is_asked_again = episodes.c.ticket.in_(select(tickets.c.id).where(tickets.c.closed.is_(None)))
    query = select(
        func.count(),
        func.count().filter(answered),
        func.count().filter(failed),
        func.count(episodes.c.ticket.distinct()),
        func.count(episodes.c.ticket.distinct()).filter(~answered | is_asked_again),
    ).select_from(_WITH_EPISODES)
    rows, done, broken, asked, unanswered = connection.execute(query.where(upload_rows.c.upload == id)).one()
    return Counts(rows, done, broken, rows - done - broken, asked, unanswered)
