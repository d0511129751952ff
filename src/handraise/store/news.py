"""The questions whose stored episodes have yet to take up an answer, its withdrawal, or a new ticket.

A question is noted in the transaction that makes the change, so no kill can lose the news.
"""

from collections.abc import Iterable

from sqlalchemy import Connection, Table, bindparam, delete, exists, insert, select

from handraise.store.database import chunks
from handraise.store.leases import is_held
from handraise.store.tables import episodes, metadata, question_column, questions

news = Table("news", metadata, question_column(primary_key=True))

_KNOWN = exists().where(news.c.question == episodes.c.question)
_AFFECTED = select(episodes.c.question).where(episodes.c.question.in_(bindparam("keys")), ~_KNOWN).distinct()
_ADD = insert(news).from_select(["question"], _AFFECTED)
_LEASES = select(news.c.question, episodes.c.lease).outerjoin(
    episodes, episodes.c.question == news.c.question
)


def add(connection: Connection, keys: Iterable[str]) -> None:
    for part in chunks(keys):
        connection.execute(_ADD, {"keys": part})


def free(connection: Connection) -> list[str]:
    """Those with no episode in a runner's hands. The others keep until the runner has stopped."""
    rows = connection.execute(_LEASES).all()
    live = {lease for lease in {row.lease for row in rows} if is_held(connection, lease)}
    return sorted({row.question for row in rows} - {row.question for row in rows if row.lease in live})


def contents(connection: Connection, keys: list[str]) -> dict[str, str]:
    """Of those of these questions that have news, by key."""
    query = select(*questions.c["key", "content"]).join_from(news, questions).where(news.c.question.in_(keys))
    return dict(connection.execute(query).all())


def drop(connection: Connection, keys: Iterable[str]) -> None:
    for part in chunks(keys):
        connection.execute(delete(news).where(news.c.question.in_(part)))
