"""Which task a question belongs to, and which kind reads its answers."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

from handraise.errors import InputError, log
from handraise.kinds.base import Kind
from handraise.kinds.label import Label
from handraise.kinds.registry import builtin_kinds
from handraise.kinds.schema import schema_from
from handraise.questions.chat import TOOL
from handraise.questions.json_values import JsonText, parse
from handraise.questions.labels import read_labels
from handraise.questions.types import Columns, Question, Row, digest
from handraise.settings.team import Settings
from handraise.store import tasks
from handraise.store.database import Database
from handraise.store.tasks import Task

_builtin_kinds = lru_cache(64)(builtin_kinds)
_label_kind = lru_cache(64)(Label)
LISTED_KINDS = ("label", "tags")
SENT = "json-sent-"
"""Begins the name of a task whose schema came with a question."""
MAX_TASKS = 1_000
"""Each schema that a caller sends is a task."""


def task_of(question: Question) -> str:
    return question.task or question.kind or "open"


def kind_names(own_kinds: Mapping[str, Kind]) -> list[str]:
    return [*(_builtin_kinds() | dict(own_kinds))]


def listed_kind(task: Task, own_kinds: Mapping[str, Kind]) -> Kind:
    """With the task's own labels alone."""
    kind = own_kinds.get(task.kind) or _builtin_kinds(task.labels, task.retired, task.schema).get(task.kind)
    if kind is None:
        raise InputError(f"the kind {task.kind!r} is not built in; name it with --kind module:object")
    return kind


def retired_label_reader(task: Task) -> Callable[[str, Question], bool]:
    """Tells whether an expert's text gives a label that has been taken off the task's list."""
    if task.kind != "label" or not task.retired:
        return lambda text, question: False
    ever, retired = _label_kind((*task.labels, *task.retired)), set(task.retired)
    return lambda text, question: ever.extract_trusted(text, question) in retired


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


def fields_of(task: Task) -> tuple[str, ...]:
    """The names of the fields of its answers, if they are records."""
    return schema_from(task.schema).named_fields if task.schema else ()


def with_fields(columns: Columns, database: Database, settings: Settings) -> Columns:
    """Where questions are by default of the kind `json`, a table may have a column for each field."""
    if settings.labels:
        return columns
    assigner = Assigner(database, settings, {})
    return replace(columns, fields=fields_of(assigner.task("json"))) if assigner.usual == "json" else columns


