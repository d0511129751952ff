"""Uploaded files as their pages show them. An `owner` of None is anyone."""

import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import IO, Any

from handraise.errors import NotFoundError
from handraise.learning.tasks import fields_of
from handraise.questions.types import Columns, Result, Row
from handraise.questions.writing import write_results
from handraise.run.answers import apply_news
from handraise.run.config import load_config
from handraise.run.progress import Progress
from handraise.run.queue.uploads import add_upload, owners_columns, upload_results
from handraise.run.status import describe_run
from handraise.run.waves import due_batches
from handraise.store import home_state, jobs, origins, uploads
from handraise.store.backends.base import DatabaseFailedError
from handraise.store.database import Connection, Stored
from handraise.store.forgetting import Forgotten
from handraise.store.uploads import Counts, upload_origin
from handraise.team.service import Service

FORMATS = ("csv", "xlsx", "jsonl")
LISTED = 20
WAVE_SECONDS = 15
"""For which a download waits on work that is under way, or that the latest answers have made due."""


@dataclass(frozen=True, slots=True)
class Upload:
    id: str
    name: str
    owner: str
    created: float
    run: str
    working: bool
    error: str | None
    progress: Progress | None
    counts: Counts
    notes: list[str]
    """What reading it guessed or left out."""

    def download_name(self, format: str) -> str:
        name = Path(self.name)
        return f"{(name.with_suffix('') if name.suffix.lower() == '.gz' else name).stem}-results.{format}"


class Uploads:
    def __init__(self, service: Service) -> None:
        self._service, self._home, self._database = service, service.home, service.home.database
        self._accuracy = lru_cache(LISTED)(self._grade)

    def add(self, owner: str, caller: str, name: str | None, content: IO[bytes], columns: Columns) -> str:
        id = add_upload(self._service.team.pipeline(), owner, caller, name, content, columns)
        self._service.wake()
        return id

    def usual_columns(self, owner: str) -> Columns:
        return owners_columns(self._database, owner)

    def latest(self, owner: str | None) -> list[Upload]:
        with self._reading() as connection:
            return [self._upload(connection, each) for each in uploads.latest(connection, owner, LISTED)]

    def get(self, id: str, owner: str | None) -> Upload:
        with self._reading() as connection:
            if (stored := uploads.get(connection, id)) is None or owner not in (None, stored.owner):
                raise NotFoundError(f"no upload has the id {id[:64]!r}")
            return self._upload(connection, stored)

    def results(self, upload: Upload, start: int, count: int) -> list[tuple[Row, Result]]:
        return [(row, result) for row, _, result in upload_results(self._home, upload.id, start, count)]

    def outlook(self, upload: Upload) -> dict[str, Any]:
        """Its `estimate` and `notes`, and its `accuracy` if it has gold and is finished."""
        with self._database.read() as connection:
            config, moment = load_config(connection, upload.run), home_state.moment(connection)
            run = describe_run(connection, config) if config else {"estimate": None, "notes": ()}
        is_finished = not (upload.counts.waiting or upload.working)
        return run | {"accuracy": self._accuracy(upload.id, upload.counts, moment) if is_finished else None}

    def export(self, upload: Upload, format: str) -> bytes:
        if format not in FORMATS:
            raise NotFoundError(f"results come as {', '.join(FORMATS)}")
        self._wait_for_wave(upload)
        rows = upload_results(self._home, upload.id)
        with TemporaryDirectory(prefix="handraise-") as folder:
            path = Path(folder) / f"results.{format}"
            fields = fields_of(self._home.task_and_kind(rows[0][0].question)[0]) if rows else ()
            write_results(path, [result for _, _, result in rows], (own for _, own, _ in rows), fields=fields)
            return path.read_bytes()

    def run_again(self, upload: Upload) -> None:
        with self._database.write() as connection:
            uploads.enqueue(connection, upload.id)
        self._service.wake()

    def contents(self, upload: Upload) -> origins.Contents:
        """The questions that `forget` would erase, and those that it would leave."""
        with self._database.read() as connection:
            return origins.contents(connection, upload_origin(upload.id))

    def forget(self, upload: Upload) -> Forgotten:
        return self._service.team.forget(file=upload_origin(upload.id))

    def _reading(self) -> AbstractContextManager[Connection]:
        """Counts are of stored episodes, so those take up the latest answers first."""
        with suppress(DatabaseFailedError):
            apply_news(self._home)
        return self._database.read()

    def _upload(self, connection: Connection, stored: Stored) -> Upload:
        job = jobs.get(connection, "upload", stored.id)
        working = job is not None and job.due is not None and (job.lease is not None or not job.error)
        about = (stored.id, stored.name, stored.owner, stored.created, stored.run)
        progress = self._service.upload_progress.get(stored.id)
        return Upload(
            *about,
            working,
            job.error if job else None,
            progress,
            uploads.counts(connection, stored.id),
            stored.notes,
        )

    def _grade(self, id: str, *_: object) -> float | None:
        """The further arguments only tell the cache when the results have changed."""
        grades = [
            result.correct for _, _, result in upload_results(self._home, id) if result.correct is not None
        ]
        return fmean(grades) if grades else None

    def _wait_for_wave(self, upload: Upload) -> None:
        give_up = time.monotonic() + WAVE_SECONDS
        while self._service.is_running and time.monotonic() < give_up:
            is_due = any(config.id == upload.run for config, _ in due_batches(self._home))
            if (upload := self.get(upload.id, None)).error or not (is_due or upload.working):
                return
            time.sleep(0.05)
