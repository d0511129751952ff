"""Files of questions from a browser. Each is decided as a whole, as by `run`, and again as answers come."""

import asyncio
import json
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from pydantic import TypeAdapter
from sqlalchemy import Row as Stored

from handraise.errors import InputError
from handraise.questions.files import MAX_BYTES
from handraise.questions.own import OwnRow
from handraise.questions.reading import QuestionFile
from handraise.questions.types import Columns, Result, Row
from handraise.questions.writing import as_record, write_results
from handraise.service.asking.intake import ROW
from handraise.service.asking.outcomes import NotFoundError
from handraise.service.engine import LoopThread, told
from handraise.service.files.receiving import received, safe_name
from handraise.store import leases, questions, spending, tickets
from handraise.store import uploads as store
from handraise.store.database import get_fact
from handraise.store.forgetting import Forgotten
from handraise.store.scopes import scope_of
from handraise.store.uploads import uploads
from handraise.team.files.parts import Parts
from handraise.team.remembering import usual_columns
from handraise.team.running.scheduler import Progress
from handraise.team.tasks import assign, known_tasks, remember_tasks
from handraise.team.team import Team

OWN = TypeAdapter(OwnRow)
MAX_ROWS = 20_000
FORMATS = ("csv", "xlsx", "jsonl")
TICK, AT_ONCE, RETRY_SECONDS = 0.5, 4, 60
CATCH_UP_SECONDS = 20
REST = 10
"""Before it takes up more answers, a file rests so many times as long as that took the last time."""


@dataclass(frozen=True, slots=True)
class Upload:
    id: str
    name: str
    owner: str
    created: float
    working: bool
    progress: Progress | None
    summary: dict[str, Any] | None
    """The fields of `Summary`, as of its last run."""
    error: str | None


