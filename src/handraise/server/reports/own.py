"""A caller's own questions and advice, as their pages list them."""

from collections.abc import Sequence
from dataclasses import dataclass

from handraise.advice.history import ADVICE, WISH
from handraise.advice.types import Advice, Wish
from handraise.errors import NotFoundError
from handraise.questions.types import Question
from handraise.run.queue.results import find_submission
from handraise.store import advice as store
from handraise.store import questions, submissions
from handraise.store.database import Database, Stored
from handraise.store.questions import ROW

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
        return ROW.validate_json(find_submission(connection, id, caller).body).question


def latest_questions(database: Database, caller: str) -> list[tuple[Stored, Question]]:
    """Those among the home's latest episodes, each with its `id`, `created` and `stage`."""
    with database.read() as connection:
        rows = submissions.latest_of(connection, caller, LISTED, among=SEARCHED)
    return [(row, ROW.validate_json(row.body).question) for row in rows]


def advice(database: Database, id: str, scope: str) -> Advised:
    with database.read() as connection:
        row = store.get(connection, id)
        if row is None or row.scope != scope:
            raise NotFoundError(f"no advice has the id {id[:64]!r}")
        follower, answered = store.follower_of(connection, id), questions.history(connection, row.question)
    return _advised(row, follower, bool(answered) and row.body["status"] == "waiting")


def latest_advice(database: Database, scope: str) -> Sequence[Advised]:
    with database.read() as connection:
        rows = [store.get(connection, id) for id in store.latest_ids(connection, scope, LISTED)]
    return [_advised(row) for row in rows if row]


def _advised(row: Stored, followed_by: str | None = None, is_answered: bool = False) -> Advised:
    given, wish = ADVICE.validate_python(row.body), WISH.validate_python(row.wish)
    return Advised(given, wish, row.created, row.accepted, row.reason, row.follows, followed_by, is_answered)
