"""The one runner. It works a batch in rounds, and stops after a round that changes nothing.

A round's drafts and answers are all in before the gate rules on them. So decisions depend on the data and the
seed, and not on which call was quicker.
"""

import asyncio
import random
from collections.abc import AsyncIterator, Coroutine, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from handraise import clock
from handraise.errors import HandraiseError, QuestionError
from handraise.inbox.consulting import consult
from handraise.inbox.experts.base import Expert, is_person
from handraise.learning.learner import Refit, Snapshot
from handraise.learning.tasks import listed_kind, task_of
from handraise.questions.types import Row
from handraise.run.admission import Admission
from handraise.run.agents import Agents
from handraise.run.answers import NOTHING_YET, Standing, events_for, must_reopen, standings
from handraise.run.batch import Batch
from handraise.run.concurrency import all_or_none, some_at_a_time
from handraise.run.drafting import draft, plan_again, policy_for
from handraise.run.episode import Episode, Stage
from handraise.run.events import Drafted, Failed, Judged, SentBack
from handraise.run.exploring import explore
from handraise.run.gates import gate_for
from handraise.run.gates.base import Ask, Decisions, Situation
from handraise.run.gates.file import outstanding
from handraise.run.pipeline import Pipeline
from handraise.run.progress import OnProgress, Progress, ProgressReporter
from handraise.run.student import pool_of
from handraise.run.ticket_opener import TicketOpener
from handraise.run.transitions import transition
from handraise.store import leases, questions, runs
from handraise.store.database import Connection
from handraise.store.home_state import Moment
from handraise.store.tickets import ticket_id

if TYPE_CHECKING:
    from handraise.learning.memory.student import Pool

EMBEDDED_AT_ONCE = 512
SAVE_SECONDS = 0.05
"""How often drafts are saved while others are being written."""


@dataclass(frozen=True, slots=True)
class Staff:
    """Who works on a batch. Without them, held episodes are decided on the drafts that they have."""

    pipeline: Pipeline
    rows: Mapping[str, Row]
    """By episode."""
    expert: Expert | None


async def work_on(admission: Admission, progress: OnProgress = None, *, refit: Refit = "all") -> "Runner":
    """Admit these questions, and take each as far as it can go without waiting for a person."""
    pipeline, entries = admission.pipeline, admission.entries
    rows = [row for entry in entries.values() for row in entry.rows]
    staff = Staff(
        pipeline, {key: entry.rows[0] for key, entry in entries.items()}, pipeline.roster.expert(rows)
    )
    with leases.worker(pipeline.home.database) as worker:
        while (batch := await admission.admit(worker)) is None:
            if progress:
                progress(Progress("waiting for another run of these questions", 0, len(rows)))
            await asyncio.sleep(0.5)
        runner = Runner(batch, staff, progress, refit=refit)
        await runner.run()
    return runner


