"""One training: collect, train an adapter by DLPO, examine it on held-out answers, and promote it."""

import asyncio
import random
import shutil
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from handraise.errors import InputError, UnavailableError
from handraise.learning import adapters
from handraise.learning.apprentice import Apprentice
from handraise.learning.memory.cases import Case
from handraise.learning.promotion import adapter_is_no_worse, keeps_general_skill
from handraise.learning.tasks import known_tasks, task_of
from handraise.learning.weights import Demonstration, Group, Recipe, train_adapter
from handraise.policy.rewards import Costs
from handraise.questions.chat import TOOL
from handraise.questions.types import Row, digest
from handraise.run.config import RunConfig
from handraise.run.pipeline import Pipeline
from handraise.run.progress import OnProgress, Progress
from handraise.store import home_state, leases, lessons, versions
from handraise.store.disk_full import writing_to
from handraise.store.tasks import Task
from handraise.store.versions import Version
from handraise.training.apprentice_exam import apprentice_after, examine_apprentice, first_lessons
from handraise.training.course import Course, Seen, course_of, mark_of, teaching_cases
from handraise.training.exam import AdapterExam, examine_team
from handraise.training.general_sample import general_score, rehearsal
from handraise.training.practice import Practice
from handraise.training.rollouts import drafted_afresh, groups_of
from handraise.training.trainee import base_weights, check_trainee

Loop = Literal["both", "inner", "outer"]


class NotNowError(UnavailableError):
    """Another process has got in this training's way. Nothing is wrong with the training itself."""


class TooFewAnswersError(InputError):
    pass


