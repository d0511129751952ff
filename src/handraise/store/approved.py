"""Approved answers, the wordings by which each is recognised, and who was given which."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Float,
    ForeignKey,
    Table,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from handraise import clock
from handraise.questions.types import wording_of
from handraise.store.backends.sql import Integer, Json, Text, insert_new, unindexed
from handraise.store.database import Stored, chunks
from handraise.store.tables import answers, episodes, generals, home, metadata, question_column, tickets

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

# The standing answer of each `open` question, by its wording.
givings = Table(
    "givings",
    metadata,
    question_column(primary_key=True),
    Column("wording", Text, nullable=False, index=True),
    Column("answer", Integer, nullable=False),
    Column("scope", Text, nullable=False),
    Column("proposed", Text, index=True),  # the team's other wording, until the two have been compared
    Column("was_sure", Boolean, nullable=False),
)

# Which approved wordings went into which question's drafts, for `forget`.
quotes = Table(
    "quotes",
    metadata,
    question_column(primary_key=True),
    Column("wording", Text, primary_key=True, index=True),
)

_IS_GENERAL = exists().where(generals.c.question == givings.c.question)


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
    _remove(connection, id)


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


def giving(connection: Connection, question: str) -> Stored | None:
    return connection.execute(select(givings).where(givings.c.question == question)).first()


def set_giving(connection: Connection, question: str, values: Mapping[str, Any] | None) -> None:
    connection.execute(delete(givings).where(givings.c.question == question))
    if values:
        connection.execute(insert(givings), {"question": question, **values})


def another_giving(connection: Connection, question: str, wording: str, scope: str) -> Stored | None:
    """Of the same wording in the same scope."""
    same = (givings.c.wording == wording, givings.c.scope == scope, givings.c.question != question)
    return connection.execute(select(givings).where(*same).order_by(givings.c.answer).limit(1)).first()


def uncompared_givings(connection: Connection) -> Sequence[Stored]:
    """Each with the `text` and the `author` of its answer."""
    query = select(givings, *answers.c["text", "author"]).join(answers, answers.c.id == givings.c.answer)
    return connection.execute(query.where(givings.c.proposed.is_not(None)).order_by(givings.c.answer)).all()


def mark_compared(connection: Connection, given: Stored) -> bool:
    """False if another process has done so, or the answer has changed."""
    same = (givings.c.question == given.question, givings.c.answer == given.answer)
    waits = update(givings).where(*same, givings.c.proposed.is_not(None))
    return bool(connection.execute(waits.values(proposed=None)).rowcount)


def examples(connection: Connection, count: int, id: int | None = None) -> Sequence[Stored]:
    """The latest questions that people gave an approved answer, or this one: `approved` and `question`."""
    query = select(wordings.c.approved, givings.c.question).where(wordings.c.wording == givings.c.wording)
    query = query if id is None else query.where(wordings.c.approved == id)
    return connection.execute(query.order_by(givings.c.answer.desc()).limit(count)).all()


def given_instead(connection: Connection, id: int, count: int) -> Sequence[Stored]:
    """People's latest other answers where the team had this one in mind: `question`, `text` and `author`."""
    own = select(wordings.c.wording).where(wordings.c.approved == id)
    in_mind = exists().where(
        episodes.c.question == givings.c.question, unindexed(episodes.c.wording).in_(own)
    )
    withheld = exists().where(tickets.c.question == givings.c.question, tickets.c.withheld.in_(own))
    checked = select(approved.c.checked_answer).where(approved.c.id == id).scalar_subquery()
    query = select(*answers.c["question", "text", "author"]).join(givings, answers.c.id == givings.c.answer)
    query = query.where(givings.c.answer > checked, givings.c.wording.not_in(own), in_mind | withheld)
    return connection.execute(query.order_by(givings.c.answer.desc()).limit(count)).all()


def count_all(connection: Connection) -> int:
    return connection.scalar(select(func.count(approved.c.id))) or 0


def add_quotes(connection: Connection, pairs: Iterable[tuple[str, str]]) -> None:
    if rows := [{"question": question, "wording": wording} for question, wording in pairs]:
        connection.execute(insert_new(quotes), rows)


def wordings_given(connection: Connection, questions: Iterable[str]) -> set[str]:
    query = select(givings.c.wording)
    found = (connection.scalars(query.where(givings.c.question.in_(part))) for part in chunks(questions))
    return {wording for part in found for wording in part}


def quoting(connection: Connection, wording: str) -> list[str]:
    return list(connection.scalars(select(quotes.c.question).where(quotes.c.wording == wording)))


def erase_copies(connection: Connection, wording: str) -> bool:
    """Erase what was copied from answers of this wording, if no question has that answer any more."""
    if connection.scalar(select(givings.c.question).where(givings.c.wording == wording).limit(1)):
        return False
    connection.execute(update(history).where(history.c.copy_of == wording).values(text=None, copy_of=None))
    for row in _copies(connection, wording):
        _fall_back(connection, row)
    return connection.scalar(select(approved.c.id).where(approved.c.wording == wording).limit(1)) is None


def take_back_approval(connection: Connection, question: str) -> None:
    """Its mark has been cleared, so its answer stays approved only if another question's mark says so."""
    if (given := giving(connection, question)) is None:
        return
    if not connection.scalar(
        select(givings.c.question).where(givings.c.wording == given.wording, _IS_GENERAL)
    ):
        for row in _copies(connection, given.wording):
            if row.reach == "everyone":
                _fall_back(connection, row)


def _copies(connection: Connection, wording: str) -> list[Stored]:
    return [row for row in with_wording(connection, wording) if row.wording == wording and not row.by_hand]


def _fall_back(connection: Connection, row: Stored) -> None:
    """To another of its wordings that a reviewer has approved. With none, it goes."""
    current = (wordings.c.approved == row.id, ~wordings.c.outdated, wordings.c.wording == givings.c.wording)
    query = select(answers.c.text).where(*current, _IS_GENERAL, answers.c.id == givings.c.answer)
    if text := connection.scalar(query.order_by(answers.c.id).limit(1)):
        connection.execute(
            delete(wordings).where(wordings.c.approved == row.id, wordings.c.wording == row.wording)
        )
        change(connection, row.id, text=text.strip(), wording=wording_of(text))
    else:
        _remove(connection, row.id)


def _remove(connection: Connection, id: int) -> None:
    connection.execute(delete(approved).where(approved.c.id == id))
    connection.execute(update(approved).where(approved.c.rival == id).values(rival=None, failures=0))
    _revise(connection)


def _last_answer(connection: Connection) -> int:
    return connection.scalar(select(func.max(answers.c.id))) or 0


def _revise(connection: Connection) -> None:
    connection.execute(update(home).values(approved_revision=home.c.approved_revision + 1))
