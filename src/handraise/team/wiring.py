"""Puts a team's parts together for one set of rows."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from handraise.episode.agents import Agents
from handraise.episode.episode import Episode
from handraise.episode.prompts import Solved
from handraise.policy.state import State
from handraise.questions.types import Question, Result, Row, digest
from handraise.store import leases
from handraise.store.episodes import run_of
from handraise.team.files.parts import Parts
from handraise.team.files.shelf import SpillList
from handraise.team.home import Home
from handraise.team.results import Results, Tally, estimate_of, is_right, result_of, shortfalls
from handraise.team.roster import Roster
from handraise.team.running import overflow
from handraise.team.running.batch import Application, Keys, Part, admit, ledger_of
from handraise.team.running.job import Job, RunConfig, Snapshot
from handraise.team.running.scheduler import Progress, Scheduler
from handraise.team.settings import Settings
from handraise.team.tasks import Task, task_of

OnProgress = Callable[[Progress], None] | None
STREAM = Part()


@dataclass(frozen=True, slots=True)
class Pipeline:
    home: Home
    settings: Settings
    roster: Roster
    adapters: Mapping[str, int | None]
    """The version that each local model runs with."""

    def job(
        self, tasks: Mapping[str, Task], scope: str, name: str = "", stream: bool = False, parts: int = 1
    ) -> Job:
        return Job(
            self.home, replace(self.terms(tasks, scope, name, stream), parts=parts), self.roster.policy
        )

    def terms(self, tasks: Mapping[str, Task], scope: str, name: str, stream: bool) -> RunConfig:
        settings, roster = self.settings, self.roster
        paper, encodes = settings.protocol == "paper", self.home.embeddings.encoder is not None
        labels = any(task.kind == "label" for task in tasks.values()) and "label" not in self.home.own_kinds
        student = labels and encodes and settings.remembers and roster.policy is None and not paper
        recalls = encodes and settings.remembers and bool(roster.members)
        members = sorted(f"{name} {self.adapters.get(name)}" for name in set(roster.names))
        return RunConfig(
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
            embeds=recalls or (encodes and roster.policy is None),
            recalls=recalls,
            wave=settings.wave,
            daily_asks=settings.daily_asks,
            seed=settings.seed,
        )

    def first_state(self, job: Job, row: Row) -> State:
        seats, _ = self.roster.seat(
            self.roster.check(row), job.terms.student and row.question.kind == "label"
        )
        return State(row.question, seats, self.settings.rounds)

    def agents(self, job: Job, snapshot: Snapshot, row: Row, recalled: set[str], attempt: int = 0) -> Agents:
        """The agents for one row. The keys of the cases that it is shown are added to `recalled`."""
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

        seed, instructions = settings.seed + (attempt << 32), job.tasks[name].instructions
        agents = {
            seat: overflow.FittingModel(m.name, m, known.kind, instructions) for seat, m in members.items()
        }
        return Agents(agents, known.kind, instructions, settings.max_tokens, seed, recall)

    async def answer(self, job: Job, parts: Parts, progress: OnProgress) -> Results:
        """Work through a file, with one part in memory at a time."""
        began, shelf, tally = time.monotonic(), SpillList[Result](self.home.path), Tally()

        def report(now: Progress) -> None:
            if progress:
                progress(Progress(now.activity, len(shelf) + now.done, len(parts), tally.asked + now.asked))

        for part, rows in parts:
            run, results = await self._answer_part(
                job, part, rows, tally, report if parts.count > 1 else progress
            )
            shelf.extend(results)
            del rows, results
        terms = job.terms
        ledger = await asyncio.to_thread(ledger_of, self.home.database, run, terms.stream, whole_run=True)
        estimate = estimate_of(ledger, job.learner.by_gold and job.learns_policy)
        notes = shortfalls(terms.aim, estimate, tally.reasons, terms.has_expert)
        return Results(shelf, parts.order(), tally.summary(estimate, notes, time.monotonic() - began))

    async def _answer_part(
        self, job: Job, part: Part, rows: Sequence[tuple[str, Row]], tally: Tally, progress: OnProgress
    ) -> tuple[str, list[Result]]:
        applications: dict[str, Application] = {}
        for item, row in rows:
            if item not in applications:
                applications[item] = Application([], self.first_state(job, row))
            applications[item].rows.append(row)
        scheduler = await self.work(job, applications, progress, part)
        episodes = dict(zip(applications, scheduler.batch.episodes, strict=True))
        pairs = [(row, episodes[item]) for item, row in rows]
        results = await asyncio.to_thread(_results, job, pairs, scheduler.desk.answers, tally)
        return run_of(scheduler.batch.id), results

    async def work(
        self, job: Job, applications: Mapping[str, Application], progress: OnProgress, part: Part = STREAM
    ) -> Scheduler:
        """Admit these, and take each as far as it can go without a person."""
        rows = [row for application in applications.values() for row in application.rows]
        with leases.worker(self.home.database) as worker:
            while (
                batch := admit(self.home.database, worker, job.terms, self.keys(job), applications, part)
            ) is None:
                if progress:
                    progress(Progress("waiting for another run of these questions", 0, len(rows)))
                await asyncio.sleep(0.5)
            episodes = dict(zip(applications, batch.episodes, strict=True))
            row_of = {episodes[item]: application.rows[0] for item, application in applications.items()}

            def agents_for(episode: Episode, snapshot: Snapshot) -> Agents:
                return self.agents(job, snapshot, row_of[episode], episode.recalled, episode.attempt)

            at_once = max(64, 4 * self.settings.concurrency)
            scheduler = Scheduler(job, batch, self.roster.expert(rows), agents_for, at_once, progress)
            await scheduler.run()
        return scheduler

    def keys(self, job: Job) -> Keys:
        """A change in any setting that shapes drafts gives new episodes."""
        settings, terms = self.settings, job.terms
        limits = settings.model_dump(include={"agents", "rounds", "max_tokens", "seed", "memory_tokens"})
        backbone = self.roster.backbone.name if terms.policy == "backbone" and self.roster.backbone else None
        how = (terms.policy, backbone, terms.paper, terms.memory, terms.student)
        return Keys(terms, digest(self.roster.names, limits, how, sorted(map(repr, terms.tasks))))


def _results(
    job: Job, pairs: Sequence[tuple[Row, Episode]], answers: Mapping[str, str], tally: Tally
) -> list[Result]:
    kinds, results = job.kinds(), []
    for row, episode in pairs:
        kind, repeat = kinds[task_of(row.question)], episode.row != (job.terms.name, row.id)
        results.append(result := result_of(row, episode, kind, answers.get(row.question.key), repeat))
        tally.too_long += overflow.is_unread(episode.state)
        if result.source != "team" and episode.state.drafts and not job.terms.paper:
            tally.add(result, is_right(episode.taken.answer if episode.taken else None, row, kind))
        else:
            tally.add(result, result.correct if result.source == "team" else None)
    return results


def _as_shown(solved: Question, scope: str) -> Question:
    """A general case leaves its scope without its context, which holds an end user's earlier turns."""
    return solved if solved.scope == scope else replace(solved, context=None)
