"""`ask` and `run`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from typer import Argument, Exit, Option

import handraise
from handraise.cli.learning import describe_version
from handraise.cli.options import (
    ASKING,
    COLUMNS,
    HOME,
    MODELS,
    SCOPE,
    SOURCES,
    TEAM,
    TRAINING,
    Json,
    Limit,
    pop_columns,
    with_options,
)

FAILURES_SHOWN = 3


@with_options(HOME, SCOPE, MODELS, TEAM, SOURCES, ASKING)
def ask(
    question: Annotated[str, Argument(metavar="QUESTION")],
    choice: Annotated[list[str] | None, Option(help="One of the choices. Repeat it.", metavar="TEXT")] = None,
    context: Annotated[str | None, Option(help="What to read before the question.", metavar="TEXT")] = None,
    hint: Annotated[str | None, Option(help="An idea, shown in the first round.", metavar="TEXT")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Answer one question, and show how the team decided."""
    from handraise.cli.display import print_json, show_decision
    from handraise.questions.writing import as_record

    with handraise.Team(**options) as team:
        result = team.ask(question, choices=choice, context=context, hint=hint)
    if as_json:
        print_json(as_record(result) | {"trace": result.trace()})
    else:
        show_decision(result)
    raise Exit(int(result.status == "failed"))


@with_options(COLUMNS, HOME, SCOPE, MODELS, TEAM, SOURCES, ASKING, TRAINING)
def run(
    file: Annotated[Path, Argument(metavar="FILE")],
    out: Annotated[Path, Option(help="A .jsonl, .json, .csv or .xlsx file.", metavar="FILE")] = Path(
        "results.jsonl"
    ),
    trace: Annotated[Path | None, Option(help="Also write every trace as JSONL.", metavar="FILE")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only show the likely cost: call no model and change nothing.")
    ] = False,
    limit: Limit = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Answer a file of questions.

    Run again, it resumes and picks up experts' answers. Exits 0 when some wait, and 1 when any failed.
    """
    from handraise.cli.display import print_json, progress_bar, say, show_forecast, show_summary
    from handraise.questions.writing import check_output, write_records

    if trace and trace.suffix.lower() != ".jsonl":
        raise handraise.InputError(f"{trace}: the name of the traces must end in .jsonl")
    if trace and trace.resolve() in (file.resolve(), out.resolve()):
        raise handraise.InputError(f"{trace} is in use; write the traces elsewhere")
    if trace:
        check_output(trace)
    columns = pop_columns(options)
    if dry_run:
        with _team_leaving_no_home(options) as team:
            forecast = team.dry_run(file, out, columns=columns, limit=limit)
        return print_json(asdict(forecast)) if as_json else show_forecast(forecast, team.settings.currency)
    with (
        handraise.Team(**options) as team,
        progress_bar((options["expert"] or team.settings.expert) != "terminal") as progress,
    ):
        earlier = len(_adapters(team))
        results = team.run(file, out, columns=columns, limit=limit, progress=progress)
        trained = _adapters(team)[earlier:]
    if trace:
        write_records(trace, ({"id": result.id, "trace": result.trace()} for result in results))
    if as_json:
        print_json(asdict(results.summary))
    else:
        show_summary(results.summary, team.settings.aim)
        failures = (result for result in results if result.error)
        for result in islice(failures, min(results.summary.failed, FAILURES_SHOWN)):
            say(f"Question {result.id} failed: {result.error}", "red")
        for version in trained:
            say(describe_version(version))
        say(f"Results are in {out}.")
        if results.summary.open_tickets:
            home = f" --home {options['home']}" if options["home"] else ""
            say(f"Answer the tickets with `handraise inbox{home}`, then run this again.")
    raise Exit(int(results.summary.failed > 0))


def _adapters(team: "handraise.Team") -> list[dict[str, Any]]:
    versions = team.status()["versions"] if team.settings.train_weights else []
    return [version for version in versions if version["kind"] == "adapter"]


@contextmanager
def _team_leaving_no_home(options: dict[str, Any]) -> Iterator["handraise.Team"]:
    from handraise.settings.team import load_settings

    home = load_settings(**options).home
    with TemporaryDirectory(prefix="handraise-") as empty:
        options = options if home.exists() else options | {"home": Path(empty)}
        with handraise.Team(**options) as team:
            yield team
