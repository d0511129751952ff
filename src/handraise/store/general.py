"""Answers that a reviewer has marked as general. They serve every scope, and so do their corrections."""

import time

from sqlalchemy import Connection, delete, insert, select, update

from handraise.store import questions, submissions
from handraise.store.database import chunks, new_epoch, unindexed
from handraise.store.scopes import content_of
from handraise.store.tables import generals, tickets


def is_general(connection: Connection, question_key: str) -> bool:
    return connection.scalar(select(generals.c.id).where(generals.c.question == question_key)) is not None


def make_general(connection: Connection, question_key: str) -> None:
    """Mark an answered question. Other callers' tickets for it are withdrawn, unless they are audits."""
    if is_general(connection, question_key):
        return
    content = content_of(questions.load(connection, question_key))
    connection.execute(insert(generals).values(question=question_key, content=content))
    for part in chunks(_elsewhere(connection, content, question_key)):
        needless = tickets.c.question.in_(part) & (tickets.c.reason != "audit")
        connection.execute(
            update(tickets).where(needless, unindexed(tickets.c.closed).is_(None)).values(closed=time.time())
        )


def make_private(connection: Connection, question_key: str) -> set[str]:
    """Take the mark back, and give the keys of the same question in other scopes."""
    unmark = delete(generals).where(generals.c.question == question_key).returning(generals.c.content)
    if (content := connection.scalar(unmark)) is None:
        return set()
    new_epoch(connection)
    return _elsewhere(connection, content, question_key)


def _elsewhere(connection: Connection, content: str, question_key: str) -> set[str]:
    same = submissions.questions_of(connection, submissions.submissions.c.content == content)
    return set(same) - {question_key}
