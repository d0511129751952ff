"""The Python API of `handraise eval`."""

import json
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from os import PathLike
from pathlib import Path
from typing import Any

from handraise.errors import InputError
from handraise.evaluation.advising import Advising, read_requests
from handraise.evaluation.answering import Answering
from handraise.evaluation.figures import Figures, plain
from handraise.evaluation.options import Setup, Sweeps
from handraise.evaluation.work import Work
from handraise.models.base import Model
from handraise.questions.reading import read_rows, rows_from
from handraise.questions.types import Columns, Row
from handraise.team.blocking import run_blocking
from handraise.team.team import STANDARD_COLUMNS, File, Questions
from handraise.team.wiring import OnProgress

WRITTEN = ("report.json", "report.html", "recorded.jsonl")


class Evaluation:
    """Methods side by side. It takes what a `Team` takes, and the fields of `Options`."""

    def __init__(self, model: str | Model | Sequence[str | Model] | None = None, **options: Any) -> None:
        self._setup = Setup.of({"model": model, **options})

    def run(self, questions: Questions, out: File | None = None, **options: Any) -> Figures:
        """The report, which `out` gets as report.json and report.html. Run again, it resumes. See `arun`."""
        return run_blocking(self.arun(questions, out, **options))

    async def arun(
        self,
        questions: Questions,
        out: File | None = None,
        *,
        columns: Columns = STANDARD_COLUMNS,
        limit: int | None = None,
        sweeps: Sweeps = (),
        progress: OnProgress = None,
    ) -> Figures:
        began, setup, folder = (time.monotonic(), time.process_time()), self._setup, out and Path(out)
        file = str(questions) if isinstance(questions, str | PathLike) else "FILE"
        if folder and Path(file).resolve() in [(folder / name).resolve() for name in WRITTEN]:
            raise InputError(f"{file} would be overwritten; choose another --out")
        if setup.options.train is not None:
            rows = _read(setup.options.train, columns, setup.options.train_limit)
            setup = Setup.of({**setup.given, "train": rows})
        variants, advice = setup.sweeps(sweeps), setup.options.advice or setup.options.catalog is not None
        items: Any = (
            read_requests(questions, setup.options.catalog, setup.settings.seed, limit)
            if advice
            else _read(questions, columns, limit)
        )
        with ExitStack() as stack:
            place = setup.options.work or (folder and folder / "work")
            work = stack.enter_context(
                closing(Work(place or Path(stack.enter_context(tempfile.TemporaryDirectory()))))
            )
            study = Advising if advice else Answering
            main = study(items, setup, work, progress)
            swept = [
                (n, v, study(items, each, work, progress))
                for n in variants
                for v, each in variants[n].items()
            ]
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            report = await main.report(file, columns, folder or None)
            report |= {"study": "advice" if advice else "questions", "file": Path(file).name, "sweeps": {}}
            while swept:  # each is let go once it is done
                name, value, comparison = swept.pop(0)
                report["sweeps"].setdefault(name, {})[value] = await comparison.compare()
        report = plain(
            report | {"seconds": time.monotonic() - began[0], "cpu_seconds": time.process_time() - began[1]}
        )
        if folder:
            _write(report, folder)
        return report


def _read(questions: Questions, columns: Columns, limit: int | None) -> list[Row]:
    if isinstance(questions, str | PathLike):
        return read_rows(questions, columns, limit)
    if not (rows := rows_from(questions, columns)[:limit]):
        raise InputError("there are no questions")
    return rows


def _write(report: Figures, folder: Path) -> None:
    from handraise.evaluation.report.page import page  # Matplotlib is slow to import

    for name, write in (
        ("report.json", lambda: json.dumps(report, indent=1)),
        ("report.html", lambda: page(report)),
    ):
        (scratch := folder / f".{name}").write_text(write(), encoding="utf-8", errors="replace")
        scratch.replace(folder / name)
