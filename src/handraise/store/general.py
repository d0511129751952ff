"""Answers that a reviewer has marked as general. They serve every scope, and so do their corrections."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete, insert, select

from handraise.store import givings, home_state, news, tickets
from handraise.store.database import chunks
from handraise.store.tables import generals, questions


def is_general(connection: Connection, question: str) -> bool:
    return connection.scalar(select(generals.c.id).where(generals.c.question == question)) is not None


def make_general(connection: Connection, question: str) -> None:
    """Mark an answered question. Other scopes' tickets for it are withdrawn, unless they are audits."""
    if not is_general(connection, question):
        content = select(questions.c.content).where(questions.c.key == question).scalar_subquery()
        connection.execute(insert(generals).values(question=question, content=content))
        tickets.withdraw(connection, others := served_by(connection, [question]))
        news.add(connection, others)


def make_private(connection: Connection, question: str) -> None:
    if is_general(connection, question):
        news.add(connection, served_by(connection, [question]))
        connection.execute(delete(generals).where(generals.c.question == question))
        givings.take_back_approval(connection, question)
        home_state.new_epoch(connection)


def marked_since(connection: Connection, after: int) -> list[str]:
    query = select(generals.c.question).where(generals.c.id > after)
    return list(connection.scalars(query.order_by(generals.c.id)))


def served_by(connection: Connection, keys: Iterable[str]) -> set[str]:
    """For those of these questions that are general, the same questions in other scopes."""
    query = select(questions.c.key).join(generals, generals.c.content == questions.c.content)
    query = query.where(questions.c.key != generals.c.question)
    return {
        key for part in chunks(keys) for key in connection.scalars(query.where(generals.c.question.in_(part)))
    }
