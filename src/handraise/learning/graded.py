"""Reads a team's lessons from the store, and grades those whose answer is new."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from handraise.kinds.base import Kind
from handraise.learning import grading
from handraise.learning.embeddings import Embeddings
from handraise.learning.lesson import Lesson
from handraise.policy.state import STATE
from handraise.questions.types import Question
from handraise.store import lessons, questions
from handraise.store.database import Database

KindReader = Callable[[Question], Kind | None]
"""Finds the kind of a stored question. None for a user's own kind that this process lacks."""


@dataclass(frozen=True, slots=True)
class Graded:
    """A lesson, with the circumstances in which it was asked."""

    name: str
    """Changes when a correction changes the grades."""
    question: str
    answer: int
    """The id of the answer that grades it, or 0 if gold does."""
    lesson: Lesson
    batch: str
    policy: str
    estimate: float
    took_right: bool
    taken: str | None
    """The answer that the team would have given."""


def name_of(id: int, answer: int | None) -> str:
    return f"{id}/{answer}"


def load_graded(
    database: Database,
    standards: Mapping[int, int | None],
    kind_of: KindReader,
    embeddings: Embeddings | None = None,
) -> list[Graded]:
    """`standards` gives, by a lesson's id, that of its question's last answer. New grades are stored."""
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
            kind = kind_of(state.question)
            if kind is None or (answer := kind.extract_trusted(given.text, state.question)) is None:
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
        standard = standards[row.id]
        taken = None if row.take is None else state.drafts[row.take].answer
        circumstances = (
            row.batch,
            row.policy,
            row.estimate,
            row.take is not None and grades[row.take],
            taken,
        )
        answer_id = 0 if row.by_gold else standard or 0
        found.append(Graded(name_of(row.id, standard), row.question, answer_id, lesson, *circumstances))
    if regraded:
        with database.write(durable=False) as connection:
            lessons.save(connection, regraded)
    return found