class Runner:
    def __init__(
        self, batch: Batch, staff: Staff | None = None, progress: OnProgress = None, *, refit: Refit = "all"
    ) -> None:
        """A service's runners refit nothing, so that a question never waits for a fit."""
        self.batch, self._staff, self._refit = batch, staff, refit
        self._home, self._config, self._expert = batch.home, batch.config, staff.expert if staff else None
        self._gate, self._opener = gate_for(batch, is_person(self._expert)), TicketOpener(batch)
        self._reporter = ProgressReporter(batch, progress)
        self.standing: dict[tuple[str, str | None], Standing] = {}
        self._seen: Moment | None = None
        self._snapshot: Snapshot | None = None
        self._pool: Pool | None = None
        self._just_asked: set[str] = set()
        self._consulted: set[str] = set()
        self._passed_over: set[str] = set()

    async def run(self) -> None:
        try:
            while await self._round():
                pass
        finally:
            await self.batch.save(held_too=True)
        if not self._config.stream:
            await self._home.write(self._note_stop, durable=False)
        if self._refit == "all":
            await asyncio.to_thread(self._home.learner.save, self._config)

    async def _round(self) -> bool:
        """Returns whether anything has changed."""
        await self._take_up_answers()
        if self._config.stream and not (self.batch.at("drafting", "held") or self._unconsulted()):
            return False
        snapshot = await self._learn()
        await self._judge(snapshot)
        decided = await self._apply(await self._decide(snapshot), snapshot)
        to_draft, to_consult = self._next_to_draft(), self._unconsulted()
        self._reporter.report(now=True)
        if to_draft or to_consult:
            await all_or_none(
                [self._draft(to_draft, snapshot), self._consult(to_consult, snapshot)], self._save
            )
        return bool(decided or to_draft or to_consult)

    # Learning

    async def _take_up_answers(self) -> None:
        batch, database, seen = self.batch, self._home.database, self._seen
        self._seen = moment = database.moment()
        if seen and seen[:3] == moment[:3]:
            return
        kinds = {task.name: listed_kind(task, self._home.own_kinds) for task in self._config.tasks}
        with database.read() as connection:
            asked = list(batch.episodes.values())
            if seen and (seen.epoch, seen.general) == (moment.epoch, moment.general):
                news = questions.answered_since(connection, seen.answer)
                asked = [episode for episode in asked if batch.question_keys[episode.key] in news]
            found = standings(
                connection, (episode.question for episode in asked), lambda q: kinds[task_of(q)]
            )
        closed = set()
        for episode in asked:
            name = (batch.question_keys[episode.key], episode.question.kind)
            self.standing[name] = standing = found.get(name, NOTHING_YET)
            for event in events_for(episode, self._config, standing):
                batch.apply(episode.key, event)
            if must_reopen(batch.episodes[episode.key], standing):
                closed.add(ticket_id(name[0]))
        if closed:
            await batch.write(partial(self._opener.reopen, closed, moment))

    async def _learn(self) -> Snapshot:
        if self._snapshot is None:
            await self._prepare_student()
        if self._snapshot is None or self._seen is None or self._snapshot.moment[:3] != self._seen[:3]:
            scope = next(iter(self.batch.episodes.values())).question.scope
            self._snapshot = await asyncio.to_thread(
                self._home.learner.snapshot, self._config, scope=scope, pool=self._pool, refit=self._refit
            )
        return self._snapshot

    async def _prepare_student(self) -> None:
        if self._config.student and self.batch.at("drafting", "held"):
            await self._embed(list(self.batch.episodes.values()))
            if len(self.batch.episodes) > 1:
                self._pool = await asyncio.to_thread(pool_of, [e.state for e in self.batch.episodes.values()])

    async def _embed(self, wanted: Sequence[Episode]) -> None:
        missing = [episode for episode in wanted if episode.state.embedding is None and self._config.embeds]
        for start in range(0, len(missing), EMBEDDED_AT_ONCE):
            part = missing[start : start + EMBEDDED_AT_ONCE]
            if len(missing) > EMBEDDED_AT_ONCE:
                self._reporter.reading(start, len(missing))
            vectors = await asyncio.to_thread(
                self._home.embeddings.of, [episode.question for episode in part]
            )
            for episode in part:
                self.batch.embed(episode.key, vectors[self.batch.question_keys[episode.key]])

    # Deciding

    async def _judge(self, snapshot: Snapshot) -> None:
        """Look again at all that is undecided. The student may give a verdict before a model drafts."""
        if not self._config.learns_policy or self._config.paper:
            return
        stages: tuple[Stage, ...] = (
            ("held", "drafting") if self._staff and self._config.student else ("held",)
        )
        await self._embed(self.batch.at(*stages))
        undecided = self.batch.at(*stages)
        plans = await plan_again(undecided, snapshot, self._gate.price, self._pool)
        for episode, (state, plan) in zip(undecided, plans, strict=True):
            if plan.moves and self._staff:
                self.batch.apply(episode.key, SentBack(state, plan))
            else:
                self.batch.apply(episode.key, Judged(state, replace(plan, moves=()) if plan.moves else plan))

    async def _decide(self, snapshot: Snapshot) -> Decisions:
        if not (held := self.batch.at("held")):
            return Decisions({})
        if not self._config.stream:  # a file's gate counts what is stored
            await self.batch.save()
        drafting, consulting = bool(self._staff and self.batch.at("drafting")), bool(self._unconsulted())
        return self._gate.decide(
            Situation(held, snapshot, self._pool, drafting, consulting, self._passed_over)
        )

    async def _apply(self, decisions: Decisions, snapshot: Snapshot) -> bool:
        """Returns whether any episode has left the gate."""
        batch, asks = self.batch, {}
        if not decisions.by_episode:
            return False
        batch.price = decisions.price or batch.price
        for key, decision in decisions.by_episode.items():
            if isinstance(decision, Ask):
                asks[key] = decision
            else:
                batch.apply(key, decision)
        if asks:
            await batch.write(partial(self._opener.open, asks, snapshot))
            self._just_asked.update(key for key in asks if batch.episodes[key].asked)
            if any(batch.episodes[key].stage != "waiting" for key in asks):  # it may have met an answer
                self._seen = None
        else:
            await batch.save()
        return any(batch.episodes[key].stage != "held" for key in decisions.by_episode)

    def _note_stop(self, connection: Connection) -> None:
        out = outstanding(connection, self._config.id)
        runs.change(connection, self._config.id, outstanding=out, stopped_day=clock.today())

    # Drafting and asking

    def _next_to_draft(self) -> list[Episode]:
        """A gate that rules early ranks a file by the part that it has seen, so that part is a random one."""
        waiting, count = self.batch.at("drafting") if self._staff else [], self._gate.drafts_between_rulings
        if count is None or len(waiting) <= count:
            return waiting
        dice = random.Random(f"{self._config.seed} {len(waiting)}")
        return dice.sample(waiting, count)

    def _unconsulted(self) -> dict[str, Episode]:
        """By ticket, a waiting episode that has yet to be explored or put to the expert."""
        found: dict[str, Episode] = {}
        for episode in self.batch.at("waiting") if self._staff else ():
            is_explored = self._gate.explores and episode.key in self._just_asked
            is_wanted = episode.ticket not in self._consulted and (self._expert or is_explored)
            if episode.ticket and is_wanted and (episode.asked or episode.ticket not in found):
                found[episode.ticket] = episode
        return found

    def _agents(self, episode: Episode, snapshot: Snapshot) -> Agents:
        assert self._staff
        return self._staff.pipeline.agents(
            self._config, snapshot, self._staff.rows[episode.key], episode.attempt
        )

    async def _draft(self, chosen: Sequence[Episode], snapshot: Snapshot) -> None:
        if not (chosen and self._staff):
            return
        at_once, price = self._staff.pipeline.at_once, self._gate.price
        policy = policy_for(self._config, snapshot, self._staff.pipeline.roster.policy)

        async def draft_one(key: str) -> None:
            episode = self.batch.episodes[key]
            expert = self.standing.get(
                (self.batch.question_keys[key], episode.question.kind), NOTHING_YET
            ).text
            try:
                async for event in draft(episode, self._agents(episode, snapshot), policy, price, expert):
                    self.batch.apply(key, event)
            except Exception as error:
                self.batch.apply(key, Failed(_fails_one_question(error)))

        async def jobs() -> AsyncIterator[Coroutine[Any, Any, None]]:
            for start in range(0, len(chosen), at_once):
                await self._embed(part := chosen[start : start + at_once])
                for episode in part:
                    yield draft_one(episode.key)

        await some_at_a_time(jobs(), at_once)

    async def _consult(self, waiting: Mapping[str, Episode], snapshot: Snapshot) -> None:
        if not (waiting and self._staff):
            return
        self._consulted.update(waiting)
        # A ticket is held only when its turn comes, so that other reviewers can take the rest.
        turns, left = (
            asyncio.Semaphore(getattr(self._expert, "at_once", self._staff.pipeline.at_once)),
            set[str](),
        )

        async def consult_one(key: str) -> None:
            try:
                await self._explore(self.batch.episodes[key], snapshot)
                async with turns:
                    is_answered = await self._put_to_expert(self.batch.episodes[key], snapshot)
            except Exception as error:
                self.batch.apply(key, Failed(f"the expert failed: {_fails_one_question(error)}"))
                is_answered = False
            if not is_answered:
                left.add(self.batch.question_keys[key])

        await all_or_none([consult_one(episode.key) for episode in waiting.values()])
        if len(left) < len(waiting):
            self._passed_over |= left

    async def _explore(self, episode: Episode, snapshot: Snapshot) -> None:
        if self._gate.explores and episode.key in self._just_asked:
            agents, dice = (
                self._agents(episode, snapshot),
                random.Random(f"{self._config.seed} {episode.question.key}"),
            )
            state = await explore(agents, episode.state, len(snapshot.learned.graded), dice)
            if state is not episode.state:
                explored = transition(episode, Drafted(state, frozenset(agents.recalled)))
                await self.batch.write(partial(self._opener.add_drafts, explored), durable=False)

    async def _put_to_expert(self, episode: Episode, snapshot: Snapshot) -> bool:
        if self._expert is None:
            return False
        question = episode.question
        task, kind = self._config.task(question), snapshot.kind(question)
        outcome = await consult(
            self._home, self.batch.worker, self._expert, question, kind, task.instructions
        )
        if outcome.tokens:
            self.batch.apply(
                episode.key, Drafted(replace(episode.state, tokens=episode.state.tokens + outcome.tokens))
            )
        return outcome.answered

    async def _save(self) -> None:
        while True:
            await asyncio.sleep(SAVE_SECONDS)
            await self.batch.save()
            self._reporter.report()


def _fails_one_question(error: Exception) -> str:
    """The error's message. One that concerns every question is raised again."""
    if isinstance(error, HandraiseError) and not isinstance(error, QuestionError):
        raise error
    return str(error) if isinstance(error, QuestionError) else f"{type(error).__name__}: {error}"
