"""The experts' answers of one task and one set of scopes, in the forms that episodes and reviewers read."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from handraise.kinds.base import Kind
from handraise.kinds.label import Label
from handraise.kinds.open import Open
from handraise.kinds.record import Json
from handraise.kinds.tags import Tags
from handraise.learning.approved.library import Library
from handraise.learning.embeddings import Embeddings
from handraise.learning.memory.cases import Case, Cases, Vector
from handraise.questions.conversation import brief
from handraise.questions.json_values import parse
from handraise.questions.types import Question
from handraise.store import home_state, questions
from handraise.store.database import Database
from handraise.store.home_state import Moment
from handraise.store.questions import RETRACTION, Answer
from handraise.store.scopes import Sources
from handraise.store.tasks import Task

if TYPE_CHECKING:  # scikit-learn is slow to import, so it loads only where the student has a seat
    from handraise.learning.memory.student import Pool, PoolStudent

LEAST_TO_TAG = 5
STUDENT_PACE = 50
"""A stream's student is refitted once the answers have grown by one part in so many."""


@dataclass(frozen=True, slots=True, eq=False)
class Known:
    """What was known at one moment. It never changes."""

    kind: Kind
    """For labels, with those that experts have introduced."""
    solved: Mapping[str, Case] = field(default_factory=dict)
    cases: Cases = field(default_factory=lambda: Cases(()))
    corrections: int = 0
    """How many answers have been replaced or taken back."""


class Syllabus(NamedTuple):
    """What a student is fitted on, besides the answers."""

    library: Library
    pool: Pool | None
    through: int | None
    """It gets only the questions that were first answered up to this id."""
    for_stream: bool


class _StudentFit(NamedTuple):
    student: PoolStudent | None
    known: Known
    syllabus: Syllabus


