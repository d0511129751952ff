"""Reads a team's lessons from the store, and grades those whose answer is new."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Row

from handraise.kinds.base import Kind
from handraise.learning import grading
from handraise.learning.lesson import Lesson
from handraise.policy.state import State
from handraise.store import lessons, questions
from handraise.store.database import Database
from handraise.team.knowing.knowledge import Embeddings

STATE = TypeAdapter(State)
Standards = Mapping[int, int | None]
"""By a lesson's id, that of its question's last answer."""


@dataclass(frozen=True, slots=True)
class Graded:
    """A lesson, with the circumstances in which it was asked."""

    name: str
    """Changes when a correction changes the grades."""
    question: str
    answer: int
    """The id of the answer that grades it, or 0 if gold does."""
    lesson: Lesson | None
    """Only fitting needs it, and it is most of the cost of loading."""
    batch: str
    policy: str
    estimate: float
    took_right: bool


def name_of(id: int, answer: int | None) -> str:
    return f"{id}/{answer}"


def outlines(database: Database, standards: Standards) -> list[Graded]:
    """Those whose stored grades are current, without their states."""
    with database.read() as connection:
        rows = lessons.load(connection, standards, states=False)
    return [
        _graded(row, standards[row.id], row.grades, None)
        for row in rows
        if row.by_gold or row.graded_by == standards[row.id]
    ]


def in_full(
    database: Database, standards: Standards, kinds: Mapping[str, Kind], embeddings: Embeddings | None
) -> list[Graded]:
    """All that can be graded, with their states. New grades are stored."""
    with database.read() as connection:
        rows = lessons.load(connection, standards)
        states = [STATE.validate_json(row.state) for row in rows]
        answers = questions.standing(connection, [state.question for state in states])
    vectors = embeddings.of(state.question for state in states) if embeddings else {}
    found, regraded = [], []
    for row, state in zip(rows, states, strict=True):
        given, grades = answers.get(row.question), row.grades
        if given is None and not row.by_gold:  # its answer was taken back
            if grades is not None:
                regraded.append({"of": row.id, "grades": None, "graded_by": None, "took_right": None})
            continue
        # Drafts may have been added between the reading of a state and the storing of its grades.
        if given and not row.by_gold and (row.graded_by != given.id or len(grades) != len(state.drafts)):
            kind = kinds[state.question.kind or ""]
            if (answer := kind.extract_trusted(given.text, state.question)) is None:
                continue
            grades = grading.by_expert(state, answer, kind)
            took_right = row.take is not None and grades[row.take]
            regraded.append({"of": row.id, "grades": grades, "graded_by": given.id, "took_right": took_right})
        lesson = Lesson(
            replace(state, embedding=vectors.get(row.question)),
            tuple(grades),
            by_gold=row.by_gold,
            expert_right=row.expert_right,
            probability=row.probability,
            decided_at=row.decided_at,
        )
        found.append(_graded(row, standards[row.id], grades, lesson))
    if regraded:
        with database.write() as connection:
            lessons.save(connection, regraded)
    return found


def _graded(row: Row[Any], answer: int | None, grades: list[bool], lesson: Lesson | None) -> Graded:
    took_right = row.take is not None and grades[row.take]
    circumstances = (row.batch, row.policy, row.estimate, took_right)
    return Graded(
        name_of(row.id, answer), row.question, 0 if row.by_gold else answer or 0, lesson, *circumstances
    )
