"""Reads a team's lessons from the store, and grades those whose answer is new."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

from handraise.kinds.base import Kind
from handraise.learning import grading
from handraise.learning.embeddings import Embeddings
from handraise.learning.lesson import Lesson
from handraise.models.judge import tallying
from handraise.policy.base import Plan
from handraise.policy.state import STATE, State
from handraise.questions.types import Question
from handraise.store import lessons, questions
from handraise.store.database import Database

AT_ONCE = 16
"""Lessons that a slow kind grades at a time."""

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
    took_approved: bool
    provisional: bool = False
    """A draft counts as wrong for want of a judge. It is graded again when there is one."""
    expert: str = ""
    """What the expert wrote, if any has."""
    doubted: tuple[str, ...] = ()
    """The labels that experts gave before this one, and were asked about again."""


class _Grades(NamedTuple):
    right: tuple[bool, ...]
    label: str | None
    provisional: bool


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
    # Drafts may have been added between the reading of a state and the storing of its grades.
    stale = {
        row.id: (state, given.text)
        for row, state in zip(rows, states, strict=True)
        if (given := answers.get(row.question)) and not row.by_gold
        if row.graded_by != given.id or len(row.grades) != len(state.drafts)
    }
    fresh = _grade_all(stale, kind_of)
    found, regraded = [], []
    for row, state in zip(rows, states, strict=True):
        given, grades, label, provisional = answers.get(row.question), row.grades, row.label, False
        if given is None and not row.by_gold:  # its answer was taken back
            if grades is not None:
                regraded.append(
                    {"of": row.id} | dict.fromkeys(("grades", "label", "graded_by", "took_right"))
                )
            continue
        if row.id in stale:
            if (new := fresh.get(row.id)) is None:
                continue
            grades, label, provisional = new
        lesson = Lesson(
            replace(state, embedding=vectors.get(row.question)),
            tuple(grades),
            by_gold=row.by_gold,
            expert_right=row.expert_right,
            probability=row.probability,
            decided_at=row.decided_at,
            label=label,
        )
        plan = Plan(take=row.take, correction=row.correction)
        standard, taken, took_right = standards[row.id], plan.taken(state), lesson.confirms(plan)
        if given and row.id in stale:
            by = None if provisional else given.id
            regraded.append(
                {"of": row.id, "grades": grades, "label": label, "graded_by": by, "took_right": took_right}
            )
        circumstances = (
            row.batch,
            row.policy,
            row.estimate,
            took_right,
            taken.answer if taken else None,
            bool(taken and taken.approved),
            provisional,
            given.text if given else "",
            tuple(label for answer, label in row.doubted or () if answer != standard),
        )
        answer_id = 0 if row.by_gold else standard or 0
        found.append(Graded(name_of(row.id, standard), row.question, answer_id, lesson, *circumstances))
    if regraded:
        keys = {row.id: row.question for row in rows}
        with database.write(locks={keys[each["of"]] for each in regraded}, durable=False) as connection:
            lessons.save(connection, regraded)
    return found


def _grade_all(stale: Mapping[int, tuple[State, str]], kind_of: KindReader) -> dict[int, _Grades | None]:
    """Each state's grades by its expert's text. None if this process cannot read that."""
    kinds = {id: kind for id, (state, _) in stale.items() if (kind := kind_of(state.question))}

    def grade(id: int) -> _Grades | None:
        state, text = stale[id]
        if (answer := kinds[id].extract_trusted(text, state.question)) is None:
            return None
        with tallying() as tally:
            right = grading.by_expert(state, answer, kinds[id])
            return _Grades(right, grading.label_in(text, state, kinds[id]), tally.missed)

    with ThreadPoolExecutor(AT_ONCE, "grading") as pool:
        each = pool.map if any(kind.slow for kind in kinds.values()) else map
        return dict(zip(kinds, each(grade, kinds), strict=True))
