"""The Python API of `handraise eval`."""

import json
import random
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from handraise.errors import InputError
from handraise.evaluation.advising import AdviceEvaluation, read_requests
from handraise.evaluation.answering import Answering
from handraise.evaluation.figures import Figures, change_of, plain
from handraise.evaluation.headline import flags
from handraise.evaluation.options import Setup, Sweeps, label_of, read_sweeps
from handraise.evaluation.report.page import page
from handraise.evaluation.work import Work
from handraise.kinds.schema import schema_from
from handraise.models.base import Model
from handraise.questions.reading import rows_of
from handraise.questions.types import Columns
from handraise.run.progress import OnProgress
from handraise.team.blocking import run_blocking
from handraise.team.team import STANDARD_COLUMNS, File, Questions

WRITTEN = ("report.json", "report.html", "recorded.jsonl", "labels.txt")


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
        options, swept = setup.options, read_sweeps(sweeps)
        if "model" in swept and not setup.part("model"):
            setup = setup.varied("model", swept["model"][0])
        if setup.settings.schema:
            columns = replace(columns, fields=schema_from(setup.settings.schema).named_fields)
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
        variants = {name: {label_of(v): setup.varied(name, v) for v in swept[name]} for name in swept}

        with _opened(options.work or (folder / "work" if folder else None)) as work:

            def study(setup: Setup) -> AdviceEvaluation | Answering:
                return (AdviceEvaluation if advice else Answering)(items, setup, work, progress)

            main = study(setup)
            for values in variants.values():  # all are checked before any runs
                for variant in values.values():
                    study(variant)
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
            report = await main.report([file, *flags(limit=sample or limit)], columns, folder)
            report |= {"study": "advice" if advice else "questions", "file": Path(file).name}
            aim = report.get("aim", {})
            report["sweeps"] = {name: await _sweep(study, values, aim) for name, values in variants.items()}
        report |= {"seconds": time.monotonic() - began, "cpu_seconds": time.process_time() - began_cpu}
        report = {name: plain(part) for name, part in report.items()}
        if folder:
            _write(folder / "report.json", json.dumps(report, indent=1))
            _write(folder / "report.html", page(report))
        return report


async def _sweep(
    study: Callable[[Setup], AdviceEvaluation | Answering],
    variants: Mapping[str, Setup],
    aim: Mapping[str, float],
) -> dict[str, Figures]:
    """Each value's comparison. A method's change is from the first value at which it ran."""
    reports, first = {}, dict[str, Mapping[Any, float]]()
    for value, setup in variants.items():
        # The default aim depends on the expert, and must not change along with the swept setting.
        comparison = study(setup if setup.settings.names_aim else Setup.of({**setup.given, **aim}))
        reports[value] = await comparison.compare()
        for name, scores in comparison.scores.items():
            if name in first:
                reports[value]["methods"][name] |= change_of(scores, first[name], setup.settings.seed)
            first.setdefault(name, scores)
    return reports


@contextmanager
def _opened(folder: Path | None) -> Iterator[Work]:
    with ExitStack() as stack:
        folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        yield stack.enter_context(closing(Work(folder)))


def _write(path: Path, text: str) -> None:
    scratch = path.with_name(f".{path.name}")
    scratch.write_text(text, encoding="utf-8", errors="replace")
    scratch.replace(path)
