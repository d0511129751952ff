"""Taking a question in: checked, filed under its caller's scope, and on disk before it is acknowledged."""

import time
import uuid
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection

from handraise.errors import InputError, UnavailableError
from handraise.questions.reading import rows_from
from handraise.questions.types import Question, Row, digest
from handraise.store import questions, submissions
from handraise.store.database import get_fact, set_fact
from handraise.store.scopes import content_of, scope_of
from handraise.team.arguments import check_name
from handraise.team.tasks import Task, assign, remember_tasks
from handraise.team.team import Team

ROW = TypeAdapter(Row)
FIELDS = {"kind", "choices", "context", "topic", "hint", "drafts"}
"""No `gold` and no `expert`: an application does not say what is right."""
RETRIES = 12
HEAD_START = 86_400
"""Seconds by which a question whose caller stays on the line goes before a backlog."""


class ConflictError(InputError):
    """An idempotency key came again with another question."""


class BacklogError(UnavailableError):
    """Too many of the caller's questions wait for the team."""


def origin_of(caller: str) -> str:
    """What stands for a file's name in `status`."""
    return f"questions from {caller}" if caller else ""


class Intake:
    def __init__(self, team: Team, queue: str, max_backlog: int) -> None:
        self._team, self._database, self._queue = team, team.home.database, queue
        self._max_backlog, self._has_default = max_backlog, False

    def submit(
        self,
        text: str,
        fields: Mapping[str, Any],
        caller: str,
        user: str | None,
        idempotency_key: str | None,
        patient: bool,
    ) -> str:
        if unknown := fields.keys() - FIELDS:
            raise InputError(f"a question has no field {min(unknown)!r}; it has {', '.join(sorted(FIELDS))}")
        check_name("user", user)
        check_name("idempotency key", idempotency_key)
        scope = scope_of(self._team.settings.scope, caller, user)
        row, task = self._row({"question": text, **fields}, scope)
        body = ROW.dump_json(replace(row, id="")).decode()
        once = idempotency_key and digest(self._team.settings.scope, caller, idempotency_key)
        retries = RETRIES if patient else 0
        with self._database.write() as connection:
            if once and (earlier := submissions.sent_as(connection, once)):
                if earlier.body != body:
                    raise ConflictError("this idempotency key was used for another question or user")
                submissions.retry_if_failed(connection, earlier.id, retries)
                return str(earlier.id)
            if submissions.is_full(connection, self._queue, caller, self._max_backlog):
                raise BacklogError(f"{self._max_backlog:,} of your questions wait for the team; try later")
            _register(connection, task)
            questions.add_questions(connection, [row], origin_of(caller))
            submissions.add(
                connection,
                id=row.id,
                question=row.question.key,
                content=content_of(row.question),
                caller=caller,
                idempotency=once,
                body=body,
                queue=self._queue,
                retries=retries,
                due=time.time() - HEAD_START * (not patient),
            )
        return row.id

    def _row(self, fields: Mapping[str, Any], scope: str) -> tuple[Row, Task]:
        roster, id = self._team.roster, uuid.uuid4().hex
        if not self._has_default:
            remember_tasks(self._database, self._assign(Row("", Question("?")), check=False)[1])
            self._has_default = True
        try:
            [row] = rows_from([fields])
            [row], tasks = self._assign(Row(id, replace(row.question, scope=scope), drafts=row.drafts))
        except InputError as error:
            raise InputError(str(error).removeprefix("item 1: ").removeprefix(f"question {id}: ")) from None
        if (named := fields.get("kind")) and named.strip().lower() != row.question.kind:
            raise InputError(f"this service answers only questions of the kind {row.question.kind!r}")
        if roster.replays and not row.drafts:
            raise InputError("this home's model is `recorded`, so send `drafts`, or serve it with --model")
        return row, next(iter(tasks.values()))

    def _assign(self, row: Row, check: bool = True) -> tuple[list[Row], dict[str, Task]]:
        team = self._team
        return assign(self._database, team.settings, [row], team.home.own_kinds, check)


def _register(connection: Connection, task: Task) -> None:
    """A new task goes first, since the last is the home's default, which no caller may change for others."""
    stored = get_fact(connection, "tasks", [])
    wanted = {name: list(v) if isinstance(v, tuple) else v for name, v in asdict(task).items()}
    if wanted not in stored:
        by_name = {each["name"]: each for each in stored}
        tasks = by_name | {task.name: wanted} if task.name in by_name else {task.name: wanted} | by_name
        set_fact(connection, "tasks", list(tasks.values()))
