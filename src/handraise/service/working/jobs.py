"""The job under which a submission is answered.

Text (exact repeats, similar cases) stays within an end user's scope. The student and the ledger belong to an
API key, and the policy and its calibration to the whole home.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from handraise.kinds.base import Kind
from handraise.policy.base import Policy
from handraise.policy.calibration import Calibration
from handraise.policy.ledger import Ledger
from handraise.service.working.recent import Recent
from handraise.store import questions
from handraise.store.database import Database, get_fact
from handraise.store.scopes import Sources, students_circle
from handraise.team.home import Home
from handraise.team.knowing.knowledge import Knowledge, Known
from handraise.team.knowing.learner import Learned
from handraise.team.running.batch import TERMS
from handraise.team.running.job import Job, RunConfig
from handraise.team.tasks import Task

if TYPE_CHECKING:
    from handraise.memory.student import Student

T = TypeVar("T")


def moment(database: Database) -> tuple[int, questions.Pulse]:
    """The epoch and the pulse. While they stay, there is nothing new to learn."""
    with database.read() as connection:
        return get_fact(connection, "epoch", 0), questions.pulse(connection)


class ServedJob(Job):
    """Its snapshots fit no policy. The service's `Study` does that, at its own pace."""

    def __init__(
        self, home: Home, terms: RunConfig, policy: Policy | None, scope: str, home_scope: str
    ) -> None:
        super().__init__(home, terms, policy, scope)
        self._circle = students_circle(home_scope, scope) if terms.stream else Sources((scope,))

    def learn(self, kinds: Mapping[str, Kind], force: bool) -> Learned:
        return self.learner.now(kinds, value=self.learns_policy, fit=False, follow=True)

    def catch_up(self, *, fit: bool) -> None:
        kinds = {self.tasks[name].kind: kind for name, kind in self.kinds().items()}
        self.learner.now(kinds, value=self.learns_policy, fit=fit and not self.terms.frozen, force=True)

    def _student(self, task: Task, force: bool) -> Student | None:
        return self.home.knowledge(self._circle, task).student(None, self._learns_through(), force)


def job_of(home: Home, batch: str, home_scope: str) -> ServedJob | None:
    """None if the batch has been forgotten, or has a user's own kind that this process lacks."""
    if (stored := home.database.fact(f"batch {batch}")) is None:
        return None
    terms = TERMS.validate_python(stored)
    if any(task.kind not in home.kinds for task in terms.tasks):
        return None
    return ServedJob(home, terms, None, terms.scope, home_scope)


class HurriedJob(ServedJob):
    """Takes what was learned lately, so that a question never waits long for a fit."""

    def __init__(
        self, home: Home, terms: RunConfig, policy: Policy | None, scope: str, home_scope: str, recent: Recent
    ) -> None:
        super().__init__(home, terms, policy, scope, home_scope)
        self._recent, (self._epoch, self._pulse) = recent, moment(home.database)
        self._kinds = {
            name: self._known(knowledge).kind if knowledge.task.kind == "label" else knowledge.current_kind()
            for name, knowledge in self.knowledge.items()
        }

    def kinds(self) -> dict[str, Kind]:
        return self._kinds

    def learn(self, kinds: Mapping[str, Kind], force: bool) -> Learned:
        stamp = (self._pulse, self.learner.fits)
        return self._lately(("policy", self.terms.team), stamp, partial(super().learn, kinds, force))

    def calibration(self, learned: Learned, batch: str) -> Calibration:
        fit = partial(super().calibration, learned, batch)
        return self._lately(("calibration", self.terms.team), (id(learned), len(learned.graded)), fit)

    def ledger(self, batch: str, summed: Callable[[], Ledger]) -> Ledger:
        return self._lately(("ledger", batch), object(), summed)

    def keep(self) -> None:
        """The service's `Study` stores what is learned."""

    def _known(self, knowledge: Knowledge) -> Known:
        return self._lately(knowledge, self._pulse, partial(super()._known, knowledge))

    def _student(self, task: Task, force: bool) -> Student | None:
        return self._lately((self._circle, task), self._pulse, partial(super()._student, task, force))

    def _lately(self, name: Hashable, stamp: object, compute: Callable[[], T]) -> T:
        """Nothing from before a `forget` or a rollback is used after it."""
        return self._recent.get((self._epoch, name), stamp, compute)
