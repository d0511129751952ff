"""What a home remembers of its tasks, and which one a question belongs to.

A task is a kind or, for labels, one list of labels. Nothing that one task teaches is shown to another.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path

from handraise.errors import InputError
from handraise.kinds.base import Kind
from handraise.kinds.label import Label
from handraise.kinds.registry import builtin_kinds
from handraise.questions.reading import read_labels
from handraise.questions.types import Question, Row, digest
from handraise.store.database import Database, get_fact, set_fact
from handraise.team.settings import Settings

_builtin_kinds = lru_cache(16)(builtin_kinds)


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    kind: str
    labels: tuple[str, ...] = ()
    instructions: str = ""
    retired: tuple[str, ...] = ()
    """Labels that an earlier list had and this one lacks. Answers with them teach nothing."""


def task_of(question: Question) -> str:
    return question.task or question.kind or "open"


def known_tasks(database: Database) -> dict[str, Task]:
    """The latest used comes last."""
    stored = database.fact("tasks", [])
    return {
        task["name"]: Task(**task | {name: tuple(task[name]) for name in ("labels", "retired")})
        for task in stored
    }


def kind_of(database: Database, own_kinds: Mapping[str, Kind], question: Question) -> Kind:
    """What reads an expert's answer to a stored question. For a user's kind that is not here, `open`."""
    task = known_tasks(database).get(question.task) if question.task else None
    kinds = _builtin_kinds(task.labels if task else ()) | dict(own_kinds)
    return kinds.get(question.kind or "open", kinds["open"])


def remember_tasks(database: Database, tasks: Mapping[str, Task]) -> None:
    if list(known_tasks(database).values())[-len(tasks) :] != list(tasks.values()):
        with database.write() as connection:
            others = [task for task in get_fact(connection, "tasks", []) if task["name"] not in tasks]
            set_fact(connection, "tasks", [*others, *map(asdict, tasks.values())])


def assign(
    database: Database,
    settings: Settings,
    rows: Sequence[Row],
    own_kinds: Mapping[str, Kind],
    check: bool = True,
) -> tuple[list[Row], dict[str, Task]]:
    """Give each row its kind, scope and task, and refuse any that its kind cannot serve."""
    known = known_tasks(database)
    given = read_labels(settings.labels) if isinstance(settings.labels, Path) else settings.labels
    labelled = _label_task(
        Label(given or ()).labels, [task for task in known.values() if task.kind == "label"]
    )
    kinds = _builtin_kinds(labelled.labels) | dict(own_kinds)
    usual = next((task.kind for task in reversed(known.values()) if task.kind != "choice"), "open")
    assigned, tasks = [], {}
    for row in rows:
        question = row.question
        implied = "label" if given else "choice" if question.choices else usual
        kind = settings.kind or (question.kind or implied).lower()
        if kind not in kinds:
            raise InputError(f"question {row.id}: unknown kind {kind!r}; choose among {', '.join(kinds)}")
        task = labelled.name if kind == "label" else ""
        question = replace(question, kind=kind, scope=question.scope or settings.scope, task=task)
        try:
            if check:
                kinds[kind].check(question, row.gold)
        except InputError as error:
            raise InputError(f"question {row.id}: {error}") from None
        assigned.append(replace(row, question=question))
        tasks[task or kind] = labelled if task else known.get(kind, Task(kind, kind))
    if len({row.question.scope for row in assigned}) > 1:
        raise InputError("the questions of one run must have one scope")
    if settings.instructions is not None:
        tasks = {name: replace(task, instructions=settings.instructions) for name, task in tasks.items()}
    return assigned, tasks


def _label_task(labels: tuple[str, ...], known: Sequence[Task]) -> Task:
    """The known task that has most of these labels (with none, the latest), or a new one."""
    for task in reversed(known):
        merged = Label([*task.labels, *labels])
        shared = len(task.labels) + len(labels) - len(merged.labels)
        if not labels or not task.labels or 2 * shared > min(len(task.labels), len(labels)):
            retired = Label([*labels, *task.labels, *task.retired]).labels[len(labels) :]
            return replace(task, labels=labels, retired=retired) if labels else task
    return Task(f"label-{digest(sorted(labels))[:6]}", "label", labels)
