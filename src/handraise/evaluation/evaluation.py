"""The Python API of `handraise eval`."""

import json
import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from handraise.errors import InputError
from handraise.evaluation.advising import Advising, read_requests
from handraise.evaluation.answering import Answering
from handraise.evaluation.figures import Figures, plain
from handraise.evaluation.headline import flags
from handraise.evaluation.options import Setup, Sweeps
from handraise.evaluation.work import Work
from handraise.models.base import Model
from handraise.questions.reading import rows_of
from handraise.questions.types import Columns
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
        sample: int | None = None,
        sweeps: Sweeps = (),
        progress: OnProgress = None,
    ) -> Figures:
        began, began_cpu = time.monotonic(), time.process_time()
        setup, folder = self._setup, None if out is None else Path(out)
        file = str(questions) if isinstance(questions, str | PathLike) else "FILE"
        if folder and Path(file).resolve() in [(folder / name).resolve() for name in WRITTEN]:
            raise InputError(f"{file} would be overwritten; choose another --out")
        options = setup.options
        if options.train is not None:
            setup = setup.varied("train", rows_of(options.train, columns, options.train_limit))
        advice = options.advice or options.catalog is not None
        items: list[Any] = (
            read_requests(questions, options.catalog, setup.settings.seed, limit)
            if advice
            else rows_of(questions, columns, limit)
        )
        if sample is not None:
            if not 1 <= sample <= len(items):
                raise InputError(f"--sample must be from 1 to {len(items):,}, not {sample}")
            items = random.Random(setup.settings.seed).sample(items, sample)
        variants, study = setup.sweeps(sweeps), Advising if advice else Answering

        with _opened(options.work or (folder / "work" if folder else None)) as work:
            main = study(items, setup, work, progress)  # all are checked before any runs
            swept = [
                (name, value, study(items, variant, work, progress))
                for name in variants
                for value, variant in variants[name].items()
            ]
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            report = await main.report([file, *flags(limit=sample or limit)], columns, folder)
            report |= {"study": "advice" if advice else "questions", "file": Path(file).name, "sweeps": {}}
            while swept:  # each is let go once it is done
                name, value, comparison = swept.pop(0)
                report["sweeps"].setdefault(name, {})[value] = await comparison.compare()
        report |= {"seconds": time.monotonic() - began, "cpu_seconds": time.process_time() - began_cpu}
        report = {name: plain(part) for name, part in report.items()}
        if folder:
            _write(folder / "report.json", json.dumps(report, indent=1))
            from handraise.evaluation.report.page import page  # Matplotlib is slow to import

            _write(folder / "report.html", page(report))
        return report


@contextmanager
def _opened(folder: Path | None) -> Iterator[Work]:
    with ExitStack() as stack:
        folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        yield stack.enter_context(closing(Work(folder)))


def _write(path: Path, text: str) -> None:
    scratch = path.with_name(f".{path.name}")
    scratch.write_text(text, encoding="utf-8", errors="replace")
    scratch.replace(path)
