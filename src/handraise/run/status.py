"""What a home holds, as plain data."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from handraise import clock
from handraise.home import Home
from handraise.run.answers import apply_news
from handraise.run.config import RunConfig, config_of
from handraise.run.outlook import outlook_of
from handraise.run.shadow import shadow_report
from handraise.store import (
    episodes,
    home_state,
    leases,
    questions,
    runs,
    spending,
    tasks,
    tickets,
    uploads,
    versions,
)
from handraise.store.backends.base import DatabaseFailedError
from handraise.store.database import Connection

RUNS_LISTED = 5


def status(home: Home) -> dict[str, Any]:
    database = home.database
    with suppress(DatabaseFailedError):  # on a full disk, it shows what is stored
        apply_news(home)
    library = home.learner.librarian.stored()
    shadows = shadow_reports(home)
    with database.read() as connection:
        spent = spending.by_day(connection)
        today = spent.get(clock.today())
        latest = (describe_run(connection, config_of(run)) for run in runs.latest(connection, RUNS_LISTED))
        return {
            "home": str(database.home),
            "database": database.backend.name,
            "contradicted": sum(each.is_live and not each.may_go_out for each in library.by_id.values()),
            "model": home_state.load(connection).models,
            "tasks": [asdict(task) for task in tasks.known(connection).values()],
            "questions": questions.count_all(connection),
            "expert_answers": questions.count_answered(connection),
            "asked": tickets.count_all(connection),
            "open_tickets": tickets.count_open(connection),
            "held": episodes.rows_held(connection),
            "tokens": sum(day.tokens for day in spent.values()),
            "today": {
                "asked": today.asked if today else 0,
                "tokens": today.tokens if today else 0,
                "spend": today.money if today else 0,
            },
            "training": leases.holder(connection, "training") is not None,
            "runs": [run for run in latest if run["questions"]],
            "versions": [asdict(version) for version in versions.find(connection)],
        } | ({"shadow": shadows} if shadows else {})


def shadow_reports(home: Home) -> list[dict[str, Any]]:
    """For each of the latest streams in shadow mode, what each target would have cost and caught."""
    with home.database.read() as connection:
        configs = [config_of(run) for run in runs.latest(connection, RUNS_LISTED) if run.shadow]
    return [
        {"name": config.name or "single questions", "kind": config.tasks[0].kind}
        | asdict(shadow_report(home, config))
        for config in configs
        if home.learner.has_kind(config.tasks[0].kind)
    ]


def describe_run(connection: Connection, config: RunConfig) -> dict[str, Any]:
    """One file, or the stream of single questions, under one set of settings."""
    outlook = outlook_of(connection, config)
    upload = uploads.of_run(connection, config.id)
    return {
        "name": (upload.name if upload else config.name)
        or ("single questions" if config.stream else "a list of questions"),
        "aim": {name: value for name, value in asdict(config.aim).items() if value is not None},
        **outlook._asdict(),
        "estimate": outlook.estimate and asdict(outlook.estimate),
    } | ({"shadow": True} if config.shadow else {})