class Assigner:
    """Gives each row its kind, scope and task, and refuses any that its kind cannot serve."""

    def __init__(
        self,
        database: Database,
        settings: Settings,
        own_kinds: Mapping[str, Kind],
        table: Iterable[Row] = (),
        schema: str | None = None,
    ) -> None:
        """`table` is the rows to come, if they are a file or a list. `schema` is one call's own."""
        self._settings, self._known, self._own_kinds = settings, known_tasks(database), own_kinds
        self._names, self._schema = kind_names(own_kinds), schema
        self._given = read_labels(settings.labels) if isinstance(settings.labels, Path) else settings.labels
        used = (task.kind for task in reversed(self._known.values()) if not _comes_with_its_row(task))
        usual = next(used, "open")
        if self._given and usual != "tags":
            usual = "label"
        self._kind = "json" if schema or settings.schema else settings.kind
        self._kind = self._kind or (usual if self._given and self._has_foreign_kinds(table) else None)
        self.usual = self._kind or usual
        self.scope: str | None = None
        self.tasks: dict[str, Task] = {}
        """Those of the rows so far."""
        self.checks = False
        """Some of them came with an answer to be checked."""
        self.task = cache(self._task)
        self._reader = cache(lambda kind: listed_kind(self.task(kind), own_kinds))

    def __call__(self, row: Row, check: bool = True) -> Row:
        question = row.question
        implied = "choice" if question.choices and not self._given else self.usual
        name = TOOL if question.chat else self._kind or (question.kind or implied).lower()
        try:
            task, scope = self.task(name), question.scope or self._settings.scope
            question = replace(question, kind=name, scope=scope, task="" if task.name == name else task.name)
            row = replace(row, question=question)
            if check and not question.is_blank:
                self._check(row, self._reader(name))
        except InputError as error:
            raise InputError(f"question {row.id}: {error}") from None
        if self.scope not in (None, scope):
            raise InputError("the questions of one run must have one scope")
        self.scope, self.tasks[task.name] = scope, task
        self.checks |= row.is_checked
        return row

    def _check(self, row: Row, kind: Kind) -> None:
        for what, answer in (("gold", row.gold), ("expert", row.expert)):
            if isinstance(answer, JsonText) and not kind.structured:
                advice = "an object needs --schema, and a list --kind tags"
                raise InputError(f"the {what} answer must be text or a number; {advice}")
        if self._settings.protocol == "paper" and (row.draft or row.question.chat):
            raise InputError("the paper's protocol takes no tools, and no answer to be checked")
        kind.check(row.question, row.gold)

    def _task(self, kind: str) -> Task:
        if kind not in self._names:
            known = f"choose among {', '.join(self._names)}, or name your own with --kind module:object"
            raise InputError(f"unknown kind {kind!r}; {known}")
        alike = [task for task in self._known.values() if task.kind == kind]
        if kind in LISTED_KINDS:
            task = _label_task(kind, Label(self._given or ()).labels, alike)
        elif kind == "json" and kind not in self._own_kinds:
            task = self._schema_task(alike)
        else:
            task = self._known.get(kind, Task(kind, kind))
        told = self._settings.instructions
        return task if told is None else replace(task, instructions=told)

    def _schema_task(self, known: Sequence[Task]) -> Task:
        """The owner's schema stays one task while its fields keep their names. A caller's is taken whole."""
        owners = [task for task in known if not _comes_with_its_row(task)]
        if schema := self._schema:
            same = next((task for task in reversed(known) if _alike(task.schema, schema)), None)
            if same is None and len(self._known) >= MAX_TASKS:
                raise InputError(f"this home has {MAX_TASKS:,} schemas, and takes no new one")
            return same or Task(f"{SENT}{digest(schema)[:16]}", "json", schema=schema)
        if (schema := self._settings.schema) is None:
            return owners[-1] if owners else Task("json", "json")
        name = f"json-{digest(sorted(schema_from(schema).fields))[:6]}"
        return replace(self._known.get(name, Task(name, "json")), schema=schema)

    def _has_foreign_kinds(self, table: Iterable[Row]) -> bool:
        """Whether a column `kind` means something else: it names no kind, or leaves the labels unused."""
        named = {(row.question.kind or "label").lower() for row in table}
        if not named or (named & {*LISTED_KINDS} and named <= {*self._names}):
            return False
        if named & {*self._names} - {*LISTED_KINDS}:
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


def _alike(known: str, schema: str) -> bool:
    """Apart from the order of their keys."""
    return len(known) == len(schema) and parse(known) == parse(schema)


def _comes_with_its_row(task: Task) -> bool:
    """Such a task is never the home's default."""
    return task.kind in ("choice", TOOL) or task.name.startswith(SENT)


def _label_task(kind: str, labels: tuple[str, ...], known: Sequence[Task]) -> Task:
    """The known task that has most of these labels (with none, the latest), or a new one."""
    for task in reversed(known):
        merged = Label([*task.labels, *labels])
        shared = len(task.labels) + len(labels) - len(merged.labels)
        if not labels or not task.labels or 2 * shared > min(len(task.labels), len(labels)):
            retired = Label([*labels, *task.labels, *task.retired]).labels[len(labels) :]
            return replace(task, labels=labels, retired=retired) if labels else task
    return Task(f"{kind}-{digest(sorted(labels))[:6]}", kind, labels)
