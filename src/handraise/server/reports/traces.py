"""Finding an episode, and reading how the team decided it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from handraise.errors import NotFoundError
from handraise.questions.types import Question
from handraise.run.episode import EPISODE, Episode
from handraise.store import episodes, hints, questions, tickets, traces
from handraise.store.database import Database, Stored
from handraise.store.questions import QUESTION, Answer

PAGE, STRIDE, SEARCH_SECONDS = 30, 500, 0.035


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
    ticket: Stored | None
    episode: Episode | None = None
    """None while a reviewer is to answer its question unaided."""
    answers: Sequence[Answer] = ()
    hints: Sequence[Stored] = ()
    shadow: bool = False


def search(database: Database, text: str = "", stage: str = "", before: int | None = None) -> Findings:
    """By any id of a question, or else by its words: the newest first, as far as a moment's search goes."""
    deadline, rows = time.monotonic() + SEARCH_SECONDS, list[Stored]()
    with database.read() as connection:
        top = before or episodes.last_id(connection) + 1
        if stage not in ("", "answered") and not text:
            rows, top = list(traces.at_stage(connection, stage, top, PAGE + 1)), 0
        elif text and (keys := traces.named(connection, text, PAGE)):
            rows, top = list(traces.of_questions(connection, keys, stage, top, PAGE + 1)), 0
        while top > 1 and len(rows) <= PAGE:
            rows += traces.with_words(connection, text, stage, range(top - STRIDE, top), PAGE + 1)
            top -= STRIDE
            if time.monotonic() > deadline:
                break
    found = [Found(r.key, QUESTION.validate_json(r.body), r.stage, r.reason, r.created) for r in rows[:PAGE]]
    return Findings(found, rows[PAGE - 1].id if len(rows) > PAGE else top if top > 1 else None)


def trace(database: Database, id: str) -> Trace:
    """Of the episode or submission with this id, or of a ticket's or a row's first episode."""
    with database.read() as connection:
        if (row := traces.find(connection, id)) is None:
            raise NotFoundError(f"no episode has the id {id[:64]!r}")
        episode, key = EPISODE.validate_json(row.body), row.question
        about = (row.key, episode.question, row.created, tickets.existing(connection, [key]).get(key))
        if traces.is_veiled(connection, episode.question):
            return Trace(*about)
        answers, sent = questions.history(connection, key), hints.of(connection, key)
        return Trace(*about, episode, answers, sent, episodes.is_shadowed(connection, key))
