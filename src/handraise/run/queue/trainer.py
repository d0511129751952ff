"""Learning beside a service's questions, and withdrawing the tickets that this has made needless."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

from handraise.home import Home
from handraise.questions.types import digest
from handraise.run.config import RunConfig, config_of
from handraise.run.queue.thread import LoopThread
from handraise.run.queue.worker import GRACE, TICK
from handraise.run.releasing import withdraw_sure
from handraise.settings.team import Settings
from handraise.store import home_state, leases, runs

RUNS_AT_START = 5


class BackgroundTrainer:
    """It grades for every recent run, and fits for the streams. A file fits between its own waves."""

    def __init__(self, home: Home, settings: Settings, tell: Callable[[list[str]], None]) -> None:
        """`tell` hears of the questions whose tickets are withdrawn."""
        self.thread = LoopThread("learning", patience=GRACE)
        self._home, self._frozen, self._tell = home, settings.frozen, tell
        self._role = f"learning {digest(settings.scope, settings.frozen, sorted(home.own_kinds))}"
        """Of the services that would learn the same, one does. The others take up its versions."""
        self._seen: object = None
        self._reconsidered: dict[str, object] = {}

    async def run(self) -> None:
        with self._home.database.read() as connection:
            self._since = runs.latest_use(connection) - RUNS_AT_START
        with closing(leases.LastingWorker(self._home.database)) as worker:
            await self.thread.repeat(partial(self._step, worker), TICK)

    async def _step(self, worker: leases.LastingWorker) -> None:
        database = self._home.database
        with database.read() as connection:
            moment, name = home_state.moment(connection), worker.name(connection)
        has_role = leases.take(database, self._role, name)
        if (
            seen := (moment._replace(lesson=0), has_role)
        ) == self._seen:  # a lesson teaches once it is answered
            return
        self._home.learner.librarian.compared()
        with database.read() as connection:
            configs = [config_of(run) for run in runs.used_since(connection, max(self._since, 0))]
        for config in configs:
            if all(self._home.learner.has_kind(task.kind) for task in config.tasks):
                await self._learn(config, fits=has_role and not self._frozen)
        self._seen = seen

    async def _learn(self, config: RunConfig, fits: bool) -> None:
        learner = self._home.learner
        if not config.stream:
            learner.trainer(config).now(self._home.database.moment())
            return
        # A student is not stored, so every service fits its own.
        snapshot = learner.snapshot(config, refit="all" if fits else "student")
        if not fits:
            return
        learner.save(config)
        # Between fits, the evidence is worth a look as it doubles, and at every check until trust is earned.
        checks_due = [
            each.trust.checks_due for each in (snapshot.own_record, snapshot.approved_record) if each
        ]
        evidence = (len(snapshot.learned.graded).bit_length(), checks_due)
        fitted = (snapshot.learned.model, snapshot.students, evidence)
        if fitted != self._reconsidered.get(config.id):
            self._tell([key async for key in withdraw_sure(self._home, config, snapshot)])
            self._reconsidered[config.id] = fitted
