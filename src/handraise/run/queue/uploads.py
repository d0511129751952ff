"""Files of questions from a browser. Each is decided as a whole, as by `run`, and again after each wave."""

import asyncio
import json
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from functools import cache
from typing import IO

from pydantic import TypeAdapter

from handraise.errors import InputError
from handraise.home import Home
from handraise.kinds.base import Kind
from handraise.learning.tasks import assign, task_of, with_fields
from handraise.questions.files import MAX_BYTES
from handraise.questions.own import OwnRow
from handraise.questions.reading import QuestionFile
from handraise.questions.receiving import received, safe_name
from handraise.questions.types import Columns, Question, Result, Row
from handraise.run.admission import Admission, Entry, as_asked, item_of
from handraise.run.answers import NOTHING_YET, name_under_kind, standings, up_to_date
from handraise.run.config import load_config
from handraise.run.episode import EPISODE
from handraise.run.pipeline import Pipeline
from handraise.run.progress import OnProgress
from handraise.run.results import result_of
from handraise.run.roster import NO_MODEL
from handraise.run.runner import work_on
from handraise.settings.remembering import usual_columns
from handraise.store import forgetting, questions, tasks, uploads
from handraise.store.database import Database
from handraise.store.episodes import run_of
from handraise.store.questions import ROW
from handraise.store.scopes import scope_of
from handraise.store.uploads import upload_origin

OWN = TypeAdapter(OwnRow)
MAX_ROWS = 20_000


def add_upload(
    pipeline: Pipeline, owner: str, caller: str, name: str | None, content: IO[bytes], columns: Columns
) -> str:
    """The whole file is checked, and is on disk before its id is returned. `caller` gives its scope."""
    home, name, id = pipeline.home, safe_name(name), uuid.uuid4().hex[:12]
    usual = owners_columns(home.database, owner)
    with received(name, content) as path:
        columns = with_fields(columns, home.database, pipeline.settings)
        file = QuestionFile(path, columns, MAX_ROWS + 1, usual=usual, held=True)
        rows = list(file)
    if len(rows) > MAX_ROWS:
        raise InputError(f"{name}: has more than {MAX_ROWS:,} rows; split it, or use `handraise run`")
    scope = scope_of(pipeline.settings.scope, caller)
    rows = [replace(row, question=replace(row.question, scope=scope)) for row in rows]
    rows, used = assign(home.database, pipeline.settings, rows, home.own_kinds)
    if not (pipeline.roster.is_named or any(row.draft for row in rows)):
        raise InputError(NO_MODEL)
    if pipeline.roster.replays and not all(row.drafts for row in rows):
        raise InputError("this home's model is `recorded`, so every row needs `drafts`")
    rows = list(as_asked(home, rows, used, pipeline.roster.replays, upload_origin(id)))

    remembered = {
        "id_column": columns.id if columns.id and columns.id != "none" else usual.id,
        "question_columns": list(columns.question or usual.question),
    }
    bodies = list(_bodies(name, rows, file.own_rows()))
    with home.database.write() as connection:
        for task in used.values():
            tasks.register(connection, task)
        questions.add_questions(connection, rows, upload_origin(id))
        uploads.add(connection, id, owner, name, bodies, notes=list(file.notes), **remembered)
        uploads.enqueue(connection, id)
    return id


def owners_columns(database: Database, owner: str) -> Columns:
    """Those of the owner's last upload, or else the home's. No caller's choice reaches another."""
    with database.read() as connection:
        last = next(iter(uploads.latest(connection, owner, 1)), None)
    usual = usual_columns(database)
    if last is None:
        return usual
    return replace(
        usual, id=last.id_column or usual.id, question=tuple(last.question_columns) or usual.question
    )


async def work_on_upload(pipeline: Pipeline, id: str, progress: OnProgress) -> None:
    home = pipeline.home
    with home.database.read() as connection:
        upload, stored, known = (
            uploads.get(connection, id),
            uploads.rows_of(connection, id),
            tasks.known(connection),
        )
    if upload is None:  # it has been forgotten
        return
    rows = [ROW.validate_json(each.body) for each in stored]
    used = [known[name] for name in dict.fromkeys(task_of(row.question) for row in rows)]
    checks = any(row.is_checked for row in rows)
    config = replace(
        pipeline.config(used, rows[0].question.scope, upload_origin(id), checks=checks), id=upload.run
    )

    keys, entries, moved = pipeline.keys(config), dict[str, Entry](), {}
    for each, row in zip(stored, rows, strict=True):
        item, episode = item_of(row), each.episode and EPISODE.validate_json(each.episode)
        # What has been given out or asked stays under new settings. The rest is drafted under those.
        key = episode.key if episode and not episode.can_restart else keys.episode(item)
        if not episode or key != episode.key:
            moved[each.position] = key
            pipeline.roster.check(row)
        elif run_of(each.batch) != upload.run and episode.stage in ("held", "waiting", "answered"):
            continue  # a later file has the same question, and decides it for both
        entries.setdefault(key, Entry(item, [])).rows.append(row)
    if entries:
        await home.write(lambda connection: uploads.set_episodes(connection, id, moved), durable=False)
        try:
            await work_on(Admission(pipeline, config, entries, is_stored=True), progress)
        finally:
            await asyncio.to_thread(_tidy_if_forgotten, home, id)


def _tidy_if_forgotten(home: Home, id: str) -> None:
    """An upload that was forgotten during its turn may since have taken back the episodes that it shared."""
    with home.database.read() as connection:
        if uploads.get(connection, id):
            return
    with home.database.write() as connection:
        forgetting.forget_file(connection, upload_origin(id))
    home.scrub()


def _bodies(name: str, rows: Iterable[Row], own: Iterable[OwnRow]) -> Iterator[tuple[str, str]]:
    """A row's own cells are stored with it, so that they are forgotten with its question."""
    size = 0
    for row, cells in zip(rows, own, strict=True):
        body = json.dumps(asdict(row) | {"own": asdict(cells)}, ensure_ascii=False).encode(errors="replace")
        if (size := size + len(body)) > MAX_BYTES:
            raise InputError(f"{name}: is too large to keep; split it, or use `handraise run`")
        yield row.question.key, body.decode()


def upload_results(
    home: Home, id: str, start: int = 0, count: int | None = None
) -> list[tuple[Row, OwnRow, Result]]:
    """Read from its rows' episodes, as its counts are."""
    kind_of = cache(
        lambda task, scope, kind: home.task_and_kind(Question("", kind, scope=scope, task=task))[1]
    )

    def kind(question: Question) -> Kind:
        return kind_of(question.task, question.scope, question.kind)

    with home.database.read() as connection:
        stored = uploads.rows_of(connection, id, start, count)
        rows = [ROW.validate_json(each.body) for each in stored]
        now = standings(connection, (row.question for row in rows), kind)
        configs = {
            batch: load_config(connection, batch) for batch in {each.batch for each in stored if each.batch}
        }
    found, origin = [], upload_origin(id)
    for each, row in zip(stored, rows, strict=True):
        result = Result(row.id, "waiting")
        if each.episode and (config := configs[each.batch]):
            standing = now.get(name_under_kind(row.question), NOTHING_YET)
            episode = up_to_date(EPISODE.validate_json(each.episode), config, standing)
            result = result_of(
                row, episode, kind(row.question), standing.text, episode.row != (origin, row.id)
            )
        found.append((row, OWN.validate_python(json.loads(each.body)["own"]), result))
    return found
