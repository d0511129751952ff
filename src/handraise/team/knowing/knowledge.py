"""The experts' answers of one scope and task, in the forms that episodes read."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from handraise.episode.conversation import brief
from handraise.errors import InputError
from handraise.kinds.base import Kind
from handraise.kinds.label import Label
from handraise.kinds.registry import builtin_kinds
from handraise.memory.cases import Case, Cases, Vector
from handraise.models.encoder import Encoder
from handraise.questions.types import Question
from handraise.store import questions
from handraise.store.database import Database, get_fact
from handraise.store.scopes import Sources
from handraise.team.tasks import Task

if TYPE_CHECKING:  # scikit-learn is slow to import, so it loads only where the student has a seat
    from handraise.memory.student import Pool, Student


class Embeddings:
    """Questions' vectors, each computed once and kept in the store. Choices are left out, for speed."""

    def __init__(self, database: Database, encoder: Encoder | None) -> None:
        self._database, self.encoder = database, encoder
        self._labels: dict[str, Vector] = {}

    def of(self, asked: Iterable[Question]) -> dict[str, Vector]:
        if self.encoder is None:
            return {}
        texts = {question.key: brief(replace(question, choices=())).full_text for question in asked}
        with self._database.read() as connection:
            stored = questions.embeddings(connection, texts, self.encoder.name)
        if missing := [key for key in texts if key not in stored]:
            vectors = self.encoder.encode([texts[key] for key in missing])
            new = {key: vector.tobytes() for key, vector in zip(missing, vectors, strict=True)}
            with self._database.write(durable=False) as connection:
                questions.add_embeddings(connection, new, self.encoder.name)
            stored |= new
        return {key: np.frombuffer(vector, np.float32) for key, vector in stored.items()}

    def of_labels(self, labels: Sequence[str]) -> dict[str, Vector]:
        from handraise.memory.student import label_text

        if self.encoder and (missing := [label for label in labels if label not in self._labels]):
            self._labels.update(zip(missing, self.encoder.encode([*map(label_text, missing)]), strict=True))
        return {label: self._labels[label] for label in labels}


REFIT_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class Fit:
    """Refit for a twentieth more answers, or for any after a rest ten times as long as the fit."""

    answers: int = 0
    rested: float = 0.0

    @classmethod
    def since(cls, began: float, answers: int) -> Fit:
        now = time.monotonic()
        return cls(answers, now + max(REFIT_SECONDS, 10 * (now - began)))

    def is_stale(self, answers: int) -> bool:
        return 20 * abs(answers - self.answers) >= self.answers or time.monotonic() > self.rested


@dataclass(frozen=True, slots=True)
class Known:
    """What was known at one moment. It never changes."""

    kind: Kind
    """For labels, with those that experts have introduced."""
    solved: Mapping[str, Case] = field(default_factory=dict)
    cases: Cases = field(default_factory=lambda: Cases(()))
    general: Cases | None = None
    """The cases that serve every scope."""

    def similar(self, question: Question, embedding: Vector | None, tokens: int) -> list[Case]:
        cases = self.cases.similar(question, embedding, tokens)
        if self.general and (shared := self.general.similar(question, embedding, tokens)):
            both = {case.question.key: case for case in (*shared, *cases)}
            return Cases(both.values()).similar(question, embedding, tokens)
        return cases


