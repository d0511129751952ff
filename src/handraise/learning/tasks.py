"""Which task a question belongs to, and which kind reads its answers."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from handraise.errors import InputError, log
from handraise.kinds.base import Kind
from handraise.kinds.label import Label
from handraise.kinds.registry import builtin_kinds
from handraise.questions.reading import read_labels
from handraise.questions.types import Question, Row, digest
from handraise.settings.team import Settings
from handraise.store import tasks
from handraise.store.database import Database
from handraise.store.tasks import Task

_builtin_kinds = lru_cache(16)(builtin_kinds)


def task_of(question: Question) -> str:
    return question.task or question.kind or "open"


def kinds_with(labels: tuple[str, ...], own_kinds: Mapping[str, Kind]) -> dict[str, Kind]:
    return _builtin_kinds(labels) | dict(own_kinds)


def listed_kind(task: Task, own_kinds: Mapping[str, Kind]) -> Kind:
    """With the task's own labels alone."""
    if (kind := kinds_with(task.labels, own_kinds).get(task.kind)) is None:
        raise InputError(f"the kind {task.kind!r} is not built in; name it with --kind module:object")
    return kind


def known_tasks(database: Database) -> dict[str, Task]:
    """The latest used comes last."""
    with database.read() as connection:
        return tasks.known(connection)


def remember_tasks(database: Database, used: Collection[Task]) -> None:
    """The last becomes the home's default."""
    if list(known_tasks(database).values())[-len(used) :] != list(used):
        with database.write() as connection:
            for task in used:
                tasks.register(connection, task, as_default=True)


class Assigner:
    """Gives each row its kind, scope and task, and refuses any that its kind cannot serve."""

    def __init__(
        self, database: Database, settings: Settings, own_kinds: Mapping[str, Kind], table: Iterable[Row] = ()
    ) -> None:
        """`table` is the rows to come, if they are a file or a list."""
        self._settings, self._known = settings, known_tasks(database)
        known = list(self._known.values())
        self._given = read_labels(settings.labels) if isinstance(settings.labels, Path) else settings.labels
        self._labelled = _label_task(Label(self._given or ()).labels, [t for t in known if t.kind == "label"])
        self._kinds = kinds_with(self._labelled.labels, own_kinds)
        self._usual = next((task.kind for task in reversed(known) if task.kind != "choice"), "open")
        self._kind = settings.kind or ("label" if self._given and self._has_foreign_kinds(table) else None)
        self.scope: str | None = None
        self.tasks: dict[str, Task] = {}
        """Those of the rows so far."""

    def __call__(self, row: Row, check: bool = True) -> Row:
        question, settings, kinds = row.question, self._settings, self._kinds
        implied = "label" if self._given else "choice" if question.choices else self._usual
        kind = self._kind or (question.kind or implied).lower()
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

    def _has_foreign_kinds(self, table: Iterable[Row]) -> bool:
        """Whether a column `kind` means something else: it names no kind, or leaves the labels unused."""
        named = {(row.question.kind or "label").lower() for row in table}
        if not named or ("label" in named and named <= self._kinds.keys()):
            return False
        if named & self._kinds.keys() - {"label"}:
            log.warning("The column `kind` is not read, since --labels is given. --kind names another kind.")
        return True


def assign(
    database: Database,
    settings: Settings,
    rows: Sequence[Row],
    own_kinds: Mapping[str, Kind],
    check: bool = True,
) -> tuple[list[Row], dict[str, Task]]:
    assigner = Assigner(database, settings, own_kinds, rows)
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
