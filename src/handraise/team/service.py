"""A team at work for applications. Its truth is in the database, so a kill loses nothing acknowledged."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, nullcontext, suppress
from functools import partial
from operator import setitem
from typing import Any, TypeVar

from handraise.errors import BacklogError, InputError
from handraise.gathering import gathered
from handraise.inbox.review import Review
from handraise.learning.tasks import assign, remember_tasks
from handraise.questions.chat import TOOL, Chat
from handraise.questions.names import check_name
from handraise.questions.types import Question, Row
from handraise.run.label_aims import aim_for
from handraise.run.pipeline import Pipeline
from handraise.run.progress import Progress
from handraise.run.queue.feedback import Receipt, take_feedback
from handraise.run.queue.hints import work_on_hint
from handraise.run.queue.results import SubmissionResult, submission_result
from handraise.run.queue.submissions import Intake, Sender, work_on_submission
from handraise.run.queue.thread import LoopThread
from handraise.run.queue.trainer import BackgroundTrainer
from handraise.run.queue.upkeep import Upkeep
from handraise.run.queue.uploads import work_on_upload
from handraise.run.queue.watchers import Watchers
from handraise.run.queue.worker import Handlers, QueueWorker
from handraise.run.shadow import pass_on
from handraise.settings.service import ServiceSettings
from handraise.store.database import Stored
from handraise.store.jobs import SERVE, JobKind
from handraise.store.scopes import scope_of
from handraise.store.tasks import Task
from handraise.team.blocking import run_blocking
from handraise.team.team import Team
from handraise.training.background import BackgroundWeights

T = TypeVar("T")

LAST_DRAFTS = 3.0
"""Seconds for which a service that is stopping still waits for the questions that its team is at work on."""
LOOK_AGAIN = 2.0
"""Seconds after which a waiting caller looks without being told, for what another service has done."""
UPLOADS_AT_ONCE = 4


class Service:
    """`caller` names an API key, and "" is the home's owner. Methods that are not async touch the disk."""

    def __init__(self, team: Team, settings: ServiceSettings | None = None, queue: str = SERVE) -> None:
        """Services that name one `queue` on one home share its work, so give them the same settings."""
        self.team, self.home, self.settings = team, team.home, settings or ServiceSettings()
        self.review = Review(self.home, self.settings, self.wake)
        self.upload_progress: dict[str, Progress] = {}
        self._queue, self._watchers = queue, Watchers()
        self._under_way = Counter[str]()
        self._undecided: set[str] = set()
        """The submissions that are being drafted here, so that there is no result to look for yet."""
        self._stopped_at: float | None = None
        self._has_default_task = False

        drafts_uploads = queue == SERVE and team.has_model
        handlers: dict[JobKind, Callable[[Stored], Awaitable[None]]] = {}
        if queue == SERVE:
            handlers["hint"] = partial(work_on_hint, self.home, team.pipeline)
        handlers["submission"] = self._work_on_submission
        at_once = max(64, 4 * team.settings.concurrency)
        self._questions = QueueWorker("questions", self.home, queue, handlers, at_once, self._turn_ended)
        # Ranking a long file takes seconds, which no single question should wait for.
        for_files: Handlers = {"upload": self._work_on_upload} if drafts_uploads else {}
        self._files = QueueWorker("uploads", self.home, queue, for_files, UPLOADS_AT_ONCE, self._turn_ended)
        self._callers = LoopThread("callers")
        self._upkeep = Upkeep(self.home, self.settings, self._watchers, self._ring_workers, drafts_uploads)
        self._trainer = BackgroundTrainer(self.home, team.settings, self._watchers.tell)
        self._parts = (self._upkeep, self._questions, self._files, self._trainer)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Work on what is due, whichever process took it in, until the block ends."""
        if self.team.has_model:
            await asyncio.to_thread(self.team.pipeline)  # a bad model or policy stops the start
            await asyncio.to_thread(check_aim, self.team)
            await asyncio.to_thread(self._remember_default_task)
        trains = self.team.settings.train_weights and self._queue == SERVE
        weights = await asyncio.to_thread(BackgroundWeights, self.team.pipeline) if trains else None
        self._stopped_at = None
        async with AsyncExitStack() as stack:
            for worker in (self._questions, self._files):
                await stack.enter_async_context(worker.thread.running(partial(self._with_models, worker.run)))
            await stack.enter_async_context(self._callers.running(partial(asyncio.sleep, math.inf)))
            for part in (self._upkeep, self._trainer):
                await stack.enter_async_context(part.thread.running(part.run))
            if weights:
                await stack.enter_async_context(weights.thread.running(weights.run))
            stack.callback(self.stop_waiting)
            yield

    @property
    def is_running(self) -> bool:
        return all(part.thread.is_running for part in self._parts)

    @property
    def can_draft(self) -> bool:
        """Whether a model is there to try a hint with."""
        return self.team.has_model and bool(self.team.roster.members)

    def submit(
        self,
        question: str | None = None,
        *,
        caller: str = "",
        user: str | None = None,
        idempotency_key: str | None = None,
        patient: bool = True,
        one_party: bool = False,
        **fields: Any,
    ) -> str:
        """Store a question, and return its id. `fields` are a row's, or a `schema`, or a `draft` to check.

        With no `user` it shares no text with any other call, unless `one_party` says that they are all one
        party's. A `patient` one yields to the others, and is tried for half an hour during an outage.
        """
        sender = Sender(caller, user, idempotency_key, patient=patient, one_party=one_party)
        fields["question"] = question
        return run_blocking(self.asubmit(fields, sender))

    async def asubmit(self, fields: Mapping[str, Any], sender: Sender, chat: Chat | None = None) -> str:
        """In shadow mode the model is called first, with the caller's own `chat` if there is one."""
        return await self._for_caller(partial(self._submit, fields, sender, chat))

    def result(self, id: str, *, caller: str | None = None, is_poll: bool = True) -> SubmissionResult:
        """By its id or its ticket's. With a `caller`, another's question is not found.

        A door that replies to the request itself passes `is_poll=False`, which matters for an approved call.
        """
        return submission_result(self.home, id, caller, self.settings.deadline, is_poll)

    def transcript(self, id: str, *, caller: str, user: str | None) -> str:
        """What its `Sender` gave as such. Another key's or another end user's is not found."""
        return self._intake.transcript(id, caller, user)

    async def wait(
        self, id: str, seconds: float, *, caller: str | None = None, team: float = 0, is_poll: bool = True
    ) -> SubmissionResult:
        """The result once it is final, or as it stands after `seconds`.

        While the team itself is still at work, the limit is `team` seconds if that is longer.
        """
        wait = partial(self._wait, id, seconds, caller, team, is_poll)
        return await (wait() if is_poll else self._for_caller(wait))

    async def _wait(
        self, id: str, seconds: float, caller: str | None, team: float, is_poll: bool
    ) -> SubmissionResult:
        """A poll is read on a thread of its own, so that it never waits behind a commit."""
        began, bell, is_watched = time.monotonic(), asyncio.Event(), False
        with ExitStack() as watches:
            watches.enter_context(self._watchers.watching(bell, id))
            if id in self._undecided and self._stopped_at is None:
                await _rung(bell, min(max(seconds, team), LOOK_AGAIN))
            while True:
                bell.clear()
                look = partial(self.result, id, caller=caller, is_poll=is_poll)
                result = await asyncio.to_thread(look) if is_poll else look()
                left = began + (max(seconds, team) if result.working else seconds) - time.monotonic()
                if self._stopped_at is not None:
                    left = min(left, self._stopped_at + LAST_DRAFTS * result.working - time.monotonic())
                if result.status != "waiting" or left <= 0:
                    return result
                if not (is_watched or result.working):  # an answer may have come since, so look again
                    watches.enter_context(self._watchers.watching(bell, result.question_key))
                    id, is_watched = result.id, True
                    continue
                await _rung(bell, min(left, LOOK_AGAIN))

    def feedback(
        self,
        id: str,
        correct: bool,
        *,
        answer: Any = None,
        comment: str = "",
        caller: str | None = None,
    ) -> Receipt:
        """Record what an application says of an answer. A complaint goes to a reviewer."""
        return take_feedback(
            self.home, self.team.settings, self.result(id, caller=caller), correct, answer, comment
        )

    async def drain(self) -> None:
        """Wait until the service has done all that it can do without people."""
        while True:
            before = self.home.database.moment()
            for part in self._parts:
                await part.thread.one_more_step()
            if not (self._questions.has_work() or self._files.has_work()):
                await self._upkeep.thread.one_more_step()
                is_busy = self._questions.has_work() or self._files.has_work()
                if not is_busy and self.home.database.moment() == before:
                    return
            await asyncio.sleep(0.01)

    async def with_team(
        self, work: Callable[[Team], Coroutine[Any, Any, T]], *, caller: str = "", user: str | None = None
    ) -> T:
        """Run something of the team's, such as `aadvise`, in a caller's scope and off the present loop."""
        check_name("user", user)
        team = self.team.within(scope_of(self.team.settings.scope, caller, user))

        async def counted() -> T:
            if self._under_way[caller] >= (most := self.settings.max_open):
                raise BacklogError(f"{most:,} of your requests are under way; try later")
            self._under_way[caller] += 1
            try:
                return await work(team)
            finally:
                self._under_way[caller] -= 1

        return await self._questions.thread.call(counted)

    def wake(self) -> None:
        """Call after any answer, hint or upload. Without it they are noticed within a quarter of a second."""
        self._upkeep.thread.ring()
        self._trainer.thread.ring()
        self._ring_workers()

    def stop_waiting(self) -> None:
        """Let every `wait` return as soon as the team has done its part, so that a shutdown is short."""
        self._stopped_at = self._stopped_at or time.monotonic()
        self._watchers.tell()

    @property
    def _intake(self) -> Intake:
        return Intake(
            self.home, self.team.settings, self.team.roster, self._questions, self.settings.max_backlog
        )

    async def _for_caller(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """On one loop for all callers, so that their writes share a commit and none waits for the team."""
        return await (self._callers.call(work) if self._callers.is_running else work())

    async def _submit(self, fields: Mapping[str, Any], sender: Sender, chat: Chat | None) -> str:
        try:
            row, task = self._read(fields, sender)
        except InputError:
            if chat is None:
                raise
            whole = {"messages": chat.messages, "tools": chat.tools, "kind": TOOL}  # which takes any chat
            row, task = self._read(whole, sender)
        if self.team.settings.shadow:
            passing_on = partial(pass_on, await self._pipeline(), row, task, chat)
            row = await self._questions.thread.call(passing_on)
        return await self._intake.submit(row, task, sender)

    async def _pipeline(self) -> Pipeline:
        """Off the loop, since it may have to load an adapter or to read the articles."""

        async def look(callers: Sequence[None]) -> list[Pipeline]:
            return [await asyncio.to_thread(self.team.pipeline)] * len(callers)

        return (await gathered(self, look, [None]))[0]

    def _read(self, fields: Mapping[str, Any], sender: Sender) -> tuple[Row, Task]:
        self._remember_default_task()
        return self._intake.read(fields, sender.caller, sender.user)

    def _ring_workers(self) -> None:
        self._questions.thread.ring()
        self._files.thread.ring()

    def _remember_default_task(self) -> None:
        """The service's own kind and labels. No caller's question changes them for the others."""
        if not self._has_default_task:
            remember_tasks(self.home.database, _default_tasks(self.team))
            self._has_default_task = True

    async def _with_models(self, run: Callable[[], Awaitable[None]]) -> None:
        async with self.team.using_models() if self.team.has_model else nullcontext():
            await run()

    async def _work_on_submission(self, job: Stored) -> None:
        def progress(report: Progress) -> None:
            if report.asked:  # its ticket is out, though an expert or further drafts may keep the turn going
                self._undecided.discard(job.subject)
                self._watchers.tell([job.subject])

        if not self.team.settings.shadow:  # where the reply is there before the turn
            self._undecided.add(job.subject)
        try:
            await work_on_submission(await self._pipeline(), job.subject, progress)
        finally:
            self._undecided.discard(job.subject)

    async def _work_on_upload(self, job: Stored) -> None:
        try:
            await work_on_upload(
                self.team.pipeline(), job.subject, partial(setitem, self.upload_progress, job.subject)
            )
        finally:
            self.upload_progress.pop(job.subject, None)

    def _turn_ended(self, job: Stored) -> None:
        self._watchers.tell([job.question if job.kind == "hint" else job.subject])


def check_aim(team: Team) -> None:
    """An aim that would fail every question of the service's own kind stops its start."""
    aim_for(team.settings.aim, _default_tasks(team), stream=True, has_value_policy=team.roster.policy is None)


def _default_tasks(team: Team) -> list[Task]:
    blank = [Row("", Question("?"))]
    _, used = assign(team.home.database, team.settings, blank, team.home.own_kinds, check=False)
    return list(used.values())


async def _rung(bell: asyncio.Event, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await bell.wait()