class Memory:
    """It follows the store, to which other processes write too."""

    def __init__(
        self, database: Database, embeddings: Embeddings, sources: Sources, task: Task, kind: Kind
    ) -> None:
        self._database, self._embeddings, self._sources = database, embeddings, sources
        self._task, self._kind = task, kind
        self._lock, self._fitting = threading.Lock(), threading.Lock()
        self._forget(Moment())

    def now(self, moment: Moment, *, embed: bool = False) -> Known:
        """What is known at this moment, or later. With `embed`, every case gets a vector."""
        with self._lock:
            if moment.answers != self._seen.answers:
                self._catch_up()
            known, missing = self._known, self._unembedded
        if not (embed and missing):
            return known
        vectors = self._embeddings.of(known.solved[key].question for key in missing)  # slow, so no lock
        with self._lock:
            self._publish(dict(self._known.solved), vectors, self._known.corrections)
            return self._known

    def student(self, moment: Moment, syllabus: Syllabus, refit: bool) -> PoolStudent | None:
        """Without `refit` it is the last one fitted, so that no question waits for more than the first."""
        known = self.now(moment, embed=True)
        fits, (library, pool, through, slot) = self._students, syllabus
        with self._fitting if refit or slot not in fits else nullcontext():
            last = fits.get(slot)
            if (
                last is None
                or last.syllabus.through != through
                or (last.syllabus.pool is not pool and (refit or not syllabus.for_stream))
                or (refit and _is_stale(last, known, library))
            ):
                first = self._first_answer
                keys = [key for key in known.solved if through is None or first.get(key, 0) <= through]
                last = fits[slot] = _StudentFit(self.teach(known, keys, library, pool), known, syllabus)
        return last.student

    def teach(
        self, known: Known, keys: Iterable[str], library: Library, pool: Pool | None = None
    ) -> PoolStudent | None:
        """A new student of these cases. The order in which their answers came makes no difference."""
        from handraise.learning.approved.chooser import teach_chooser
        from handraise.learning.memory.extractor import Extractor
        from handraise.learning.memory.student import Student
        from handraise.learning.memory.tagger import Tagger

        cases = [case for key in sorted(keys) if (case := known.solved[key]).embedding is not None]
        if isinstance(known.kind, Open):
            return teach_chooser(cases, library, self._sources.scopes, known.kind, self._embeddings, pool)
        texts = [case.question.full_text for case in cases]
        if isinstance(known.kind, Json):
            answers = [case.answer for case in cases]
            extractor = Extractor(texts, answers, known.kind, self._embeddings.of_texts, pool)
            return extractor if extractor.is_fit else None
        if isinstance(known.kind, Tags) and len(cases) >= LEAST_TO_TAG:
            vectors, tags = (
                np.array([case.embedding for case in cases]),
                [parse(case.answer) for case in cases],
            )
            return Tagger(texts, vectors, tags, known.kind.labels, self._embeddings.of_texts, pool)
        if not (isinstance(known.kind, Label) and known.kind.labels):
            return None
        given = {case.answer for case in cases}
        spelling = {answer: known.kind.extract(answer, Question("")) or answer for answer in given}
        names = self._embeddings.of_labels(known.kind.labels)
        width = len(next(iter(names.values())))
        vectors = np.array([case.embedding for case in cases], np.float32).reshape(-1, width)
        return Student(texts, vectors, [spelling[case.answer] for case in cases], names, pool)

    def _forget(self, moment: Moment) -> None:
        self._seen, self._known = Moment(moment.epoch), Known(self._kind)
        self._first_answer: dict[str, int] = {}
        self._unembedded: frozenset[str] = frozenset()
        self._students: dict[bool, _StudentFit] = {}
        """One for a file's pool, and one for a stream."""

    def _catch_up(self) -> None:
        with self._database.read() as connection:
            if (moment := home_state.moment(connection)).epoch != self._seen.epoch:
                self._forget(moment)
            new = questions.answers_since(connection, self._seen, self._sources)
        if new := [
            (question, given) for question, given in new if (question.task or given.kind) == self._task.name
        ]:
            self._add(new)
        self._seen = moment

    def _add(self, new: Sequence[tuple[Question, Answer]]) -> None:
        solved, reader, corrections = dict(self._known.solved), self._known.kind, self._known.corrections
        for question, given in new:
            key, question = given.question, brief(replace(question, kind=given.kind))
            answer = reader.extract_trusted(given.text, question)
            if answer is None and given.text != RETRACTION:
                continue
            corrections += key in solved
            if answer is None or not self._may_teach(question, answer, reader):
                solved.pop(key, None)
                self._first_answer.pop(key, None)
                continue
            solved[key] = Case(question, given.text, answer)
            self._first_answer.setdefault(key, given.id)
            if isinstance(reader, Label) and answer not in reader.labels:
                reader = Label([*reader.labels, answer])
        keys = {given.question for _, given in new}
        self._unembedded |= keys
        self._publish(solved, self._embeddings.stored(keys), corrections)

    def _may_teach(self, question: Question, answer: str, reader: Kind) -> bool:
        """An end user's answer may pick a label or an approved answer for the others, but lends no text."""
        is_private = self._sources.users is not None and question.scope.startswith(self._sources.users)
        is_retired = any(reader.same(label, answer, question) for label in self._task.retired)
        only_picks = self._task.kind in ("open", "tags") or answer in reader.allowed(question)
        return not is_retired and (not is_private or only_picks)

    def _publish(self, solved: dict[str, Case], vectors: Mapping[str, Vector], corrections: int) -> None:
        solved |= {key: replace(solved[key], embedding=vectors[key]) for key in vectors if key in solved}
        self._unembedded = frozenset(key for key in self._unembedded if key in solved and key not in vectors)
        kind = self._kind
        if isinstance(kind, Label):
            kind = with_labels(kind, {case.answer for case in solved.values()})
        self._known = Known(kind, solved, Cases(solved.values(), self._known.cases), corrections)


def with_labels(kind: Label, labels: Iterable[str]) -> Label:
    """New labels follow in alphabetical order, so a prompt does not depend on whose answer came first."""
    added = sorted(set(labels) - set(kind.labels))
    return _label_kind((*kind.labels, *added)) if added else kind


_label_kind = lru_cache(64)(Label)


def _is_stale(fit: _StudentFit, known: Known, library: Library) -> bool:
    """A file's student takes every answer, since each wave is chosen by it."""
    before, grown = fit.known, len(known.solved) - len(fit.known.solved)
    changed = known.corrections != before.corrections or known.kind is not before.kind
    changed = changed or library.classes != fit.syllabus.library.classes
    return changed or (
        grown > 0 and (not fit.syllabus.for_stream or STUDENT_PACE * grown >= len(before.solved))
    )
