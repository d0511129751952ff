"""Learning from new answers, and withdrawing the tickets that this has made needless.

This work grows with a home, so it goes in steps, and rests between them.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from sqlalchemy import func, select

from handraise.episode.episode import Episode
from handraise.service.working.jobs import job_of, moment
from handraise.service.working.releasing import release, sure_of, waiting_on
from handraise.store import episodes, hints, reviews, submissions, tables, tickets
from handraise.team.home import Home
from handraise.team.running.batch import EPISODE
from handraise.team.running.job import Job, Snapshot

TICK = 0.25
REST, LONGEST_REST = 9, 1800
"""After learning or reconsidering, it rests so many times as long as the step took."""
PAGE = 100
SURER = 0.5
"""A ticket is looked at after every fit, so it must clear the price by more than luck would."""
SAVE_EVERY = 60


class Study:
    def __init__(
        self, home: Home, scope: str, frozen: bool, tell: Callable[[list[str]], None], gap: float = 0
    ) -> None:
        """`tell` hears of withdrawn tickets' questions, and `gap` seconds pass between two withdrawals."""
        self._home, self._database, self._scope = home, home.database, scope
        self._frozen, self._tell, self._gap = frozen, tell, gap
        self._learned_at: object = None
        self._unseen: list[str] = []
        """The tickets' questions that the present pass has yet to reconsider."""
        self._snapshots: dict[str, Snapshot] = {}
        self._unsaved: dict[str, Job] = {}
        self._next_fit = self._next_page = self._next_save = 0.0

    async def step(self) -> None:
        if self._unseen:
            await self._reconsider()
        elif time.monotonic() >= self._next_fit and (now := self._moment()) != self._learned_at:
            self._learned_at = now
            await self._learn()
        if self._unsaved and time.monotonic() >= self._next_save:
            self.save()

    def _moment(self) -> object:
        """A new version counts too, since `train` may teach without adding an answer."""
        with self._database.read() as connection:
            version = connection.scalar(select(func.max(tables.versions.c.id)))
        return moment(self._database), version

    async def _learn(self) -> None:
        """Grade the drafts and audits that have answers, refit, and begin a pass over the open tickets."""
        runs = (job_of(self._home, batch, self._scope) for batch in self._database.fact("runs", []))
        jobs = {job.terms.team: job for job in runs if job}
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
            self._tell(await self._withdraw(page))
            self._next_page = time.monotonic() + REST * (time.thread_time() - began)

    def save(self) -> None:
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
            await asyncio.sleep(self._gap)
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
        job = job_of(self._home, batch, self._scope)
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
