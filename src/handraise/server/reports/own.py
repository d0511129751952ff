"""A caller's own questions and advice, as their pages list them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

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
    follows_rejection: bool = False


def question(database: Database, id: str, caller: str) -> Question:
    with database.read() as connection:
        return ROW.validate_json(find_submission(connection, id, caller).body).question


def latest_questions(database: Database, caller: str) -> list[tuple[Stored, Question]]:
    """With the older ones that still wait, each with its `id`, `created` and `stage`."""
    with database.read() as connection:
        rows = submissions.latest_of(connection, caller, LISTED, among=SEARCHED)
    return [(row, ROW.validate_json(row.body).question) for row in rows]


def advice(database: Database, id: str, scope: str) -> Advised:
    with database.read() as connection:
        row = store.get(connection, id)
        if row is None or row.scope != scope:
            raise NotFoundError(f"no advice has the id {id[:64]!r}")
        follower, answered = store.follower_of(connection, id), questions.history(connection, row.question)
        before = store.get(connection, row.follows) if row.follows else None
    advised = _advised(row, follower, bool(answered) and row.body["status"] == "waiting")
    turned_down = before and len(advised.wish.rejections) > len(before.wish["rejections"])
    return replace(advised, follows_rejection=bool(turned_down))


def latest_advice(database: Database, scope: str, page: int) -> tuple[Sequence[Advised], bool]:
    """One page, counted from 1, and whether there is older advice."""
    with database.read() as connection:
        ids = store.latest_ids(connection, scope, LISTED + 1, skipped=(page - 1) * LISTED)
        rows = [store.get(connection, id) for id in ids[:LISTED]]
    return [_advised(row) for row in rows if row], len(ids) > LISTED


def _advised(row: Stored, followed_by: str | None = None, is_answered: bool = False) -> Advised:
    given, wish = ADVICE.validate_python(row.body), WISH.validate_python(row.wish)
    return Advised(given, wish, row.created, row.accepted, row.reason, row.follows, followed_by, is_answered)
