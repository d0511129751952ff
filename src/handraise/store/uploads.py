"""Uploaded files. One of questions is kept row by row, so that `forget` reaches each."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import (
    Column,
    Connection,
    Float,
    ForeignKey,
    LargeBinary,
    Row,
    Table,
    delete,
    exists,
    func,
    insert,
    select,
    union,
    update,
)

from handraise.store.backends.sql import Integer, Json, OptionalJson, Text
from handraise.store.database import chunks, unindexed
from handraise.store.tables import aliases, answers, episodes, metadata, question_column, tickets

uploads = Table(
    "uploads",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("created", Float, nullable=False),
    Column("due", Float),  # when to run it next
    Column("seen", Float, nullable=False),  # when its last run began
    Column("rested", Float, nullable=False),  # no new answer makes it due before this
    Column("lease", Text),
    Column("summary", OptionalJson),
    Column("error", Text),
)

upload_rows = Table(
    "upload_rows",
    metadata,
    Column("upload", Text, ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    question_column(index=True),
    Column("file", Text, nullable=False),  # here, so that the name goes with the last row
    Column("body", Text, nullable=False),
)

upload_results = Table(
    "upload_results",
    metadata,
    Column("upload", Text, ForeignKey("uploads.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    # Any episode of its question: all of them go if it, or a case that its drafts may repeat, is forgotten.
    Column("episode", Integer, ForeignKey("episodes.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("body", Json, nullable=False),
)

catalogues = Table(
    "catalogues",
    metadata,
    Column("id", Text, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("rows", Integer, nullable=False),
    Column("attributes", Json, nullable=False),
    Column("created", Float, nullable=False),
    Column("content", LargeBinary, nullable=False),
)

_OWN_ROWS = upload_rows.c.upload == uploads.c.id
_ANY = select(uploads.c.id).limit(1)
_NAMED = select(uploads, select(upload_rows.c.file).where(_OWN_ROWS).limit(1).scalar_subquery().label("name"))


def add(connection: Connection, id: str, owner: str, name: str, rows: Sequence[tuple[str, str]]) -> None:
    """Each row is its question's key and its body."""
    now = time.time()
    connection.execute(insert(uploads).values(id=id, owner=owner, created=now, due=now, seen=now, rested=now))
    shared = {"upload": id, "file": name}
    values = [shared | {"position": n, "question": key, "body": body} for n, (key, body) in enumerate(rows)]
    for part in chunks(values):
        connection.execute(insert(upload_rows), part)


def is_any(connection: Connection) -> bool:
    return connection.scalar(_ANY) is not None


def find(connection: Connection, *where: Any, limit: int | None = None) -> Sequence[Row[Any]]:
    """The newest first, with their names. One whose every row is forgotten is no longer found."""
    query = _NAMED.where(exists().where(_OWN_ROWS), *where).order_by(uploads.c.created.desc())
    return connection.execute(query.limit(limit)).all()


def change(connection: Connection, id: str, **values: Any) -> None:
    connection.execute(update(uploads).where(uploads.c.id == id).values(values))


def rows_of(connection: Connection, id: str, start: int = 0, limit: int | None = None) -> Sequence[Any]:
    """Each with its `result`, if it has one."""
    same = (upload_results.c.upload == id) & (upload_results.c.position == upload_rows.c.position)
    query = (
        select(
            upload_rows.c.position,
            upload_rows.c.question,
            upload_rows.c.body,
            upload_results.c.body.label("result"),
        )
        .select_from(upload_rows.outerjoin(upload_results, same))
        .where(upload_rows.c.upload == id, upload_rows.c.position >= start)
    )
    return connection.execute(query.order_by(upload_rows.c.position).limit(limit)).all()


def put_results(connection: Connection, id: str, results: Sequence[tuple[Row[Any], dict[str, Any]]]) -> None:
    """Replace these rows' results. A row that was forgotten meanwhile has no episode, and gets none."""
    first = select(episodes.c.question, func.min(episodes.c.id)).group_by(episodes.c.question)
    for part in chunks(results):
        keys, places = {row.question for row, _ in part}, [row.position for row, _ in part]
        anchors = dict(connection.execute(first.where(episodes.c.question.in_(keys))).all())
        old = (upload_results.c.upload == id) & upload_results.c.position.in_(places)
        connection.execute(delete(upload_results).where(old))
        values = [
            {"upload": id, "position": row.position, "episode": anchors[row.question], "body": body}
            for row, body in part
            if row.question in anchors
        ]
        if values:
            connection.execute(insert(upload_results), values)


def touched(connection: Connection, since: float, last_answer: int, only: str | None = None) -> list[str]:
    """The uploads with an answer or a closed ticket that is newer than these and than their last run."""
    rows = select(uploads.c.id).join_from(upload_rows, uploads)
    rows = rows.where(uploads.c.id == only) if only else rows
    answered = rows.join(answers, answers.c.question == upload_rows.c.question).where(
        answers.c.id > last_answer, answers.c.created >= uploads.c.seen
    )
    closed = rows.join(tickets, tickets.c.question == upload_rows.c.question).where(
        tickets.c.closed >= since, tickets.c.closed >= uploads.c.seen
    )
    return list(connection.scalars(union(answered, closed)))


def strays(connection: Connection, id: str, origin: str) -> list[str]:
    """The questions that a run of this upload stored again, having read them just before a `forget`."""
    kept = exists().where(upload_rows.c.question == aliases.c.question, unindexed(upload_rows.c.upload) == id)
    return list(connection.scalars(select(aliases.c.question).where(aliases.c.origin == origin, ~kept)))


def unfinished(connection: Connection) -> list[str]:
    """The uploads with a row that waits, or whose result went with a forgotten question."""
    results = select(func.count()).where(upload_results.c.upload == uploads.c.id).scalar_subquery()
    found = connection.execute(select(uploads.c.id, uploads.c.summary, results))
    return [
        id for id, summary, count in found if summary and (summary["waiting"] or summary["questions"] > count)
    ]


def finish(connection: Connection, claimed: Row[Any], due: float | None, **values: Any) -> None:
    """End a turn. An upload that fell due again meanwhile stays due, after its rest."""
    again = connection.scalar(select(uploads.c.due).where(uploads.c.id == claimed.id)) != claimed.due
    change(
        connection, claimed.id, lease=None, due=values.get("rested", time.time()) if again else due, **values
    )
