"""A caller's own questions and advice, as their pages list them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, exists, func, select

from handraise.advice.types import Advice, Wish
from handraise.questions.types import Question
from handraise.service.asking.intake import ROW
from handraise.service.asking.outcomes import NotFoundError, find
from handraise.store import advice as store
from handraise.store.database import Database
from handraise.store.submissions import submissions
from handraise.store.tables import answers, episodes, questions
from handraise.team.advising.history import ADVICE, WISH

LISTED, SEARCHED = 10, 1_000


@dataclass(frozen=True, slots=True)
class Advised:
    advice: Advice
    wish: Wish
    created: float
    accepted: bool | None
    reason: str | None
    follows: str | None
    followed_by: str | None = None
    is_answered: bool = False
    """It waits, though the expert's answer has come."""


def question(database: Database, id: str, caller: str) -> Question:
    with database.read() as connection:
        return ROW.validate_json(find(connection, id, caller).body).question


def latest_questions(database: Database, caller: str) -> list[tuple[Row[Any], Question]]:
    """Those among the home's latest episodes, each with its `id`, `created` and `stage`."""
    recent = episodes.c.id > select(func.max(episodes.c.id)).scalar_subquery() - SEARCHED
    query = (
        select(submissions.c.id, submissions.c.created, submissions.c.body, episodes.c.stage)
        .join_from(episodes, submissions, submissions.c.id == episodes.c.key)
        .where(recent, submissions.c.caller == caller)
    )
    with database.read() as connection:
        rows = connection.execute(query.order_by(episodes.c.id.desc()).limit(LISTED)).all()
    return [(row, ROW.validate_json(row.body).question) for row in rows]


def advice(database: Database, id: str, scope: str) -> Advised:
    with database.read() as connection:
        row = store.get(connection, id)
        if row is None or row.scope != scope:
            raise NotFoundError(f"no advice has the id {id[:64]!r}")
        follower = connection.scalar(select(store.advice.c.id).where(store.advice.c.follows == id))
        answered = connection.scalar(select(exists().where(answers.c.question == row.question)))
    return _advised(row, follower, bool(answered) and row.body["status"] == "waiting")


def latest_advice(database: Database, scope: str) -> Sequence[Advised]:
    own = select(questions.c.scope).where(questions.c.key == store.advice.c.question).scalar_subquery()
    query = select(store.advice.c.id).where(own == scope).order_by(store.advice.c.created.desc())
    with database.read() as connection:
        rows = [store.get(connection, id) for id in connection.scalars(query.limit(LISTED)).all()]
    return [_advised(row) for row in rows if row]


def _advised(row: Row[Any], followed_by: str | None = None, is_answered: bool = False) -> Advised:
    given, wish = ADVICE.validate_python(row.body), WISH.validate_python(row.wish)
    return Advised(given, wish, row.created, row.accepted, row.reason, row.follows, followed_by, is_answered)
