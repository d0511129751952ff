"""What a reviewer is shown of earlier answers: similar cases, and the labels that people have added.

The team's own `Knowledge` is rebuilt for each answer and locked while its student is fitted, which a page
cannot wait for. This grows in place, and holds only keys and vectors: what it finds is read from the store.
"""

import threading
import time
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

import numpy as np
from sqlalchemy import ColumnElement, Connection, exists, func, null, select

from handraise.episode.conversation import brief
from handraise.kinds.label import Label
from handraise.memory.cases import LEAST_SIMILARITY, MOST_CASES, Vector
from handraise.questions.types import Question
from handraise.store import questions, reviews, tables
from handraise.store.database import chunks, get_fact
from handraise.store.general import is_general
from handraise.team import answering
from handraise.team.home import SCOPES_KEPT, Home
from handraise.team.tasks import Task

SEARCHED = 20_000
"""The latest so many cases of a scope."""
RETRY_SECONDS = 30
_ANSWER, _QUESTION, _GENERAL = tables.answers.c, tables.questions.c, tables.generals.c


@dataclass(frozen=True, slots=True)
class Similar:
    question: str
    answer: str
    author: str
    created: float
    similarity: float
    general: bool


class Shelf:
    """The solved questions of one task in one scope or, with no scope, the general ones."""

    def __init__(self, home: Home, scope: str | None, task: Task) -> None:
        self._home, self._scope, self._task, self._lock = home, scope, task, threading.Lock()
        self._listed = Label(task.labels)
        self._read = lru_cache(4096)(lambda text: self._listed.extract_trusted(text, Question("")))
        self._seen, self._epoch, self._retry = questions.Pulse(), 0, 0.0
        self._added: dict[str, str] = {}
        """Labels outside the task's list, by the question that has them."""
        self._unembedded: list[str] = []
        self._keys: list[str] = []
        self._vectors: Vector | None = None
        self._count = 0

    def labels(self, connection: Connection) -> list[str]:
        with self._lock:
            self._catch_up(connection)
            return list(dict.fromkeys(self._added.values()))

    def has_vectors(self, connection: Connection) -> bool:
        with self._lock:
            self._catch_up(connection)
            return bool(self._count)

    def nearest(self, vector: Vector) -> dict[str, float]:
        with self._lock:
            if self._vectors is None:
                return {}
            similarity = self._vectors[: len(self._keys)] @ vector
            near = np.flatnonzero(similarity >= LEAST_SIMILARITY)
            best = near[np.argsort(-similarity[near])[: 4 * MOST_CASES]]
            return {self._keys[index]: float(similarity[index]) for index in best}

    def _catch_up(self, connection: Connection) -> None:
        pulse, seen = questions.pulse(connection), self._seen
        if pulse.answer > seen.answer or pulse.general > seen.general:
            self._shelve(connection, self._news(connection))
            self._seen = questions.Pulse(max(pulse.answer, seen.answer), max(pulse.general, seen.general))
        if self._unembedded and time.monotonic() > self._retry:  # the team embeds a case when it needs it
            keys, self._unembedded = self._unembedded[-SEARCHED // 10 :], self._unembedded[: -SEARCHED // 10]
            self._shelve(connection, keys)
            self._retry = time.monotonic() + RETRY_SECONDS
        if (
            epoch := get_fact(connection, "epoch", 0)
        ) > self._epoch:  # some may be forgotten, or private again
            column = _GENERAL.question if self._scope is None else _QUESTION.key
            left = (
                connection.scalars(select(column).where(column.in_(part))) for part in chunks(self._added)
            )
            self._added, self._epoch = {key: self._added[key] for keys in left for key in keys}, epoch

    def _news(self, connection: Connection) -> list[str]:
        labelled, new = self._task.kind == "label", _ANSWER.id > self._seen.answer
        ways: list[ColumnElement[bool]] = [new & (_ANSWER.scope == self._scope)]
        if self._scope is None:
            marked = _ANSWER.question.in_(select(_GENERAL.question).where(_GENERAL.id > self._seen.general))
            corrected = new & exists().where(_GENERAL.question == _ANSWER.question)
            ways = [corrected, marked] if self._seen.general else [marked]
        query = (
            select(_ANSWER.question, _ANSWER.text if labelled else null())
            .join_from(tables.answers, tables.questions)
            .where(func.coalesce(func.nullif(_QUESTION.task, ""), _ANSWER.kind) == self._task.name)
            .order_by(_ANSWER.id.desc())
            .limit(None if labelled else SEARCHED)
        )
        rows = [row for way in ways for row in connection.execute(query.where(way)).all()]
        for key, text in reversed(rows) if labelled else ():
            self._added.pop(key, None)
            label = text and self._read(text)
            if label and label not in self._listed.labels and label not in self._task.retired:
                self._added[key] = label
        return [key for key, _ in reversed(rows[:SEARCHED])]

    def _shelve(self, connection: Connection, keys: list[str]) -> None:
        if (encoder := self._home.embeddings.encoder) is None:
            return
        stored = questions.embeddings(connection, keys, encoder.name)
        if missing := [key for key in keys if key not in stored]:
            self._unembedded = missing + self._unembedded
        for key in filter(stored.__contains__, keys):
            vector, place = np.frombuffer(stored[key], np.float32), self._count % SEARCHED
            if self._vectors is None or place == len(self._vectors):
                grown = np.empty((min(SEARCHED, 2 * place + 16), len(vector)), np.float32)
                grown[:place] = 0 if self._vectors is None else self._vectors
                self._vectors = grown
            self._vectors[place], self._keys[place : place + 1] = vector, [key]
            self._count += 1


class Solved:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._shelf = lru_cache(SCOPES_KEPT)(lambda scope, task: Shelf(home, scope, task))

    def labels(self, connection: Connection, scope: str, task: Task) -> list[str]:
        """The task's own, then those added in this scope or for every scope."""
        added = (label for each in (scope, None) for label in self._shelf(each, task).labels(connection))
        return [*task.labels, *added]

    def similar(self, question: Question, task: Task, reviewer: str) -> list[Similar]:
        """From the question's own scope and the general answers, the nearest first."""
        shelves = [self._shelf(each, task) for each in (question.scope, None)]
        with self._home.database.read() as connection:
            if not [shelf for shelf in shelves if shelf.has_vectors(connection)]:
                return []
        vector = self._home.embeddings.of([question])[question.key]
        near = {key: similarity for shelf in shelves for key, similarity in shelf.nearest(vector).items()}
        near.pop(question.key, None)
        with self._home.database.read() as connection:
            bodies = connection.execute(select(_QUESTION.key, _QUESTION.body).where(_QUESTION.key.in_(near)))
            others = {key: questions.QUESTION.validate_json(body) for key, body in bodies}
            cases = (
                _case(connection, question, others[key], near[key], reviewer)
                for key in sorted(others, key=near.__getitem__, reverse=True)
            )
            return list(islice(filter(None, cases), MOST_CASES))


def _case(
    connection: Connection, asked: Question, other: Question, similarity: float, reviewer: str
) -> Similar | None:
    """None if its answer has been undone, is no longer general, or awaits this reviewer's second one."""
    given, foreign = (
        answering.standing(connection, replace(other, kind=asked.kind)),
        other.scope != asked.scope,
    )
    if given is None or (foreign and not is_general(connection, other.key)):
        return None
    if answering.awaits_second(reviews.of(connection, other.key), reviewer):
        return None
    return Similar(brief(other).full_text, given.text, given.author, given.created, similarity, foreign)