class Uploads:
    """An `owner` of None is anyone."""

    def __init__(self, team: Team) -> None:
        self.engine = LoopThread("uploads")
        self._team, self._home, self._database = team, team.home, team.home.database
        self._turns: dict[str, asyncio.Task[None]] = {}
        self._progress: dict[str, Progress] = {}
        self._looked, self._last_answer, self._era = 0.0, 0, tuple[int, ...]()

    def add(self, owner: str, caller: str, name: str | None, content: IO[bytes], columns: Columns) -> str:
        """The whole file is checked, and is on disk before its id is returned. `caller` gives its scope."""
        team, name, id = self._team, safe_name(name), uuid.uuid4().hex[:12]
        with received(name, content) as path:
            file = QuestionFile(path, columns, MAX_ROWS + 1, usual=usual_columns(self._database), held=True)
            rows = list(file)
        if len(rows) > MAX_ROWS:
            raise InputError(f"{name}: has more than {MAX_ROWS:,} rows; split it, or use `handraise run`")
        scope = scope_of(team.settings.scope, caller)
        rows = [replace(row, question=replace(row.question, scope=scope)) for row in rows]
        rows, tasks = assign(self._database, team.settings, rows, self._home.own_kinds)
        if team.roster.replays and not all(row.drafts for row in rows):
            raise InputError("this home's model is `recorded`, so every row needs `drafts`")
        for default, task in list(known_tasks(self._database).items())[-1:]:  # which stays the last
            tasks[default] = tasks.pop(default, task)
        bodies = list(_bodies(name, rows, file.own_rows()))
        remember_tasks(self._database, tasks)
        with self._database.write() as connection:
            questions.add_questions(connection, rows, self._origin(id))
            store.add(connection, id, owner, name, bodies)
        self.engine.ring()
        return id

    def latest(self, owner: str | None, count: int = 20) -> list[Upload]:
        with self._database.read() as connection:
            return [self._upload(each) for each in store.find(connection, *_owned(owner), limit=count)]

    def get(self, id: str, owner: str | None) -> Upload:
        with self._database.read() as connection:
            found = store.find(connection, uploads.c.id == id, *_owned(owner))
        if not found:
            raise NotFoundError(f"no upload has the id {id[:64]!r}")
        return self._upload(found[0])

    def results(self, upload: Upload, start: int = 0, count: int | None = None) -> list[tuple[Row, Result]]:
        with self._database.read() as connection:
            stored = store.rows_of(connection, upload.id, start, count)
        return [_with_result(each) for each in stored]

    def export(self, upload: Upload, format: str) -> bytes:
        if format not in FORMATS:
            raise NotFoundError(f"results come as {', '.join(FORMATS)}")
        self._catch_up(upload)
        with self._database.read() as connection:
            stored = store.rows_of(connection, upload.id)
        with TemporaryDirectory(prefix="handraise-") as folder:
            path = Path(folder) / f"results.{format}"
            own = (OWN.validate_python(json.loads(each.body)["own"]) for each in stored)
            write_results(path, [_with_result(each)[1] for each in stored], own)
            return path.read_bytes()

    def run_again(self, upload: Upload) -> None:
        self._change(upload.id, due=time.time())
        self.engine.ring()

    def forget(self, upload: Upload) -> Forgotten:
        return self._team.forget(file=self._origin(upload.id))

    async def run(self) -> None:
        with closing(leases.Post(self._database)) as post:
            try:
                await self.engine.repeat(lambda: self._step(post), TICK)
            finally:
                for turn in (turns := list(self._turns.values())):
                    turn.cancel()
                await asyncio.gather(*turns, return_exceptions=True)

    async def _step(self, post: leases.Post) -> None:
        with self._database.read() as connection:
            if not store.is_any(connection):
                return
        self._notice_answers()
        self._turns = {id: turn for id, turn in self._turns.items() if not turn.done()}
        is_due = (uploads.c.due <= time.time(), uploads.c.id.not_in(self._turns))
        with self._database.read() as connection:
            due, worker = store.find(connection, *is_due), post.name(connection)
            free = [
                each for each in due if each.lease == worker or not leases.is_held(connection, each.lease)
            ]
        for stored in free[::-1][: AT_ONCE - len(self._turns)]:
            with self._database.write() as connection:
                if store.find(connection, uploads.c.id == stored.id, uploads.c.lease == stored.lease):
                    store.change(connection, stored.id, lease=worker, seen=time.time())
                    self._turns[stored.id] = asyncio.create_task(self._turn(stored, worker))

    def _notice_answers(self) -> None:
        """A new day, a `forget` or a start may also have moved what is unfinished."""
        now = time.time()
        with self._database.read() as connection:
            last, era = (
                questions.last_answer(connection),
                (get_fact(connection, "epoch", 0), spending.today()),
            )
            touched = store.touched(connection, self._looked - 5, self._last_answer)
            if era != self._era:
                touched += store.unfinished(connection)
            idle = store.find(connection, uploads.c.id.in_(touched), uploads.c.due.is_(None))
            busy = store.find(connection, uploads.c.id.in_(touched), uploads.c.lease.is_not(None))
        for stored in idle:
            self._change(stored.id, due=max(now, stored.rested))
        for stored in busy:
            self._change(stored.id, due=now)
        self._looked, self._last_answer, self._era = now, last, era

    async def _turn(self, claimed: Stored[Any], worker: str) -> None:
        epoch, again = self._database.fact("epoch"), None
        try:
            ending = await self._run(claimed)
        except Exception as error:
            ending = {"error": told(error)}
            if self._database.fact("epoch") != epoch:  # some of its rows were forgotten under it
                again = time.time()
            elif not isinstance(error, InputError):
                again = time.time() + RETRY_SECONDS
        finally:
            self._progress.pop(claimed.id, None)
            self._forget_strays(claimed.id)
        with self._database.write() as connection:
            if not leases.is_lost(connection, worker):
                store.finish(connection, claimed, again, **ending)

    async def _run(self, claimed: Stored[Any]) -> dict[str, Any]:
        """Run it and store its results. Gives the upload's new columns."""
        id, began = claimed.id, time.thread_time()
        with self._database.read() as connection:
            stored = store.rows_of(connection, id)
        if not stored:
            return {}
        rows, pipeline = [ROW.validate_json(each.body) for each in stored], self._team.pipeline()
        rows, tasks = assign(self._database, self._team.settings, rows, self._home.own_kinds)
        if any(row.question.key != each.question for row, each in zip(rows, stored, strict=True)):
            raise InputError("the service now has another kind or other labels; upload the file again")
        parts = Parts(rows, self._home.path)
        job = pipeline.job(tasks, rows[0].question.scope, self._origin(id), parts=parts.count)
        async with self._team.using_models():
            results = await pipeline.answer(job, parts, lambda now: self._progress.update({id: now}))
        records = zip(stored, map(as_record, results), strict=True)
        with self._database.write() as connection:
            store.put_results(connection, id, [(row, new) for row, new in records if row.result != new])
        rest = min(REST * (time.thread_time() - began), RETRY_SECONDS) if claimed.summary else 0
        return {"summary": asdict(results.summary), "error": None, "rested": time.time() + rest}

    def _forget_strays(self, id: str) -> None:
        with self._database.read() as connection:
            keys = store.strays(connection, id, self._origin(id))
        if keys:
            self._team.forget([tickets.ticket_id(key) for key in keys], file=self._origin(id))

    def _catch_up(self, upload: Upload) -> None:
        """Cut its rest short, so that a download holds the answers that were given before it."""
        began = time.time()
        with self._database.read() as connection:
            behind = upload.working or (upload.summary and upload.summary["waiting"])
            behind = behind or upload.id in store.touched(connection, 0, 0, upload.id)
        if not (behind and upload.summary):
            return
        unfinished = (uploads.c.seen < began) | uploads.c.lease.is_not(None)
        while time.time() < began + CATCH_UP_SECONDS and self.engine.is_running:
            with self._database.read() as connection:
                found = store.find(connection, uploads.c.id == upload.id, unfinished)
            if not found:
                return
            if found[0].seen < began and (found[0].due is None or found[0].due > time.time()):
                self.run_again(upload)
            time.sleep(0.05)

    def _change(self, id: str, **values: Any) -> None:
        with self._database.write() as connection:
            store.change(connection, id, **values)

    def _origin(self, id: str) -> str:
        """Stands for its path in `status` and for `forget --file`, on every machine. No file is there."""
        return str(Path(f"/upload {id}").resolve())

    def _upload(self, stored: Stored[Any]) -> Upload:
        working = stored.due is not None and (stored.lease is not None or not stored.error)
        about = (stored.id, stored.name, stored.owner, stored.created)
        return Upload(*about, working, self._progress.get(stored.id), stored.summary, stored.error)


def _bodies(name: str, rows: Iterable[Row], own: Iterable[OwnRow]) -> Iterator[tuple[str, str]]:
    """A row's own cells are stored with it, so that they are forgotten with its question."""
    size = 0
    for row, cells in zip(rows, own, strict=True):
        body = json.dumps(asdict(row) | {"own": asdict(cells)}, ensure_ascii=False).encode(errors="replace")
        if (size := size + len(body)) > MAX_BYTES:
            raise InputError(f"{name}: is too large to keep; split it, or use `handraise run`")
        yield row.question.key, body.decode()


def _with_result(stored: Stored[Any]) -> tuple[Row, Result]:
    row = ROW.validate_json(stored.body)
    return row, Result(**stored.result) if stored.result else Result(row.id, "waiting")


def _owned(owner: str | None) -> list[Any]:
    return [] if owner is None else [uploads.c.owner == owner]
