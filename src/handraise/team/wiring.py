"""Puts a team's parts together for one set of rows."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from handraise.episode.crew import Crew
from handraise.episode.episode import Episode
from handraise.episode.prompts import Solved
from handraise.errors import InputError
from handraise.policy.state import State
from handraise.questions.types import Question, Row, digest
from handraise.store import leases
from handraise.team.home import Home
from handraise.team.results import Results, estimate_of, is_right, result_of, shortfalls, summarise
from handraise.team.roster import Roster
from handraise.team.running.batch import Application, Batch, admit, item_of, ledger_of
from handraise.team.running.job import Job, Snapshot, Terms
from handraise.team.running.scheduler import Progress, Scheduler
from handraise.team.settings import Settings
from handraise.team.tasks import Task, task_of

OnProgress = Callable[[Progress], None] | None


@dataclass(frozen=True, slots=True)
class Wiring:
    home: Home
    settings: Settings
    roster: Roster
    adapters: Mapping[str, int | None]
    """The version that each local model runs with."""

    def job(self, tasks: Mapping[str, Task], scope: str, name: str = "", stream: bool = False) -> Job:
        return Job(self.home, self.terms(tasks, scope, name, stream), self.roster.policy)

    def terms(self, tasks: Mapping[str, Task], scope: str, name: str, stream: bool) -> Terms:
        settings, roster = self.settings, self.roster
        paper, encodes = settings.protocol == "paper", self.home.embeddings.encoder is not None
        labels = any(task.kind == "label" for task in tasks.values()) and "label" not in self.home.own_kinds
        student = labels and encodes and settings.remembers and roster.policy is None and not paper
        members = sorted(f"{name} {self.adapters.get(name)}" for name in set(roster.names))
        return Terms(
            name,
            stream,
            scope,
            tuple(tasks.values()),
            team=digest(members, sorted(tasks), student)[:12],
            policy=roster.policy.name if roster.policy else "value",
            aim=settings.aim,
            paper=paper,
            frozen=settings.frozen,
            memory=settings.remembers,
            has_expert=roster.has_expert,
            student=student,
            embeds=encodes and (roster.policy is None or (settings.remembers and bool(roster.members))),
            wave=settings.wave,
            daily_asks=settings.daily_asks,
            seed=settings.seed,
        )

    def first_state(self, job: Job, row: Row) -> State:
        if self.roster.replays and not row.drafts:
            raise InputError(f"question {row.id}: --model recorded needs the row's `drafts`")
        seats, _ = self.roster.seat(row, job.terms.student and row.question.kind == "label")
        return State(row.question, seats, self.settings.rounds)

    def crew(self, job: Job, snapshot: Snapshot, row: Row, recalled: set[str], attempt: int = 0) -> Crew:
        """The crew for one row. The keys of the cases that it is shown are added to `recalled`."""
        name, settings = task_of(row.question), self.settings
        known = snapshot.known[name]
        _, members = self.roster.seat(row, job.terms.student and row.question.kind == "label")

        def recall(state: State) -> Sequence[Solved]:
            if not settings.remembers or not self.roster.members:
                return ()
            cases = known.similar(state.question, state.embedding, settings.memory_tokens)
            recalled.update(case.question.key for case in cases)
            return [
                (_as_shown(case.question, state.question.scope), case.reply(known.kind)) for case in cases
            ]

        seed = settings.seed + (attempt << 32)
        return Crew(members, known.kind, job.tasks[name].instructions, settings.max_tokens, seed, recall)

    async def answer(self, job: Job, rows: Sequence[Row], progress: OnProgress) -> Results:
        began, items = time.monotonic(), [item_of(row) for row in rows]
        applications: dict[str, Application] = {}
        for item, row in zip(items, rows, strict=True):
            if item not in applications:
                applications[item] = Application([], self.first_state(job, row))
            applications[item].rows.append(row)
        scheduler = await self.work(job, applications, progress)
        episodes = dict(zip(applications, scheduler.batch.episodes, strict=True))
        pairs = [(row, episodes[item]) for row, item in zip(rows, items, strict=True)]
        return await asyncio.to_thread(_report, job, scheduler.batch, pairs, scheduler.desk.answers, began)

    async def work(
        self, job: Job, applications: Mapping[str, Application], progress: OnProgress
    ) -> Scheduler:
        """Admit these, and take each as far as it can go without a person."""
        rows = [row for application in applications.values() for row in application.rows]
        with leases.worker(self.home.database) as worker:
            while (
                batch := admit(self.home.database, worker, job.terms, self._shape(job), applications)
            ) is None:
                if progress:
                    progress(Progress("waiting for another run of these questions", 0, len(rows)))
                await asyncio.sleep(0.5)
            episodes = dict(zip(applications, batch.episodes, strict=True))
            row_of = {episodes[item]: application.rows[0] for item, application in applications.items()}

            def crew_for(episode: Episode, snapshot: Snapshot) -> Crew:
                return self.crew(job, snapshot, row_of[episode], episode.recalled, episode.attempt)

            at_once = max(64, 2 * self.settings.concurrency)
            scheduler = Scheduler(job, batch, self.roster.expert(rows), crew_for, at_once, progress)
            await scheduler.run()
        return scheduler

    def _shape(self, job: Job) -> str:
        """Names the settings that shape drafts. A change in any of them gives new episodes."""
        settings, terms = self.settings, job.terms
        limits = settings.model_dump(include={"agents", "rounds", "max_tokens", "seed", "memory_tokens"})
        backbone = self.roster.backbone.name if terms.policy == "backbone" and self.roster.backbone else None
        how = (terms.policy, backbone, terms.paper, terms.memory, terms.student)
        return digest(self.roster.names, limits, how, sorted(map(repr, terms.tasks)))


def _report(
    job: Job, batch: Batch, pairs: Sequence[tuple[Row, Episode]], answers: Mapping[str, str], began: float
) -> Results:
    kinds = job.kinds()
    results, unaided = Results(), []
    for row, episode in pairs:
        kind, repeat = kinds[task_of(row.question)], episode.row != (job.terms.name, row.id)
        results.append(result := result_of(row, episode, kind, answers.get(row.question.key), repeat))
        if result.source == "team":
            unaided.append(result.correct)
        elif episode.state.drafts and not job.terms.paper:
            unaided.append(is_right(episode.taken.answer if episode.taken else None, row, kind))
    estimate = estimate_of(
        ledger_of(batch.database, batch.id, job.terms.stream), job.learner.by_gold and job.learns_policy
    )
    notes = shortfalls(job.terms.aim, estimate, Counter(r.reason for r in results), job.terms.has_expert)
    results.summary = summarise(results, unaided, estimate, notes, time.monotonic() - began)
    return results


def _as_shown(solved: Question, scope: str) -> Question:
    """A general case leaves its scope without its context, which holds an end user's earlier turns."""
    return solved if solved.scope == scope else replace(solved, context=None)
