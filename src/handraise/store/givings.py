"""Which question was given which free-text answer, and what rests on that."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Table,
    delete,
    exists,
    insert,
    select,
    update,
)

from handraise.questions.types import wording_of
from handraise.store.approved import approved, change, history, remove, with_wording, wordings
from handraise.store.backends.sql import Integer, Text, insert_new, unindexed
from handraise.store.database import Stored, chunks
from handraise.store.tables import answers, episodes, generals, metadata, question_column, tickets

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
        remove(connection, row.id)
