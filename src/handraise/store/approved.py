"""Approved answers, with their history and the wordings by which each is recognised."""

from collections.abc import Sequence
from typing import Any, Literal

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Float,
    ForeignKey,
    Table,
    delete,
    func,
    insert,
    select,
    update,
)

from handraise import clock
from handraise.questions.types import wording_of
from handraise.store.backends.sql import Integer, Json, Text, insert_new, unindexed
from handraise.store.database import Stored
from handraise.store.tables import answers, episodes, home, metadata

Reach = Literal["scope", "everyone"]
"""Whom an approved answer serves. Only a person's explicit approval takes one beyond its scope."""
Status = Literal["active", "retired", "replaced"]

approved = Table(
    "approved",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("text", Text, nullable=False),
    Column("wording", Text, nullable=False),  # of that text
    Column("by_hand", Boolean, nullable=False),  # the text is no copy of a question's answer
    Column("scope", Text, nullable=False),
    Column("reach", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("ends", Float),
    Column("created", Float, nullable=False),
    Column("first_answer", Integer, nullable=False),
    Column("checked", Float, nullable=False),  # when a person last gave it or stood by it
    Column("checked_answer", Integer, nullable=False),  # the home's last answer and episode at that time
    Column("checked_episode", Integer, nullable=False),
    Column("failures", Integer, nullable=False),  # since then, people have answered otherwise so often
    Column("rival", Integer),  # the approved answer that they gave instead
    Column("compared", Boolean, nullable=False),  # with the older ones
    Column("read_with", Json, nullable=False),  # the wordings of the documents' sentences that they saw
    sqlite_autoincrement=True,
)


def _approved_column(**options: Any) -> Column[int]:
    return Column(
        "approved", Integer, ForeignKey("approved.id", ondelete="CASCADE"), nullable=False, **options
    )


wordings = Table(
    "wordings",
    metadata,
    _approved_column(primary_key=True),
    Column("wording", Text, primary_key=True, index=True),
    Column("outdated", Boolean, nullable=False),  # it has been edited since
)

history = Table(
    "approved_history",
    metadata,
    Column("id", Integer, primary_key=True),
    _approved_column(index=True),
    Column("action", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("text", Text),
    Column("copy_of", Text),  # the wording of the answer that the text was copied from
    Column("created", Float, nullable=False),
    sqlite_autoincrement=True,
)


def load(connection: Connection) -> tuple[Sequence[Stored], Sequence[Stored]]:
    """All approved answers, and all their wordings."""
    rows = connection.execute(select(approved).order_by(approved.c.id)).all()
    return rows, connection.execute(select(wordings)).all() if rows else ()


def get(connection: Connection, id: int) -> Stored | None:
    return connection.execute(select(approved).where(approved.c.id == id)).first()


def with_wording(connection: Connection, wording: str) -> Sequence[Stored]:
    """Each with whether that wording is `outdated`. Those for which it is come last."""
    query = select(approved, wordings.c.outdated).join(wordings).where(wordings.c.wording == wording)
    return connection.execute(query.order_by(wordings.c.outdated, approved.c.id)).all()


def add(connection: Connection, text: str, author: str, **values: Any) -> int:
    """`values` are its `scope` and `reach`, `by_hand`, and any other columns."""
    now, last = clock.now(), _last_answer(connection)
    row = {"text": text, "wording": wording_of(text), "status": "active", "compared": False, "read_with": []}
    row |= {"created": now, "first_answer": last, **checked_now(connection), **values}
    id: int = connection.execute(insert(approved).returning(approved.c.id), row).scalar_one()
    add_wording(connection, id, wording_of(text))
    note(connection, id, "added" if values["by_hand"] else "approved", author, text, not values["by_hand"])
    return id


def checked_now(connection: Connection) -> dict[str, Any]:
    """The columns of an answer that a person has just stood by."""
    last_episode = connection.scalar(select(func.max(episodes.c.id))) or 0
    ids = {"checked_answer": _last_answer(connection), "checked_episode": last_episode}
    return {"checked": clock.now(), **ids, "failures": 0, "rival": None}


def change(connection: Connection, id: int, **values: Any) -> None:
    connection.execute(update(approved).where(approved.c.id == id).values(values))
    _revise(connection)


def note(
    connection: Connection, id: int, action: str, author: str, text: str | None = None, is_copy: bool = False
) -> None:
    entry = {"approved": id, "action": action, "author": author, "text": text, "created": clock.now()}
    connection.execute(insert(history), entry | {"copy_of": wording_of(text) if text and is_copy else None})


def add_wording(connection: Connection, id: int, wording: str) -> None:
    connection.execute(delete(wordings).where(wordings.c.approved == id, wordings.c.wording == wording))
    connection.execute(insert(wordings), {"approved": id, "wording": wording, "outdated": False})
    _revise(connection)


def wordings_of(connection: Connection, id: int) -> list[str]:
    return list(connection.scalars(select(wordings.c.wording).where(wordings.c.approved == id)))


def outdate_wordings(connection: Connection, id: int) -> None:
    connection.execute(update(wordings).where(wordings.c.approved == id).values(outdated=True))


def merge(connection: Connection, id: int, into: int) -> None:
    """The other takes over its wordings, and with them its questions, and its history."""
    own = connection.execute(select(wordings).where(wordings.c.approved == id)).all()
    connection.execute(insert_new(wordings), [row._asdict() | {"approved": into} for row in own])
    connection.execute(update(history).where(history.c.approved == id).values(approved=into))
    remove(connection, id)


def history_of(connection: Connection, id: int) -> Sequence[Stored]:
    """The newest first."""
    query = select(history).where(history.c.approved == id).order_by(history.c.id.desc())
    return connection.execute(query).all()


def uses(connection: Connection, id: int | None = None) -> dict[int, int]:
    """How many questions each, or this one, has answered with no person."""
    alone = unindexed(episodes.c.reason).in_(["sure", "budget_spent", "no_expert"])
    used = (episodes.c.wording == wordings.c.wording, unindexed(episodes.c.stage) == "answered", alone)
    query = select(wordings.c.approved, func.sum(episodes.c.copies)).where(*used)
    query = query if id is None else query.where(wordings.c.approved == id)
    return dict(connection.execute(query.group_by(wordings.c.approved)).all())


def check_is_due(connection: Connection, id: int, checked_before: float, most_uses: int | None) -> bool:
    """Whether it is old or much used, and no ticket that would check it is open."""
    if (row := get(connection, id)) is None:
        return False
    own = episodes.c.wording.in_(select(wordings.c.wording).where(wordings.c.approved == id))
    since = select(episodes.c.id).where(own, episodes.c.id > row.checked_episode)
    is_much_used = most_uses and connection.scalar(since.offset(most_uses - 1).limit(1))
    if row.checked >= checked_before and not is_much_used:
        return False
    return connection.scalar(since.where(unindexed(episodes.c.stage) == "waiting").limit(1)) is None


def episodes_with(connection: Connection, id: int) -> Sequence[Stored]:
    own = episodes.c.wording.in_(select(wordings.c.wording).where(wordings.c.approved == id))
    return connection.execute(select(*episodes.c["key", "question", "stage"]).where(own)).all()


def count_all(connection: Connection) -> int:
    return connection.scalar(select(func.count(approved.c.id))) or 0


def remove(connection: Connection, id: int) -> None:
    connection.execute(delete(approved).where(approved.c.id == id))
    connection.execute(update(approved).where(approved.c.rival == id).values(rival=None, failures=0))
    _revise(connection)


def _last_answer(connection: Connection) -> int:
    return connection.scalar(select(func.max(answers.c.id))) or 0


def _revise(connection: Connection) -> None:
    connection.execute(update(home).values(approved_revision=home.c.approved_revision + 1))
