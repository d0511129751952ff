"""What a home remembers of its tasks, and which one a question belongs to.

A task is a kind or, for labels, one list of labels. Nothing that one task teaches is shown to another.
"""

from collections.abc import Iterable, Mapping, Sequence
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
from handraise.team.roster import load_object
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


def chosen_kind(kind: str | Kind | None) -> tuple[str | None, dict[str, Kind]]:
    """The name of what `--kind` gives and, if it is the user's own, the kind under that name."""
    if kind is None or (isinstance(kind, str) and ":" not in kind):
        return kind and kind.lower(), {}
    own = load_object(kind) if isinstance(kind, str) else kind
    if not all(hasattr(own, part) for part in ("name", "instruction", "extract", "grade")):
        raise InputError(f"{kind!r} is no kind: subclass Kind, with a `name`, `instruction` and `extract`")
    return own.name, {own.name: own}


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


class Assigner:
    """Gives each row its kind, scope and task, and refuses any that its kind cannot serve."""

    def __init__(self, database: Database, settings: Settings, own_kinds: Mapping[str, Kind]) -> None:
        self._settings, self._known = settings, known_tasks(database)
        known = list(self._known.values())
        self._given = read_labels(settings.labels) if isinstance(settings.labels, Path) else settings.labels
        self._labelled = _label_task(Label(self._given or ()).labels, [t for t in known if t.kind == "label"])
        self._kinds = _builtin_kinds(self._labelled.labels) | dict(own_kinds)
        self._usual = next((task.kind for task in reversed(known) if task.kind != "choice"), "open")
        self.scope: str | None = None
        self.tasks: dict[str, Task] = {}
        """Those of the rows so far."""

    def __call__(self, row: Row, check: bool = True) -> Row:
        question, settings, kinds = row.question, self._settings, self._kinds
        implied = "label" if self._given else "choice" if question.choices else self._usual
        kind = settings.kind or (question.kind or implied).lower()
        if kind not in kinds:
            known = f"choose among {', '.join(kinds)}, or name your own with --kind module:object"
            raise InputError(f"question {row.id}: unknown kind {kind!r}; {known}")
        name = self._labelled.name if kind == "label" else ""
        question = replace(question, kind=kind, scope=question.scope or settings.scope, task=name)
        try:
            if check:
                kinds[kind].check(question, row.gold)
        except InputError as error:
            raise InputError(f"question {row.id}: {error}") from None
        if self.scope not in (None, question.scope):
            raise InputError("the questions of one run must have one scope")
        self.scope = question.scope
        if (name or kind) not in self.tasks:
            task = self._labelled if name else self._known.get(kind, Task(kind, kind))
            told = task.instructions if settings.instructions is None else settings.instructions
            self.tasks[name or kind] = replace(task, instructions=told)
        return replace(row, question=question)


def assign(
    database: Database,
    settings: Settings,
    rows: Iterable[Row],
    own_kinds: Mapping[str, Kind],
    check: bool = True,
) -> tuple[list[Row], dict[str, Task]]:
    assigner = Assigner(database, settings, own_kinds)
    return [assigner(row, check) for row in rows], assigner.tasks


def _label_task(labels: tuple[str, ...], known: Sequence[Task]) -> Task:
    """The known task that has most of these labels (with none, the latest), or a new one."""
    for task in reversed(known):
        merged = Label([*task.labels, *labels])
        shared = len(task.labels) + len(labels) - len(merged.labels)
        if not labels or not task.labels or 2 * shared > min(len(task.labels), len(labels)):
            retired = Label([*labels, *task.labels, *task.retired]).labels[len(labels) :]
            return replace(task, labels=labels, retired=retired) if labels else task
    return Task(f"label-{digest(sorted(labels))[:6]}", "label", labels)