class WeightTraining:
    def __init__(
        self,
        pipeline: Pipeline,
        config: RunConfig,
        loop: Loop,
        recipe: Recipe,
        progress: OnProgress,
        *,
        only: Collection[str] | None = None,
    ) -> None:
        """With `only`, it learns what is new among these questions, and replays a sample of the rest."""
        roster = pipeline.roster
        self._model = check_trainee(roster, "--weights")
        self._source = base_weights(pipeline, self._model)
        if config.scope:
            raise InputError("an adapter serves every scope, so it is trained on the default scope alone")
        if roster.apprentice and loop == "inner":
            raise InputError(f"{self._model.name} is an apprentice; --loop inner needs --policy backbone")
        self._pipeline, self._config, self._database = pipeline, config, pipeline.home.database
        self._loop = "outer" if roster.apprentice else loop
        self._recipe, self._progress, self._only = recipe, progress, only
        self._costs, self._folder = Costs(config.aim.cost), adapters.training_folder(self._database)
        self._stopped = False
        self._drafts = self._model in roster.members or roster.apprentice is not None
        is_backbone = config.policy == "backbone" and self._model is roster.backbone
        self._decides = loop == "inner" or not self._drafts or is_backbone
        """It is examined by the reward of its decisions, and otherwise by the accuracy of its drafts."""

    async def run(self, rows: Sequence[Row] = ()) -> Version:
        try:
            with leases.worker(self._database) as worker:
                if not leases.take(self._database, "training", worker):
                    raise NotNowError("another `train --weights` is running in this home")
                self._pipeline.home.clear_stale_files()  # now, and not under this training
                return await self._run(rows, worker)
        finally:
            self._stopped = True

    async def _run(self, rows: Sequence[Row], worker: str) -> Version:
        if any(task.kind == TOOL for task in self._config.tasks):
            raise InputError(
                "--weights does not train on tool calls; `export` gives them for another trainer"
            )
        with self._database.read() as connection:
            epoch, parent = (
                home_state.epoch(connection),
                versions.live(connection, "adapter", self._model.name),
            )
            seen = versions.contents(connection, parent)[1] if parent else {}
        start = adapters.folder_of(self._database, parent) if parent else None
        courses = await self._courses(rows, seen)
        shown = self._demonstrations(courses, seen)

        if self._loop == "both" and self._decides and self._drafts:
            grouped, groups = await self._train_answers_then_decisions(courses, shown, seen, start)
        else:
            grouped, groups = await self._train_at_once(courses, shown, start)

        incumbent, general = await self._examine(courses, is_candidate=False), None
        with adapters.on_trial(self._database, self._model, self._folder, start):
            candidate = await self._examine(courses, is_candidate=True)
            before, after = incumbent.by_task(candidate), candidate.by_task(incumbent)
            if promoted := adapter_is_no_worse(after, before):
                general = await general_score(self._model)
        report: dict[str, Any] = {
            "base_weights": self._source,
            "groups": len(groups),
            "demonstrations": len(shown),
            "answers": Counter(
                task_of(case.question) for course in courses for case in course.cases.values()
            ),
            "held_out": sum(map(len, after.values())),
            "score": fmean(score for scores in after.values() for score in scores),
            "before": fmean(score for scores in before.values() for score in scores),
            "tasks": {task: {"score": fmean(after[task]), "before": fmean(before[task])} for task in after},
        }
        if general is not None:
            report["general"] = sample = await self._beside_earlier_scores(general, parent)
            promoted = self._serves_only_its_tasks or keeps_general_skill(
                general, sample["before"], sample["plain"]
            )
        if self._pipeline.roster.apprentice:
            report |= apprentice_after(candidate, self._serves_only_its_tasks).report()
        marks = {row.question.key: mark_of(row) for course in courses for row in course.taught}
        seen = dict.fromkeys(grouped, True) | seen | {key: marks[key] for key in shown} if promoted else {}

        with self._database.write() as connection:
            leases.confirm(connection, worker)
            if home_state.epoch(connection) != epoch:
                raise NotNowError("something was forgotten or rolled back during training; train again")
            payload = adapters.pack(self._folder)
            version = versions.add(connection, "adapter", self._model.name, payload, seen, report, promoted)
            for course in courses:
                lessons.drop_team(connection, self._trial_team(course, self._answers_folder(shown, start)))
        shutil.rmtree(self._folder)
        if promoted:
            await self._recalibrate(version, courses, candidate)
        return version

    @property
    def _serves_only_its_tasks(self) -> bool:
        """An apprentice among other models has a seat only where it has been examined."""
        roster = self._pipeline.roster
        return roster.apprentice is not None and roster.apprentice not in roster.members

    async def _courses(self, rows: Sequence[Row], seen: Seen) -> list[Course]:
        """The present task's first. The earlier ones are replayed against forgetting."""
        own = {task.name for task in self._config.tasks}
        tasks = [task for task in known_tasks(self._database).values() if task.name not in own]
        earlier = [self._pipeline.config([task], "") for task in tasks if self._replays(task)]
        current = await self._course(self._config, rows, seen)
        if not current.held_out or not current.taught:
            raise TooFewAnswersError(
                "too few answers to hold some out and examine an adapter; about 20 are needed"
            )
        return [current, *[await self._course(config, (), seen) for config in earlier]]

    def _replays(self, task: Task) -> bool:
        return (
            self._drafts
            and not self._pipeline.roster.replays
            and task.kind != TOOL
            and self._pipeline.home.learner.has_kind(task.kind)
        )

    async def _course(self, config: RunConfig, rows: Sequence[Row], seen: Seen) -> Course:
        practice, cases = await Practice.begin(self._pipeline, config, self._progress), dict[str, Case]()
        with_callers = self._only is not None or self._pipeline.roster.apprentice is not None
        for task in config.tasks:
            cases |= await asyncio.to_thread(teaching_cases, self._pipeline, task, with_callers)
        if self._only is not None:
            cases = {key: case for key, case in cases.items() if key in self._only}
        return course_of(practice, cases, rows, seen)

    def _demonstrations(self, courses: Sequence[Course], seen: Seen) -> dict[str, Demonstration]:
        """By the question's key. With `only`, each task replays as many old answers as there are new."""
        if self._loop == "inner":
            return {}
        answered = [[row for row in course.taught if row.expert] for course in courses]
        learned = [
            {row.question.key for row in rows if self._only is not None and course.is_learned(row, seen)}
            for course, rows in zip(courses, answered, strict=True)
        ]
        new, shown = sum(map(len, answered)) - sum(map(len, learned)), {}
        for course, rows, old in zip(courses, answered, learned, strict=True):
            dice = random.Random(f"{self._recipe.seed} {len(old)}")
            replayed = set(dice.sample(sorted(old), min(len(old), new or len(old))))
            for row in rows:
                if (key := row.question.key) not in old or key in replayed:
                    shown[key] = course.demonstration(row, once=key in old)
        return shown

    async def _groups(
        self, sources: Sequence[tuple[Practice, Sequence[Row]]]
    ) -> tuple[list[str], list[Group]]:
        """Earlier tasks share the groups, or the policy would learn to treat them as it does the newest."""
        share, grouped, groups = max(1, self._recipe.groups // len(sources)), list[str](), list[Group]()
        for practice, rows in sources if self._loop != "outer" else ():
            keys, part = await groups_of(practice, rows, self._costs, share, self._recipe.seed)
            grouped, groups = grouped + keys, groups + part
        return grouped, groups

    async def _train_at_once(
        self, courses: Sequence[Course], shown: dict[str, Demonstration], start: Path | None
    ) -> tuple[list[str], list[Group]]:
        grouped, groups = await self._groups([(course.practice, course.taught) for course in courses])
        await self._fit(groups, list(shown.values()), start, self._folder)
        return grouped, groups

    async def _train_answers_then_decisions(
        self, courses: Sequence[Course], shown: dict[str, Demonstration], seen: Seen, start: Path | None
    ) -> tuple[list[str], list[Group]]:
        """The policy must learn from the drafts that it will meet, and those change with the answers learned.

        So the model learns the other answers first, and then drafts the groups' questions, new to it.
        """
        share = max(1, self._recipe.groups // len(courses))
        kept_back = [
            sorted(course.taught, key=lambda row: row.question.key in seen)[
                : min(share, len(course.taught) // 2)
            ]
            for course in courses
        ]
        keys, folder = (
            {row.question.key for rows in kept_back for row in rows},
            self._answers_folder(shown, start),
        )
        if not (first := [each for key, each in shown.items() if key not in keys]):
            return await self._train_at_once(courses, shown, start)
        if not all((folder / name).is_file() for name in adapters.FILES):
            await self._fit([], first, start, folder)
        with adapters.on_trial(self._database, self._model, folder, start):
            grouped, groups = await self._groups(
                [
                    (await drafted_afresh(course.practice, rows, self._trial_team(course, folder)), rows)
                    for course, rows in zip(courses, kept_back, strict=True)
                ]
            )
        rest = [replace(each, once=each.once or key not in keys) for key, each in shown.items()]
        await self._fit(groups, rest, folder, self._folder)
        return grouped, groups

    def _answers_folder(self, shown: dict[str, Demonstration], start: Path | None) -> Path:
        """Named for all that shapes it, so that a resumed training finds its first half done."""
        recipe = asdict(replace(self._recipe, processes=1))
        return self._folder / digest(self._source, str(start), recipe, [*map(asdict, shown.values())])[:12]

    @staticmethod
    def _trial_team(course: Course, folder: Path) -> str:
        return digest(course.practice.config.team, folder.name)[:12]

    async def _fit(
        self, groups: Sequence[Group], shown: Sequence[Demonstration], start: Path | None, folder: Path
    ) -> None:
        train = partial(train_adapter, start=start, recipe=self._recipe, progress=self._report_step)
        rehearsed = rehearsal() if shown and not self._serves_only_its_tasks else []
        with writing_to(folder):
            await asyncio.to_thread(train, self._source, groups, [*shown, *rehearsed], folder)

    async def _examine(self, courses: Sequence[Course], is_candidate: bool) -> AdapterExam:
        if self._pipeline.roster.apprentice:
            return await examine_apprentice(courses, is_candidate)
        return await examine_team(courses, self._model, self._costs if self._decides else None)

    async def _beside_earlier_scores(self, score: float, parent: Version | None) -> dict[str, float]:
        """On the general sample: the candidate's, the live adapter's and the plain model's."""
        if parent and (earlier := parent.report.get("general")):
            return {"score": score, "before": earlier["score"], "plain": earlier["plain"]}
        before = await general_score(self._model)
        return {"score": score, "before": before, "plain": before}

    async def _recalibrate(self, version: Version, courses: Sequence[Course], exam: AdapterExam) -> None:
        """An adapter's first lessons are its exam. Unless it is an apprentice's, its team is a new one."""
        apprentice, live = Apprentice.of(version), {**self._pipeline.adapters, self._model.name: version.id}
        pipeline = replace(self._pipeline, adapters=live, apprentice=apprentice)
        for course, examined in zip(courses, exam.lessons, strict=True):
            config = pipeline.config(course.practice.config.tasks, "")
            if apprentice:
                examined = await asyncio.to_thread(first_lessons, course, examined, apprentice)
            if apprentice or config.team != course.practice.config.team:
                replace(course.practice, config=config).store(examined)
                await asyncio.to_thread(pipeline.home.learner.fit_now, config)

    def _report_step(self, done: int, total: int) -> None:
        if self._stopped:  # the call was interrupted, and only its own thread can end the training
            raise asyncio.CancelledError
        if self._progress:
            self._progress(Progress("training", done, total))
