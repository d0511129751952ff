"""Drives a batch: many episodes draft at once, while the gate rules on those that are done."""

import asyncio
import random
import time
from collections import deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from handraise.episode.agents import Agents
from handraise.episode.episode import Episode
from handraise.episode.exploring import finish_first_round, revise
from handraise.errors import HandraiseError, QuestionError
from handraise.experts.base import Expert
from handraise.experts.inbox import InboxExpert
from handraise.experts.terminal import TerminalExpert
from handraise.policy.waves import LARGEST_FOR_PEOPLE
from handraise.team.running.batch import Batch
from handraise.team.running.desk import TicketOpener
from handraise.team.running.gatekeeper import LEAST_TO_RANK, Gatekeeper, Outlook
from handraise.team.running.job import Job, Snapshot

PATIENCE = 1.0
"""Seconds after which the gate rules on what there is, so that a slow question holds up no other."""
EMBEDDED_AT_ONCE = 512
AgentsFor = Callable[[Episode, Snapshot], Agents]


@dataclass(frozen=True, slots=True)
class Progress:
    activity: str
    done: int
    total: int
    asked: int = 0


class Scheduler:
    """Without `agents_for` no model is called, and held episodes are decided on the drafts that they have."""

    snapshot: Snapshot

    def __init__(
        self,
        job: Job,
        batch: Batch,
        expert: Expert | None,
        agents_for: AgentsFor | None = None,
        at_once: int = 64,
        progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self._job, self._batch, self._expert, self._agents_for = job, batch, expert, agents_for
        self._at_once, self._progress = at_once, progress
        self.desk = TicketOpener(job, batch)
        self._gate = Gatekeeper(job, batch, self.desk, isinstance(expert, InboxExpert | TerminalExpert))
        self._dice = random.Random(job.terms.seed)
        self._queue: deque[Episode] = deque()
        self._drafting: dict[asyncio.Task[Any], Episode] = {}
        self._calling: dict[asyncio.Task[Any], Episode] = {}
        self._turns = asyncio.Semaphore(1 if isinstance(expert, TerminalExpert) else at_once)
        """A ticket is leased only when its turn comes, so that other reviewers can take the rest."""
        self._consulted: set[str] = set()
        self._unanswered = 0
        """Tickets that the expert has left since last answering one."""
        self._drafted = self._answers = 0
        """Verdicts and answers since the gate last ruled."""
        self._next_ruling = self._next_report = 0.0

    @property
    def batch(self) -> Batch:
        return self._batch

    async def run(self) -> None:
        try:
            await self._prepare()
            while await self._rule():
                await self._work()
        finally:
            tasks = [*self._drafting, *self._calling]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            self._batch.changed.update(self._batch.at("held"))
            self._batch.save()
        await asyncio.to_thread(self._job.keep)

    async def _prepare(self) -> None:
        for episode in self._batch.episodes if self._agents_for else ():
            if episode.stage == "failed" and episode.plan:  # no draft held an answer: sample afresh
                episode.state = replace(episode.state, drafts=(), history=())
                episode.plan, episode.attempt = None, episode.attempt + 1
            if episode.stage == "failed":
                episode.stage, episode.reason = "drafting", None
            episode.error = None
        self.desk.take_up()
        undecided = self._batch.at("drafting", "held")
        if undecided and self._job.terms.student:
            await self._embed(self._batch.episodes)
            await asyncio.to_thread(self._job.gather, [episode.state for episode in self._batch.episodes])
        else:
            await self._embed([episode for episode in undecided if episode.state.drafts])

    async def _embed(self, episodes: list[Episode]) -> None:
        missing = [e for e in episodes if e.state.embedding is None and self._job.terms.embeds]
        for start in range(0, len(missing), EMBEDDED_AT_ONCE):
            part = missing[start : start + EMBEDDED_AT_ONCE]
            if self._progress and len(missing) > EMBEDDED_AT_ONCE:
                self._progress(Progress("reading", start, len(missing)))
            vectors = await asyncio.to_thread(self._job.home.embeddings.of, [e.state.question for e in part])
            for episode in part:
                episode.state = replace(episode.state, embedding=vectors[self.desk.key[episode]])

    async def _rule(self) -> bool:
        """Learn from the new answers, let the gate rule, and start what follows. False once nothing does."""
        began, busy = time.monotonic(), {*self._drafting.values(), *self._calling.values()}
        self._drafted = self._answers = 0
        self.desk.take_up(busy)
        before = len(self._batch.at("held"))
        if before or self._batch.at("drafting", "waiting") or not self._job.terms.stream:
            # One question keeps the snapshot that it began with.
            if not (self._job.terms.stream and before and hasattr(self, "snapshot")):
                self.snapshot = await asyncio.to_thread(self._job.snapshot, cases=self._job.terms.recalls)
            await self._replan(busy)
            before = len(self._batch.at("held"))
            self._call()
            drafting = bool(self._agents_for and self._batch.at("drafting"))
            self._gate.decide(self.snapshot, Outlook(drafting, bool(self._calling), self._out()))
            self._call()
        self._enqueue(busy)
        self._next_ruling = (now := time.monotonic()) + max(PATIENCE, 10 * (now - began))
        self._report()
        held = len(self._batch.at("held"))
        return bool(self._queue or self._drafting or self._calling or 0 < held < before)

    def _out(self) -> int:
        """The tickets that hold the next wave back. Those passed over do not, until there are many."""
        open_tickets, skipped = self.desk.outstanding()
        if open_tickets - len(self._calling) >= LARGEST_FOR_PEOPLE:
            return open_tickets
        return (
            open_tickets - skipped
            if isinstance(self._expert, InboxExpert)
            else self._unanswered + len(self._calling)
        )

    async def _replan(self, busy: set[Episode]) -> None:
        """The value policy costs nothing, so it looks again at all that is undecided."""
        if not self._job.learns_policy or self._job.terms.paper:
            return
        stages = ("held", "drafting") if self._agents_for and self._job.terms.student else ("held",)
        episodes = [episode for episode in self._batch.at(*stages) if episode not in busy]
        states = self._job.consult_student(self.snapshot, [episode.state for episode in episodes])
        plans = await self.snapshot.policy.plan_all(states, self._gate.price)
        for episode, state, plan in zip(episodes, states, plans, strict=True):
            episode.state = state
            if plan.moves and self._agents_for:
                # These moves are played even if the price changes first, so no episode goes back for nothing.
                episode.stage, episode.plan = "drafting", plan
            else:
                episode.stage, episode.plan = "held", replace(plan, moves=()) if plan.moves else plan

    def _enqueue(self, busy: set[Episode]) -> None:
        """The gate ranks a file by the part that it has seen, so that part is a random one."""
        waiting = [e for e in self._batch.at("drafting") if e not in busy and self._agents_for]
        if self._gate.in_waves and not self._gate.eager:
            self._dice.shuffle(waiting)
        self._queue = deque(waiting)

    def _call(self) -> None:
        for episode in self._batch.at("waiting") if self._expert and self._agents_for else ():
            if episode.ticket and episode.ticket not in self._consulted:
                self._consulted.add(episode.ticket)
                self._start(self._calling, episode, self._consult(episode))

    async def _work(self) -> None:
        """Draft and consult until the gate has enough that is new."""
        enough = max(LEAST_TO_RANK, len(self._batch.episodes) // 20)
        while True:
            while self._queue and len(self._drafting) < self._at_once and self._drafted < enough:
                if self._queue[0].state.embedding is None:
                    await self._embed([self._queue[i] for i in range(min(len(self._queue), self._at_once))])
                episode = self._queue.popleft()
                self._start(self._drafting, episode, self._draft(episode))
            if not self._drafting and not self._calling:
                return
            done, _ = await asyncio.wait(
                [*self._drafting, *self._calling], timeout=PATIENCE, return_when="FIRST_COMPLETED"
            )
            for task in done:
                self._drafted += self._drafting.pop(task, None) is not None
                self._answers += self._calling.pop(task, None) is not None
            self._batch.save()
            if errors := [error for task in done if (error := task.exception())]:
                raise errors[0]
            self._report()
            if self._drafted >= enough or (
                (self._drafted or self._answers) and time.monotonic() > self._next_ruling
            ):
                return

    def _start(
        self, tasks: dict[asyncio.Task[Any], Episode], episode: Episode, work: Coroutine[Any, Any, None]
    ) -> None:
        tasks[asyncio.create_task(work)] = episode

    async def _draft(self, episode: Episode) -> None:
        assert self._agents_for
        agents, expert = (
            self._agents_for(episode, self.snapshot),
            self.desk.answers.get(self.desk.key[episode]),
        )
        stepped = partial(self._batch.touch, episode)
        try:
            await episode.advance(agents, self.snapshot.policy, self._gate.price, expert, stepped)
        except Exception as error:
            episode.error = _alone(error)
            episode.stage, episode.plan = "failed", None
        stepped()

    async def _consult(self, episode: Episode) -> None:
        assert self._expert
        try:
            await self._explore(episode)
            if not isinstance(self._expert, InboxExpert):
                async with self._turns:
                    answered = await self.desk.consult(episode, self._expert, self.snapshot)
                self._unanswered = 0 if answered else self._unanswered + 1
        except Exception as error:
            episode.error = f"the expert failed: {_alone(error)}"
            self._unanswered += 1
            self._batch.touch(episode)

    async def _explore(self, episode: Episode) -> None:
        """An answer grades every draft, so write those that the policy skipped: always, then less."""
        state, lessons = episode.state, len(self.snapshot.learned.graded)
        if not (
            self._agents_for
            and episode in self.desk.just_asked
            and self._gate.in_waves
            and self._job.learns_policy
        ):
            return
        if self._dice.random() < max(0.2, 100 / (lessons + 1)):
            agents = self._agents_for(episode, self.snapshot)
            try:
                state = await finish_first_round(agents, state)
                if state.margin < 1 and self._dice.random() < 0.2:
                    state = await revise(agents, state)
            except QuestionError:
                pass  # the ticket stands without them
        if state is not episode.state:
            episode.state = state
            await self.desk.add_drafts(episode)

    def _report(self) -> None:
        if self._progress and (time.monotonic() > self._next_report or not (self._queue or self._drafting)):
            self._next_report = time.monotonic() + 0.2
            episodes = self._batch.episodes
            total, asked = sum(e.copies for e in episodes), sum(e.asked for e in episodes)
            undrafted = sum(e.copies for e in episodes if e.stage == "drafting")
            self._progress(Progress("drafting" if undrafted else "asking", total - undrafted, total, asked))


def _alone(error: Exception) -> str:
    """The message of an error that fails one question. One that concerns them all is raised again."""
    if isinstance(error, HandraiseError) and not isinstance(error, QuestionError):
        raise error
    return str(error) if isinstance(error, QuestionError) else f"{type(error).__name__}: {error}"
