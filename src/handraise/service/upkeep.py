"""What follows from new answers: learning, withdrawing needless tickets, and opening a file's next wave.

This work grows with a home, so it goes in short steps on a thread of its own, and rests between them.
"""

import asyncio
import time
from collections import defaultdict
from dataclasses import replace

from sqlalchemy import func, select

from handraise.episode.episode import Episode
from handraise.experts.inbox import InboxExpert
from handraise.service.engine import Engine
from handraise.service.jobs import ServedJob, moment
from handraise.service.overdue import Overdue
from handraise.service.releasing import release, sure_of, waiting_on
from handraise.service.watchers import Watchers
from handraise.store import episodes, hints, leases, reviews, spending, submissions, tables, tickets
from handraise.team.running.batch import EPISODE, TERMS, reopen
from handraise.team.running.job import Job, Snapshot
from handraise.team.running.scheduler import Scheduler
from handraise.team.team import Team

TICK = 0.25
REST, LONGEST_REST = 9, 1800
"""After learning or reconsidering, it rests so many times as long as the step took."""
PAGE = 100
SURER = 0.5
"""A ticket is looked at after every fit, so it must clear the price by more than luck would."""
SAVE_EVERY = 60


class Upkeep:
    def __init__(self, team: Team, watchers: Watchers, overdue: Overdue) -> None:
        self.engine = Engine("upkeep")
        self._home, self._database, self._scope = team.home, team.home.database, team.settings.scope
        self._watchers, self._overdue = watchers, overdue
        self._frozen = team.settings.frozen
        self._learned_at: object = None
        self._unseen: list[str] = []
        """The tickets' questions that the present pass has yet to reconsider."""
        self._snapshots: dict[str, Snapshot] = {}
        self._unsaved: dict[str, Job] = {}
        self._waves: dict[str, object] = {}
        self._next_fit = self._next_page = self._next_save = 0.0

    async def run(self) -> None:
        try:
            await self.engine.repeat(self._step, TICK)
        finally:
            self._save()

    async def _step(self) -> None:
        if released := self._overdue.release_some():
            self._watchers.tell(released)
            self.engine.ring()
        await self._open_waves()
        if self._unseen:
            await self._reconsider()
        elif time.monotonic() >= self._next_fit and (now := self._moment()) != self._learned_at:
            self._learned_at = now
            await self._learn()
        if self._unsaved and time.monotonic() >= self._next_save:
            self._save()

    def _moment(self) -> object:
        """A new version counts too, since `train` may teach without adding an answer."""
        with self._database.read() as connection:
            version = connection.scalar(select(func.max(tables.versions.c.id)))
        return moment(self._database), version

    def _job(self, batch: str) -> ServedJob | None:
        """None if the batch has been forgotten, or has a user's own kind that this process lacks."""
        if (stored := self._database.fact(f"batch {batch}")) is None:
            return None
        terms = TERMS.validate_python(stored)
        if any(task.kind not in self._home.kinds for task in terms.tasks):
            return None
        return ServedJob(self._home, terms, None, terms.scope, self._scope)

    async def _learn(self) -> None:
        """Grade the drafts and audits that have answers, refit, and begin a pass over the open tickets."""
        jobs = {job.terms.team: job for job in map(self._job, self._database.fact("runs", [])) if job}
        for job in jobs.values():
            job.catch_up(fit=False)
        if self._frozen:
            return
        await asyncio.sleep(TICK)  # questions that wait for the stored policy take it before the fit begins
        began = time.thread_time()
        for job in jobs.values():
            job.catch_up(fit=True)
        cost = time.thread_time() - began
        # The dearer a fit, the more lessons it has, and the less a few more would change it.
        self._next_fit = time.monotonic() + min(REST * cost * max(1, cost / 2), LONGEST_REST)
        self._unsaved |= jobs
        waiting = select(tables.tickets.c.question).where(tickets.IS_OPEN, tables.tickets.c.reason != "audit")
        with self._database.read() as connection:
            self._unseen, self._snapshots = list(connection.scalars(waiting)), {}

    async def _reconsider(self) -> None:
        if time.monotonic() >= self._next_page:
            began, page, self._unseen = time.thread_time(), self._unseen[:PAGE], self._unseen[PAGE:]
            self._watchers.tell(await self._withdraw(page))
            self._next_page = time.monotonic() + REST * (time.thread_time() - began)

    def _save(self) -> None:
        self._next_save = time.monotonic() + SAVE_EVERY
        versions = [job.keep() for job in self._unsaved.values()]
        if not any(versions):
            self._next_save = 0.0
        self._unsaved = {}

    async def _withdraw(self, keys: list[str]) -> list[str]:
        """Withdraw those of these questions' tickets that the team is now sure of, and return their keys."""
        by_batch = defaultdict[str, list[Episode]](list)
        with self._database.read() as connection:
            for stored in episodes.leads(connection, keys).values():
                if stored.stage == "waiting":
                    by_batch[stored.batch].append(EPISODE.validate_json(stored.body))
        sure = [lead for batch, leads in by_batch.items() for lead in await self._now_sure(batch, leads)]
        withdrawn = []
        for lead in sure:
            key = lead.state.question.key
            with self._database.write() as connection:
                audit = (tables.tickets.c.question == key, tables.tickets.c.reason == "audit")
                wanted = hints.of(connection, key) or submissions.referrals(connection, key)
                if wanted or reviews.holder(connection, key) or tickets.count(connection, *audit):
                    continue
                if waiting := waiting_on(connection, self._database, lead):
                    release(connection, waiting, lead, "sure")
                    withdrawn.append(key)
        return withdrawn

    async def _now_sure(self, batch: str, leads: list[Episode]) -> list[Episode]:
        job = self._job(batch)
        if job is None or job.terms.frozen or job.terms.paper:
            return []
        if not (job.learns_policy or job.terms.aim.target_accuracy):
            return []  # its verdicts stand, and only a target reads their calibration
        if batch not in self._snapshots:
            self._snapshots[batch] = job.snapshot(force=True)
        snapshot, before = self._snapshots[batch], [lead.confidence or 0.0 for lead in leads]
        if job.learns_policy:
            asked = [lead.state.question for lead in leads] * job.terms.embeds
            vectors = self._home.embeddings.of(asked)
            states = [replace(e.state, embedding=vectors.get(e.state.question.key)) for e in leads]
            states = job.consult_student(snapshot, states)
            plans = await snapshot.policy.plan_all(states, job.terms.aim.cost)
            for lead, state, plan in zip(leads, states, plans, strict=True):
                lead.state, lead.plan = state, replace(plan, moves=())
        sure = sure_of(job, snapshot, batch, leads, SURER)
        surer = (bool(s) and (e.confidence or 0) > was for s, e, was in zip(sure, leads, before, strict=True))
        return [lead for lead, is_surer in zip(leads, surer, strict=True) if is_surer]

    async def _open_waves(self) -> None:
        """Decide a file's held questions again once half of its wave is dealt with, calling no model."""
        with self._database.read() as connection:
            held = episodes.batches_with_held(connection)
            batches = [name for name in held if not episodes.is_leased(connection, self._home.path, name)]
        for name in batches:
            if (job := self._job(name)) is None or job.terms.stream or job.terms.paper:
                continue
            out, waiting, _ = wave = self._wave(name)
            if 2 * out <= waiting and self._waves.get(name) != wave:
                with leases.worker(self._home.path) as worker:
                    if batch := reopen(self._database, worker, name):
                        await Scheduler(Job(self._home, job.terms), batch, InboxExpert()).run()
                        self._waves[name] = self._wave(name)

    def _wave(self, batch: str) -> tuple[int, int, int]:
        """The tickets that hold the batch's next wave back, its waiting episodes, and the day of the caps."""
        episode, ticket = tables.episodes.c, tables.tickets.c
        query = (
            select(ticket.closed, ticket.unreadable)
            .join_from(tables.episodes, tables.tickets, episode.question == ticket.question)
            .where(episode.stage == "waiting", episode.batch == batch)
        )
        with self._database.read() as connection:
            rows = connection.execute(query).all()
        out = sum(row.closed is None and tickets.SKIPPED not in row.unreadable for row in rows)
        return out, len(rows), spending.today()
