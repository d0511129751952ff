"""Finding episodes for the traces' pages. Lists give each with its question's `body`, the newest first."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, exists, or_, select, union

from handraise.questions.types import Question
from handraise.store.backends.sql import unindexed
from handraise.store.database import Stored
from handraise.store.questions import ID_LENGTH
from handraise.store.reviews import reviews
from handraise.store.scopes import content_of
from handraise.store.tables import aliases, episodes, questions, runs, tickets
from handraise.store.tickets import IS_BLIND
from handraise.store.word_search import question_has_words

_LISTED = (
    select(*episodes.c["id", "key", "stage", "reason"], *questions.c["body", "created"])
    .join_from(episodes, questions)
    .order_by(episodes.c.id.desc())
)
_WHOLE = select(*episodes.c["key", "question", "body"], questions.c.created).join_from(episodes, questions)


def at_stage(connection: Connection, stage: str, before: int, count: int) -> Sequence[Stored]:
    """For the stages that few are at, which may all be old."""
    staged = select(episodes.c.id).where(episodes.c.stage == stage, unindexed(episodes.c.id) < before)
    ids = connection.scalars(staged.order_by(unindexed(episodes.c.id).desc()).limit(count)).all()
    return connection.execute(_LISTED.where(episodes.c.id.in_(ids))).all()


def of_questions(
    connection: Connection, keys: list[str], stage: str, before: int, count: int
) -> Sequence[Stored]:
    query = _listed(stage, count).where(episodes.c.question.in_(keys), episodes.c.id < before)
    return connection.execute(query).all()


def with_words(connection: Connection, search: str, stage: str, ids: range, count: int) -> Sequence[Stored]:
    query = _listed(stage, count).where(episodes.c.id >= ids.start, episodes.c.id < ids.stop)
    return connection.execute(query.where(question_has_words(search, "text"))).all()


def _listed(stage: str, count: int) -> Select[*tuple[Any, ...]]:
    return (_LISTED.where(unindexed(episodes.c.stage) == stage) if stage else _LISTED).limit(count)


def named(connection: Connection, id: str, count: int) -> list[str]:
    """The questions with this id: a row's, a submission's, an episode's or a ticket's."""
    ways = [
        select(aliases.c.question).where(aliases.c.id == id),
        select(episodes.c.question).where(episodes.c.key == id),
    ]
    if len(id) >= ID_LENGTH:
        ways.append(select(questions.c.key).where(questions.c.key.between(id, f"{id}g")))
    return list(connection.scalars(union(*ways).limit(count)))


def find(connection: Connection, id: str) -> Stored | None:
    """The episode with this key, or the first of the one question that the id names."""
    row = connection.execute(_WHOLE.where(episodes.c.key == id)).first()
    if row is None and len(keys := named(connection, id, 2)) == 1:
        row = connection.execute(_WHOLE.where(episodes.c.question == keys[0]).order_by(episodes.c.id)).first()
    return row


def rows_of(connection: Connection, question: str, first: tuple[str, str], count: int) -> Sequence[Stored]:
    """The `origin` and `id` of files' rows that ask this question, starting with the `first`."""
    of_file = (aliases.c.origin != "") & ~exists().where(runs.c.name == aliases.c.origin, runs.c.stream)
    query = select(*aliases.c["origin", "id"]).where(aliases.c.question == question, of_file)
    is_first = (aliases.c.origin == first[0]) & (aliases.c.id == first[1])
    return connection.execute(
        query.order_by(is_first.desc(), aliases.c.origin, aliases.c.id).limit(count)
    ).all()


def is_veiled(connection: Connection, question: Question) -> bool:
    """Whether a blind audit or a second review waits on this question, or on the same in another scope."""
    same = select(questions.c.key).where(questions.c.content == content_of(question))
    blind = exists().where(tickets.c.question.in_(same), unindexed(tickets.c.closed).is_(None), IS_BLIND)
    second = exists().where(reviews.c.question == question.key, reviews.c.wants_second)
    return bool(connection.scalar(select(or_(blind, second))))
