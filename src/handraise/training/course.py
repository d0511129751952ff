"""One task's answered questions, split into those to train on and those to examine on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from handraise.kinds.quoting import SourceText
from handraise.learning.memory.cases import Case
from handraise.learning.tasks import LISTED_KINDS
from handraise.learning.weights import Demonstration
from handraise.questions.chat import TOOL
from handraise.questions.json_values import dump, parse, scalars
from handraise.questions.types import Row, digest
from handraise.run.pipeline import Pipeline
from handraise.run.prompts import solve_prompt
from handraise.store.scopes import Sources
from handraise.store.tasks import Task
from handraise.training.history import with_rows
from handraise.training.practice import Practice

HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 100

Seen = Mapping[str, Any]
"""The questions that an adapter has been trained on, each with a hash of its answer or else True."""


@dataclass(frozen=True, slots=True)
class Course:
    practice: Practice
    taught: list[Row]
    held_out: list[Row]
    cases: Mapping[str, Case]
    """The experts' answers, by the question's key."""

    def demonstration(self, row: Row, once: bool = False) -> Demonstration:
        """The question unaided: no drafts, hint or remembered cases."""
        question, kind = row.question, self.practice.snapshot.kind(row.question)
        reply = self.cases[question.key].reply(kind)
        if kind.name == "json":
            reply = _in_reading_order(reply, question.full_text, kind.schema(question) or {})
        return Demonstration(
            solve_prompt(question, kind, self.practice.config.task(question).instructions), reply, once
        )

    def is_learned(self, row: Row, seen: Seen) -> bool:
        """Not if its answer has been corrected since."""
        return seen.get(row.question.key) in (True, mark_of(row))


def mark_of(row: Row) -> str:
    return digest(row.expert)[:8]


def teaching_cases(pipeline: Pipeline, task: Task, with_callers: bool) -> dict[str, Case]:
    """The answers of the default scope, as they now stand.

    An adapter serves everyone, so of a service's callers it gets only answers that pick from the task's list.
    """
    if task.kind == TOOL:
        return {}
    learner, sources = pipeline.home.learner, Sources(("",))
    if with_callers and task.kind in (*LISTED_KINDS, "choice"):
        sources = Sources(("",), users="@")
    solved = learner.memory(sources, task).now(pipeline.home.database.moment()).solved
    library = learner.librarian.now() if task.kind == "open" else None
    found = {key: library.as_it_stands(case) if library else case for key, case in solved.items()}
    return {key: case for key, case in found.items() if case}


def course_of(practice: Practice, cases: Mapping[str, Case], rows: Sequence[Row], seen: Seen) -> Course:
    """`rows` may add gold. Keys are hashes, so the lowest are a sample that stays as the answers grow."""
    solved = {key: Row(key, case.question, expert=case.solution) for key, case in cases.items()}
    roster = practice.pipeline.roster
    solved = with_rows(solved, [replace(row, draft=None) for row in rows] if roster.apprentice else rows)
    solved = {key: row for key, row in sorted(solved.items()) if roster.apprentice or roster.can_seat(row)}
    unseen = [key for key in solved if key not in seen and int(key[:4], 16) < HELD_OUT_SHARE * 0x10000]
    held_out = [solved.pop(key) for key in unseen[:MOST_HELD_OUT]]
    return Course(practice, list(solved.values()), held_out, cases)


def _in_reading_order(answer: str, text: str, schema: Mapping[str, Any]) -> str:
    """A small model learns far sooner to copy from left to right than to search the text for each field.

    Required fields stay first and in their order, since a grammar holds them to that.
    """
    record, source = parse(answer), SourceText(text)
    if not isinstance(record, dict):
        return answer

    def place(name: str) -> float:
        if name in schema.get("required", ()):
            return -1
        starts = [start for value in scalars(record[name]) for start, _ in source.spans(value)[:1]]
        return min(starts, default=len(text))

    return dump({name: record[name] for name in sorted(record, key=place)})
