"""Opening a file's next wave after its run has returned."""

from handraise import clock
from handraise.home import Home
from handraise.run.admission import reopen
from handraise.run.config import RunConfig, config_of
from handraise.run.gates.file import outstanding
from handraise.run.runner import Runner
from handraise.store import episodes, leases, runs
from handraise.store.database import Connection, Stored
from handraise.store.episodes import run_of


def due_batches(home: Home, *, someone_is_idle: bool = False) -> list[tuple[RunConfig, str]]:
    """The batches with held questions, of files whose wave is dealt with or whose day is over.

    For a reviewer who has nothing left to take, half of the wave will do.
    """
    with home.database.read() as connection:
        free = [
            batch
            for batch in episodes.batches_with_held(connection)
            if not episodes.is_leased(connection, batch)
        ]
        due = {}
        for id in dict.fromkeys(map(run_of, free)):
            if (
                (run := runs.get(connection, id))
                and not (run.stream or run.paper)
                and _is_due(connection, run, someone_is_idle)
            ):
                due[id] = config_of(run)
    configs = ((due.get(run_of(batch)), batch) for batch in free)
    return [
        (config, batch)
        for config, batch in configs
        if config and all(home.learner.has_kind(task.kind) for task in config.tasks)
    ]


async def next_wave(home: Home, config: RunConfig, batch: str) -> None:
    """Decide the held questions again on the answers so far, calling no model."""
    with leases.worker(home.database) as worker:
        if reopened := reopen(home, worker, config, batch):
            await Runner(reopened).run()


def _is_due(connection: Connection, run: Stored, someone_is_idle: bool) -> bool:
    if run.outstanding is None or run.stopped_day != clock.today():
        return True
    is_skipped = episodes.open_tickets(connection, run.id)
    if run.outstanding:
        return bool(outstanding(is_skipped) <= (run.outstanding / 2 if someone_is_idle else 0))
    return bool(
        run.open_tickets and len(is_skipped) <= run.open_tickets / 2
    )  # skipped ones were answered after all
