"""A caller's question: checked, filed under its scope, stored before it is acknowledged, and worked on."""

import asyncio
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from handraise import tracing
from handraise.errors import BacklogError, ConflictError, InputError, NotFoundError
from handraise.home import Home
from handraise.learning.tasks import Assigner, known_tasks, task_of
from handraise.questions.names import check_name
from handraise.questions.rows import QUESTION_FIELDS, single_row
from handraise.questions.types import Question, Row, digest
from handraise.run.admission import Admission, Entry, as_asked, item_of
from handraise.run.config import RunConfig
from handraise.run.pipeline import Pipeline
from handraise.run.progress import OnProgress
from handraise.run.queue.results import find_submission
from handraise.run.queue.worker import QueueWorker
from handraise.run.roster import Roster
from handraise.run.runner import work_on
from handraise.settings.team import Settings, schema_text
from handraise.store import hints, jobs, questions, submissions, tasks
from handraise.store.database import Connection, Stored
from handraise.store.questions import ROW
from handraise.store.scopes import scope_of, stranger
from handraise.store.tasks import Task

FIELDS = QUESTION_FIELDS | {"schema"}
"""No `gold` and no `expert`: an application does not say what is right."""
HEAD_START = 86_400
"""Seconds by which a question whose caller stays on the line goes before a backlog."""


def origin_of(caller: str) -> str:
    """What stands for a file's name in `status`."""
    return f"questions from {caller}" if caller else ""


class Sender(NamedTuple):
    caller: str = ""
    user: str | None = None
    idempotency_key: str | None = None
    resume: str | None = None
    patient: bool = True
    one_party: bool = False
    transcript: str = ""


@dataclass(frozen=True, slots=True)
class Intake:
    home: Home
    settings: Settings
    roster: Roster
    worker: QueueWorker
    max_backlog: int

    def read(self, fields: Mapping[str, Any], caller: str, user: str | None) -> tuple[Row, Task]:
        if unknown := fields.keys() - FIELDS - {"question"}:
            raise InputError(f"a question has no field {min(unknown)!r}; it has {', '.join(sorted(FIELDS))}")
        check_name("user", user)
        id, scope, row = uuid.uuid4().hex, scope_of(self.settings.scope, caller, user), single_row(fields)
        if isinstance(schema := fields.get("schema"), str):  # which a setting would take for a file's name
            raise InputError("the schema must be an object")
        if schema is not None and row.question.chat:
            raise InputError("with tools, give the schema as `response_format` in `options`")
        schema = None if schema is None else schema_text(schema)
        assign = Assigner(self.home.database, self.settings, self.home.own_kinds, schema=schema)
        try:
            row = assign(replace(row, id=id, question=replace(row.question, scope=scope)))
        except InputError as error:
            raise InputError(str(error).removeprefix(f"question {id}: ")) from None
        if (named := fields.get("kind")) and named.strip().lower() != row.question.kind:
            raise InputError(f"this service answers only questions of the kind {row.question.kind!r}")
        if self.roster.replays and not (row.drafts or row.draft):
            raise InputError("this home's model is `recorded`, so send `drafts`, or serve it with --model")
        return self.roster.check_single(row), assign.tasks[task_of(row.question)]

    async def submit(self, row: Row, task: Task, sender: Sender) -> str:
        caller, user, idempotency_key, resume, patient, one_party, transcript = sender
        check_name("idempotency key", idempotency_key)
        check_name("id to resume", resume)
        sent = row = replace(row, transcript=transcript)
        if not (user or one_party):
            row = replace(
                row,
                question=replace(row.question, scope=scope_of(self.settings.scope, caller, stranger(row.id))),
            )
        asked = as_asked(self.home, [row], {task.name: task}, self.roster.replays)
        # Whether an article outranks an earlier answer may take a model to tell.
        [row] = await asyncio.to_thread(list, asked) if self.home.knowledge.articles else asked
        body = ROW.dump_json(replace(row, id="")).decode()
        once = idempotency_key and digest(self.settings.scope, caller, idempotency_key)
        retries, head_start = (submissions.RETRIES, 0) if patient else (0, HEAD_START)

        def is_resent(earlier: Stored) -> bool:
            return _is_resent(sent, ROW.validate_json(earlier.body), self.settings.scope, caller)

        earlier: Stored | None = None

        def store(connection: Connection) -> Stored | None:
            nonlocal earlier
            earlier = submissions.get(connection, resume) if resume else None
            if not (earlier and is_resent(earlier)):
                earlier = submissions.sent_as(connection, once) if once else None
                if earlier and not is_resent(earlier):
                    raise ConflictError("this idempotency key was used for another question or user")
            if earlier:
                return None
            if jobs.is_full(connection, self.worker.queue, caller, self.max_backlog):
                raise BacklogError(f"{self.max_backlog:,} of your questions wait for the team; try later")
            if tasks.known(connection).get(task.name) != task:
                tasks.register(connection, task)
            questions.add_questions(connection, [row], origin_of(caller))
            about = {"question": key, "caller": caller, "queue": self.worker.queue}
            submissions.add(connection, id=row.id, idempotency=once, body=body, traceparent=parent, **about)
            return jobs.enqueue(
                connection, "submission", row.id, retries=retries, head_start=head_start, **about
            )

        key, parent = row.question.key, tracing.traceparent()
        await self.worker.take_in(store, [key, *filter(None, [once])])
        if earlier is None:
            return row.id
        await self.home.write(
            partial(_retry_if_failed, earlier, retries, head_start), locks=[earlier.question]
        )
        self.worker.thread.ring()
        return str(earlier.id)

    def transcript(self, id: str, caller: str, user: str | None) -> str:
        with self.home.database.read() as connection:
            row = ROW.validate_json(find_submission(connection, id, caller).body)
        if _scope_as_sent(row, self.settings.scope, caller) != scope_of(self.settings.scope, caller, user):
            raise NotFoundError(f"no question of this user has the id {id!r}")
        return row.transcript


