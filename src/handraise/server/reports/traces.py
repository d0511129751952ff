"""Finding an episode, and reading how the team decided it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from handraise.errors import NotFoundError
from handraise.questions.types import Question
from handraise.run.episode import EPISODE, Episode
from handraise.run.explaining import explain
from handraise.store import episodes, hints, questions, tickets, traces, uploads
from handraise.store.database import Connection, Database, Stored
from handraise.store.questions import QUESTION, Answer

PAGE, STRIDE, SEARCH_SECONDS = 30, 500, 0.035
ROWS_NAMED = 5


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
    rows: Sequence[tuple[str, str]]
    """The names of the files that it came in, each with its row's id or number."""
    episode: Episode | None = None
    """None while a reviewer is to answer its question unaided."""
    answers: Sequence[Answer] = ()
    hints: Sequence[Stored] = ()
    why: str = ""

    @property
    def heading(self) -> str:
        assert self.episode
        if self.episode.ticket:
            return "The team asks"
        if self.episode.source == "memory" and not self.episode.rationale:
            return "Answered from memory"
        why = self.episode.rationale
        is_held = self.episode.stage == "held" or (why and why.action == "hold")
        return (
            "The team holds it"
            if is_held
            else "The team does not ask"
            if self.episode.reason
            else "No decision"
        )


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
            raise NotFoundError(f"no trace has the id {id[:64]!r}")
        episode, key = EPISODE.validate_json(row.body), row.question
        ticket = tickets.existing(connection, [key]).get(key)
        about = (row.key, episode.question, row.created, ticket, _rows(connection, episode))
        if traces.is_veiled(connection, episode.question):
            return Trace(*about)
        answers, sent = questions.history(connection, key), hints.of(connection, key)
        return Trace(*about, episode, answers, sent, explain(episode, episodes.is_shadowed(connection, key)))


def _rows(connection: Connection, episode: Episode) -> list[tuple[str, str]]:
    named = []
    for origin, id in traces.rows_of(connection, episode.question.key, episode.row, ROWS_NAMED):
        upload = uploads.get(connection, upload_id) if (upload_id := uploads.id_of(origin)) else None
        named.append((upload.name if upload else PurePath(origin).name, id))
    return named
