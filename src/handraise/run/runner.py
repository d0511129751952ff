"""The one runner. It works a batch in rounds, and stops after a round that changes nothing.

A round's drafts and answers are all in before the gate rules on them. So decisions depend on the data and the
seed, and not on which call was quicker. For the same reason, what people answer in the inbox while a file
is being worked on reaches its results at the end, and its gate at the next wave.
"""

import asyncio
import random
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Protocol

from handraise import clock
from handraise.learning.learner import Refit, Snapshot
from handraise.run.admission import Admission
from handraise.run.answer_feed import AnswerFeed
from handraise.run.approved import hold_back_outranked
from handraise.run.batch import Batch
from handraise.run.concurrency import all_or_none
from handraise.run.config import RunConfig
from handraise.run.dispatcher import Dispatcher
from handraise.run.drafting import plan_again
from handraise.run.episode import Stage
from handraise.run.events import Assessment, Judged, Outdated, Released, SentBack
from handraise.run.gates import gate_for
from handraise.run.gates.base import Ask, Decisions, Situation
from handraise.run.gates.file import outstanding
from handraise.run.outdated import outdated
from handraise.run.pipeline import Pipeline
from handraise.run.progress import OnProgress, Progress, ProgressReporter
from handraise.run.student import pool_of
from handraise.run.ticket_opener import TicketOpener
from handraise.store import episodes, leases, runs
from handraise.store.database import Connection

if TYPE_CHECKING:
    from handraise.learning.memory.student import Pool

SAVE_SECONDS = 0.05
"""How often drafts are saved while others are being written."""


class Training(Protocol):
    """Trains a model's weights between a file's waves."""

    def is_due(self, config: RunConfig) -> bool: ...

    async def train(self, config: RunConfig) -> None: ...

    def present(self, config: RunConfig) -> tuple[Pipeline, RunConfig]:
        """The team with the adapter that is now live, and the same run for that team."""
        ...


async def work_on(
    admission: Admission,
    progress: OnProgress = None,
    *,
    refit: Refit = "all",
    training: Training | None = None,
) -> "Runner":
    """Admit these questions, and take each as far as it can go without waiting for a person.

    After a training they are admitted again, just as they would be after a kill.
    """
    earlier = None
    with leases.worker(admission.pipeline.home.database) as worker:
        while True:
            batch = await _admit(admission, worker, progress)
            dispatcher = Dispatcher(batch, admission)
            if earlier:
                dispatcher.go_on_from(earlier)
            runner = Runner(batch, dispatcher, progress, refit=refit)
            if await runner.run(training.is_due if training else None) or training is None:
                return runner
            await training.train(admission.config)
            pipeline, config = training.present(admission.config)
            admission, earlier = replace(admission, pipeline=pipeline, config=config), dispatcher


async def _admit(admission: Admission, worker: str, progress: OnProgress) -> Batch:
    while (batch := await admission.admit(worker)) is None:
        if progress:
            progress(Progress("waiting for another run of these questions", 0, len(admission.entries)))
        await asyncio.sleep(0.5)
    return batch