def _retry_if_failed(earlier: Stored, retries: int, head_start: float, connection: Connection) -> None:
    job = jobs.get(connection, "submission", earlier.id)
    if job.due is None if job else earlier.stage == "failed":
        submissions.enqueue(connection, earlier.id, retries, head_start)


def _scope_as_sent(row: Row, home_scope: str, caller: str) -> str:
    """A stranger's own scope is added by the service."""
    is_strangers = row.question.scope.startswith(scope_of(home_scope, caller, stranger("")))
    return scope_of(home_scope, caller) if is_strangers else row.question.scope


def _is_resent(sent: Row, earlier: Row, home_scope: str, caller: str) -> bool:
    """Apart from what the service added to the earlier one."""
    scope = _scope_as_sent(earlier, home_scope, caller)
    question = replace(earlier.question, scope=scope, proposal="", occasion=0)
    draft = sent.draft if sent.passed_on else earlier.draft
    return replace(earlier, id=sent.id, question=question, draft=draft) == sent


def stream_config(pipeline: Pipeline, row: Row, caller: str) -> RunConfig:
    """Each key has its own stream and student. Its end users share those, but no text."""
    task, scope = known_tasks(pipeline.home.database)[task_of(row.question)], pipeline.settings.scope
    config = pipeline.config(
        [task],
        scope_of(scope, caller),
        origin_of(caller),
        stream=True,
        checks=row.is_checked,
        shadow=row.passed_on,
    )
    return replace(config, service_scope=scope)


def with_hints(connection: Connection, question: Question) -> Question:
    """A repeat gets the reviewers' hints too, so that nobody has to send one twice."""
    texts = [question.hint, *(hint.text for hint in hints.of(connection, question.key))]
    return replace(question, hint="\n".join(filter(None, texts)) or None)


async def work_on_submission(pipeline: Pipeline, id: str, progress: OnProgress) -> None:
    with pipeline.home.database.read() as connection:
        if (stored := submissions.get(connection, id)) is None:  # it has been forgotten
            return
        row = ROW.validate_json(stored.body)
        row = replace(row, id=id, question=with_hints(connection, row.question))
    config = stream_config(pipeline, row, stored.caller)
    entries = {id: Entry(item_of(pipeline.roster.check(row)), [row])}
    with tracing.continuing(stored.traceparent):
        await work_on(Admission(pipeline, config, entries, is_stored=True), progress, refit="nothing")