class Knowledge:
    def __init__(
        self,
        database: Database,
        embeddings: Embeddings,
        circle: Sources,
        task: Task,
        own_kinds: Mapping[str, Kind],
    ) -> None:
        self._database, self._embeddings, self._circle, self.task = database, embeddings, circle, task
        kinds = builtin_kinds(task.labels) | dict(own_kinds)
        if task.kind not in kinds:
            raise InputError(f"the kind {task.kind!r} is not built in; name it with --kind module:object")
        self._kind = kinds[task.kind]
        self._lock = threading.RLock()
        self._epoch = -1
        self._student: tuple[Student | None, Known, Pool | None, Fit] | None = None

    def current_kind(self) -> Kind:
        """With the labels that experts have introduced so far."""
        return self.now().kind if isinstance(self._kind, Label) else self._kind

    def now(self, embedded: bool = False) -> Known:
        """Catch up with the store, which other processes write to. `embedded` cases can be searched."""
        with self._lock:
            with self._database.read() as connection:
                if (epoch := get_fact(connection, "epoch", 0)) != self._epoch:
                    self._epoch, self._known, self._student = epoch, Known(self._kind), None
                    self._seen = questions.Pulse()
                    self._first: dict[str, int] = {}
                    self._embedded = True
                pulse, new = questions.pulse(connection), []
                if pulse != self._seen:
                    new = questions.answers_since(connection, self._seen, self._circle)
            if new or (embedded and not self._embedded):
                self._known = self._with(new, embedded)
            self._seen = pulse
            return self._known

    def _with(self, new: Sequence[tuple[Question, questions.Answer]], embedded: bool) -> Known:
        solved, reader = dict(self._known.solved), self._known.kind
        for question, given in new:
            if (question.task or given.kind) == self.task.name:
                question = brief(replace(question, kind=given.kind))
                answer = reader.extract_trusted(given.text, question)
                if given.text == questions.RETRACTION:
                    solved.pop(given.question, None)
                    self._first.pop(given.question, None)
                elif self._is_private(question) and answer not in reader.allowed(question):
                    solved.pop(given.question, None)
                elif answer is not None:
                    self._first.setdefault(given.question, given.id)
                    solved[given.question] = Case(question, given.text, answer)
                    if isinstance(reader, Label) and answer not in reader.labels:
                        reader = Label([*reader.labels, answer])
        if retired := self.task.retired:
            solved = {
                key: case
                for key, case in solved.items()
                if not any(reader.same(label, case.answer, case.question) for label in retired)
            }
        self._embedded = embedded
        if embedded:
            vectors = self._embeddings.of(case.question for case in solved.values() if case.embedding is None)
            solved |= {key: replace(solved[key], embedding=vector) for key, vector in vectors.items()}
        kind = self._kind
        if isinstance(kind, Label):
            kind = Label([*kind.labels, *dict.fromkeys(case.answer for case in solved.values())])
        return Known(kind, solved, Cases(solved.values(), self._known.cases))

    def _is_private(self, question: Question) -> bool:
        """An end user's answer may pick a label for the others, but lend them no text of its own."""
        return self._circle.users is not None and question.scope.startswith(self._circle.users)

    def student(self, pool: Pool | None, until: int | None = None, force: bool = False) -> Student | None:
        """A student fitted on the answers, or only on the questions first answered up to the id `until`."""
        with self._lock:
            known = self.now(embedded=True)
            if self._student and self._student[2] is pool:
                student, fitted, _, fit = self._student
                due = force or pool is not None or fit.is_stale(len(known.solved))
                corrected = any(known.solved.get(key) is not case for key, case in fitted.solved.items())
                if fitted is known or not (due or corrected):
                    return student
            cases = [case for key, case in known.solved.items() if until is None or self._first[key] <= until]
            began, student = time.monotonic(), self.teach(known, cases, pool)
            self._student = (student, known, pool, Fit.since(began, len(known.solved)))
            return student

    def teach(self, known: Known, cases: Sequence[Case], pool: Pool | None = None) -> Student | None:
        from handraise.memory.student import Student

        assert isinstance(known.kind, Label)
        if not known.kind.labels:
            return None
        spelling = {
            answer: known.kind.extract(answer, Question("")) or answer for answer in {c.answer for c in cases}
        }
        names = self._embeddings.of_labels(known.kind.labels)
        width = len(next(iter(names.values())))
        vectors = np.array([case.embedding for case in cases], np.float32).reshape(-1, width)
        texts = [case.question.full_text for case in cases]
        return Student(texts, vectors, [spelling[case.answer] for case in cases], names, pool)