class Runner:
    def __init__(
        self,
        batch: Batch,
        dispatcher: Dispatcher | None = None,
        progress: OnProgress = None,
        *,
        refit: Refit = "all",
    ) -> None:
        """Without a `dispatcher` no model is called, and held episodes are decided on the drafts they have.

        A service's questions `refit` nothing, so that none waits for a fit.
        """
        self.batch, self.answers, self._dispatcher, self._refit = batch, AnswerFeed(batch), dispatcher, refit
        self._home, self._config = batch.home, batch.config
        self._gate = gate_for(batch, dispatcher.expert if dispatcher else None)
        self._reporter = ProgressReporter(batch, progress)
        self._snapshot: Snapshot | None = None
        self._drafted_with: Snapshot | None = None
        self._just_drafted: set[str] = set()
        self._is_stale = False
        self._pool: Pool | None = None

    async def run(self, pauses: Callable[[RunConfig], bool] | None = None) -> bool:
        """Returns whether it came to the end. It stops before a round for which `pauses` says so."""
        is_timely = self._config.stream or bool(self._dispatcher and self._dispatcher.expert)
        try:
            await self.answers.take_up()
            await self._drop_outdated()
            while not (is_paused := bool(pauses and pauses(self._config))) and await self._round():
                self.batch.spans.end(self.batch.episodes)
                if is_timely and await self.answers.take_up():
                    self._is_stale = True
            await self.batch.save()
            if not (self._config.stream or is_paused):
                await self._home.write(self._note_stop, durable=False)
                await self.answers.take_up()
        finally:
            self.batch.spans.end(self.batch.episodes, undecided_too=True)
            await self.batch.save(held_too=True)
        if self._refit == "all":
            await asyncio.to_thread(self._home.learner.save, self._config)
        return not is_paused

    async def _drop_outdated(self) -> None:
        """A file's rows are drafted again. What a stream has given out is past."""
        if self._dispatcher and not self._config.paper:
            stages: tuple[Stage, ...] = ("drafting", "held", "waiting")
            drafted = self.batch.at(*stages) + ([] if self._config.stream else self.batch.at("answered"))
            if drafted := [episode for episode in drafted if episode.state.drafts]:
                for episode in await asyncio.to_thread(outdated, self._home, drafted):
                    self.batch.apply(episode.key, Outdated())

    async def _round(self) -> bool:
        """Returns whether anything has changed."""

        if self._config.stream and not (self.batch.at("drafting", "held") or self._is_consulting):
            return False
        snapshot = await self._learn()
        await self._redraft_records(snapshot)
        await self._judge(snapshot)
        exempted = self._release_exempt()
        decided = await self._apply(await self._decide(snapshot), snapshot)
        self._reporter.report(now=True)
        worked = await self._draft_and_consult(snapshot)
        return exempted or decided or worked

    async def _learn(self) -> Snapshot:
        admitted = self.batch.episodes
        if self._snapshot is None and self._config.student and self.batch.at("drafting", "held"):
            await self.batch.embed(list(admitted.values()), self._reporter.reading)
            if len(admitted) > 1:
                self._pool = await asyncio.to_thread(pool_of, [each.state for each in admitted.values()])
        if self._snapshot is None or self._is_stale:
            self._is_stale = False
            scope = next(iter(admitted.values())).question.scope
            learner = self._home.learner
            at_hand = learner.at_hand(self._config, scope) if self._refit == "nothing" else None
            self._snapshot = at_hand or await asyncio.to_thread(
                learner.snapshot, self._config, scope=scope, pool=self._pool, refit=self._refit
            )
        return self._snapshot

    async def _redraft_records(self, snapshot: Snapshot) -> None:
        if self._dispatcher and snapshot.field_models and not (self._config.stream or self._config.paper):
            await self.batch.embed(self.batch.at("held"))
            for episode in await asyncio.to_thread(self._dispatcher.to_redraft, snapshot, self._gate.price):
                self.batch.apply(episode.key, Outdated())

    def _release_exempt(self) -> bool:
        """Calls of tools that are never asked about pass by the gate. Returns whether there were any."""
        rules = self._config.tool_rules
        exempt = [e for e in self.batch.at("held") if rules.never and rules.never_asks(e.question, e.taken)]
        for episode in exempt:
            self.batch.apply(episode.key, Released("never_ask", Assessment(None)))
        return bool(exempt)

    async def _judge(self, snapshot: Snapshot) -> None:
        """Look again at all that is undecided. The student may give a verdict before a model drafts."""
        if not self._config.learns_policy or self._config.paper:
            return
        stages: tuple[Stage, ...] = (
            ("held", "drafting") if self._dispatcher and self._config.student else ("held",)
        )
        await self.batch.embed(self.batch.at(*stages), self._reporter.reading)
        # A verdict that the agents have just reached rests on this very snapshot. But a choice among approved
        # answers is held against their drafts only here, and a file's ties must not hang on the rounding
        # in whichever batches its calls happened to form.
        is_current = (
            self._config.stream and snapshot is self._drafted_with and "open" not in snapshot.students
        )
        current = self._just_drafted if is_current else ()
        undecided = [e for e in self.batch.at(*stages) if e.stage != "held" or e.key not in current]
        self._just_drafted = set()
        plans = await plan_again(undecided, self._config, snapshot, self._gate.price, self._pool)
        if self._home.knowledge.articles:
            states = [state for state, _ in plans]
            await asyncio.to_thread(hold_back_outranked, states, snapshot, self._home.learner.librarian)
        for episode, (state, plan) in zip(undecided, plans, strict=True):
            plan = self._dispatcher.with_needed_draft(state, plan, snapshot) if self._dispatcher else plan
            if plan.moves and self._dispatcher:
                self.batch.apply(episode.key, SentBack(state, plan))
            else:
                self.batch.apply(episode.key, Judged(state, replace(plan, moves=()) if plan.moves else plan))

    async def _decide(self, snapshot: Snapshot) -> Decisions:
        await self.batch.embed(self.batch.at("held"))
        if not (held := self.batch.at("held")):
            return Decisions({})
        if not self._config.stream:  # a file's gate counts what is stored
            await self.batch.save()
        drafting = bool(self._dispatcher and self.batch.at("drafting"))
        passed_over = self._dispatcher.passed_over if self._dispatcher else ()
        return self._gate.decide(
            Situation(held, snapshot, self._pool, drafting, self._is_consulting, passed_over)
        )

    async def _apply(self, decisions: Decisions, snapshot: Snapshot) -> bool:
        """Returns whether any episode has left the gate."""
        batch, asks = self.batch, {}
        batch.price = decisions.price or batch.price
        for key, decision in decisions.by_episode.items():
            if isinstance(decision, Ask):
                asks[key] = decision
            else:
                batch.apply(key, decision)
        if again := decisions.ask_again:
            await batch.write(partial(TicketOpener(batch).ask_again, again, snapshot), again)
        if asks:
            await batch.write(partial(TicketOpener(batch).open, asks, snapshot), asks)
            if any(batch.episodes[key].source == "memory" or self._config.paper for key in asks):
                await self.answers.take_up()  # one of them may have met an answer that has just come
            if self._dispatcher and self._gate.explores:
                self._dispatcher.to_explore.update(key for key in asks if batch.episodes[key].asked)
        elif decisions.by_episode:
            await batch.save()
        return bool(decisions.ask_again) or any(
            batch.episodes[key].stage != "held" for key in decisions.by_episode
        )

    async def _draft_and_consult(self, snapshot: Snapshot) -> bool:
        """Returns whether there was any of either to do."""
        if self._dispatcher is None:
            return False
        undrafted, count = self.batch.at("drafting"), self._gate.drafts_between_rulings(snapshot)
        if (
            count is not None and len(undrafted) > count
        ):  # the gate ranks a file by this part, so it is random
            undrafted = random.Random(f"{self._config.seed} {len(undrafted)}").sample(undrafted, count)
        if not (undrafted or self._is_consulting):
            return False
        self._drafted_with, self._just_drafted = snapshot, {episode.key for episode in undrafted}
        drafting = self._dispatcher.draft(undrafted, snapshot, self._gate.price, self.answers)
        await all_or_none([drafting, self._dispatcher.consult(snapshot)], meanwhile=self._keep_saving)
        return True

    @property
    def _is_consulting(self) -> bool:
        return bool(self._dispatcher and self._dispatcher.unconsulted())

    async def _keep_saving(self) -> None:
        while True:
            await self.batch.has_changed.wait()
            await asyncio.sleep(SAVE_SECONDS)
            self.batch.has_changed.clear()
            await self.batch.save()
            self._reporter.report()

    def _note_stop(self, connection: Connection) -> None:
        is_skipped = episodes.open_tickets(connection, self._config.id)
        counts = {"outstanding": outstanding(is_skipped), "open_tickets": len(is_skipped)}
        runs.change(connection, self._config.id, stopped_day=clock.today(), **counts)
