"""Finding an episode, and reading how the team decided it."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, exists, func, or_, select, union

from handraise.episode.episode import Episode
from handraise.questions.types import Question
from handraise.service.asking.outcomes import NotFoundError
from handraise.store import hints
from handraise.store.database import Database, unindexed
from handraise.store.questions import ID_LENGTH, QUESTION
from handraise.store.reviews import reviews
from handraise.store.scopes import content_of
from handraise.store.submissions import submissions
from handraise.store.tables import aliases, answers, episodes, questions, tickets
from handraise.store.tickets import IS_BLIND
from handraise.team.running.batch import EPISODE

PAGE, STRIDE, SEARCH_SECONDS = 30, 500, 0.035
_LISTED = select(
    episodes.c.id, episodes.c.key, episodes.c.stage, episodes.c.reason, questions.c.body, questions.c.created
).join_from(episodes, questions)


@dataclass(frozen=True, slots=True)
class Found:
    key: str
    question: Question
    stage: str
    reason: str | None
    created: float


@dataclass(frozen=True, slots=True)
class Findings:
    found: list[Found]
    before: int | None = None
    """Where an unfinished search goes on."""


@dataclass(frozen=True, slots=True)
class Trace:
    key: str
    question: Question
    created: float
    ticket: Row[Any] | None
    episode: Episode | None = None
    """None while a reviewer is to answer its question unaided."""
    answers: Sequence[Row[Any]] = ()
    hints: Sequence[Row[Any]] = ()


def search(database: Database, text: str = "", stage: str = "", before: int | None = None) -> Findings:
    """By any id of a question, or else by its words: the newest first, as far as a moment's search goes."""
    query = _LISTED.order_by(episodes.c.id.desc()).limit(PAGE + 1)
    query = query.where(unindexed(episodes.c.stage) == stage) if stage else query
    deadline, rows = time.monotonic() + SEARCH_SECONDS, list[Row[Any]]()
    with database.read() as connection:
        top = before or (connection.scalar(select(func.max(episodes.c.id))) or 0) + 1
        if stage not in ("", "answered") and not text:  # these are few, and may all be old
            staged = select(episodes.c.id).where(episodes.c.stage == stage, unindexed(episodes.c.id) < top)
            newest = staged.order_by(unindexed(episodes.c.id).desc()).limit(PAGE + 1)
            rows += connection.execute(query.where(episodes.c.id.in_(connection.scalars(newest).all())))
            top = 0
        elif text and (keys := _named(connection, text)):
            rows += connection.execute(query.where(episodes.c.question.in_(keys), episodes.c.id < top))
            top = 0
        for word in text.split()[:10]:
            stored = json.dumps(word, ensure_ascii=False)[1:-1]
            query = query.where(questions.c.body.icontains(stored, autoescape=True))
        while top > 1 and len(rows) <= PAGE:
            rows += connection.execute(query.where(episodes.c.id.between(top - STRIDE, top - 1)))
            top -= STRIDE
            if time.monotonic() > deadline:
                break
    found = [Found(r.key, QUESTION.validate_json(r.body), r.stage, r.reason, r.created) for r in rows[:PAGE]]
    return Findings(found, rows[PAGE - 1].id if len(rows) > PAGE else top if top > 1 else None)


def trace(database: Database, id: str) -> Trace:
    """Of the episode or submission with this id, or of a ticket's or a row's first episode."""
    query = select(episodes.c.key, episodes.c.question, episodes.c.body, questions.c.created).join_from(
        episodes, questions
    )
    with database.read() as connection:
        row = connection.execute(query.where(episodes.c.key == id)).first()
        if row is None and len(keys := _named(connection, id)) == 1:
            row = connection.execute(
                query.where(episodes.c.question == keys[0]).order_by(episodes.c.id)
            ).first()
        if row is None:
            raise NotFoundError(f"no episode has the id {id[:64]!r}")
        episode = EPISODE.validate_json(row.body)
        ticket = connection.execute(select(tickets).where(tickets.c.question == row.question)).first()
        about = (row.key, episode.state.question, row.created, ticket)
        if is_veiled(connection, episode.state.question):
            return Trace(*about)
        given = select(answers).where(answers.c.question == row.question).order_by(answers.c.id)
        return Trace(*about, episode, connection.execute(given).all(), hints.of(connection, row.question))


def is_veiled(connection: Connection, question: Question) -> bool:
    """Whether a blind audit or a second review waits on this question, or on the same from another caller."""
    same = select(submissions.c.question).where(submissions.c.content == content_of(question))
    blind = exists().where(
        tickets.c.question.in_(same) | (tickets.c.question == question.key),
        unindexed(tickets.c.closed).is_(None),
        IS_BLIND,
    )
    second = exists().where(reviews.c.question == question.key, reviews.c.wants_second)
    return bool(connection.scalar(select(or_(blind, second))))


def _named(connection: Connection, id: str) -> list[str]:
    """The questions with this id: a row's, a submission's, an episode's or a ticket's."""
    ways = [
        select(aliases.c.question).where(aliases.c.id == id),
        select(episodes.c.question).where(episodes.c.key == id),
    ]
    if len(id) >= ID_LENGTH:
        ways.append(select(questions.c.key).where(questions.c.key.between(id, f"{id}g")))
    return list(connection.scalars(union(*ways).limit(PAGE)))
