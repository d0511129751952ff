"""`train --weights`: collect, train an adapter by DLPO, examine it on held-out answers, and promote it."""

import asyncio
import random
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any, Literal

from handraise import extras
from handraise.errors import InputError, QuestionError, UnavailableError
from handraise.learning import adapters, served
from handraise.learning.lesson import Lesson
from handraise.learning.promotion import adapter_is_no_worse
from handraise.learning.tasks import known_tasks, task_of
from handraise.learning.weights import Demonstration, Group, Recipe, groups_from, train_adapter
from handraise.models.local import LocalModel
from handraise.models.openai import OpenAIModel
from handraise.policy.backbone import BackbonePolicy
from handraise.policy.rewards import Costs
from handraise.policy.state import STATE
from handraise.questions.chat import TOOL
from handraise.questions.types import Row
from handraise.run.agents import judge
from handraise.run.config import RunConfig
from handraise.run.exploring import finish_first_round, revise, wander
from handraise.run.pipeline import Pipeline
from handraise.run.progress import OnProgress, Progress
from handraise.run.prompts import solve_prompt
from handraise.store import home_state, leases, lessons, versions
from handraise.store.disk_full import writing_to
from handraise.store.tasks import Task
from handraise.store.versions import Version
from handraise.training.history import solved_rows
from handraise.training.practice import AT_ONCE, Practice

Loop = Literal["both", "inner", "outer"]
HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 100
WANDER_SHARE = 0.25


@dataclass(frozen=True, slots=True)
class Course:
    """One task's questions, split into those to train on and those to examine on."""

    practice: Practice
    taught: list[Row]
    held_out: list[Row]


class WeightTraining:
    def __init__(
        self, pipeline: Pipeline, config: RunConfig, loop: Loop, recipe: Recipe, progress: OnProgress
    ) -> None:
        extras.require("local", "--weights")
        model = pipeline.roster.backbone
        if isinstance(model, OpenAIModel) and model.server:
            self._source = served.trainable_weights(
                pipeline.home.database, model.server, pipeline.settings.base_weights
            )
        elif isinstance(model, LocalModel):
            self._source = model.source
        else:
            raise InputError(
                "--weights trains a local: model or one on vLLM; name it first in --model, or in --backbone"
            )
        if config.scope:
            raise InputError("an adapter serves every scope, so it is trained on the default scope alone")
        self._pipeline, self._config, self._model, self._database = (
            pipeline,
            config,
            model,
            pipeline.home.database,
        )
        self._loop, self._recipe, self._progress = loop, recipe, progress
        self._costs = Costs(config.aim.cost)
        self._stopped = False
        self._drafts = model in pipeline.roster.members
        self._decides = loop == "inner" or not self._drafts or config.policy == "backbone"
        """It is examined by the reward of its decisions, and otherwise by the accuracy of its drafts."""

    async def run(self, rows: Sequence[Row]) -> Version:
        try:
            with leases.worker(self._database) as worker:
                if not leases.take(self._database, "training", worker):
                    raise UnavailableError("another `train --weights` is running in this home")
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
        own = {task.name for task in self._config.tasks}
        tasks = [task for task in known_tasks(self._database).values() if task.name not in own]
        earlier = [self._pipeline.config([task], "") for task in tasks if self._replays(task)]
        current = await self._course(self._config, rows, seen)
        courses = [current, *[await self._course(config, (), seen) for config in earlier]]
        if not current.held_out or not current.taught:
            raise InputError("too few answers to hold some out and examine an adapter; about 20 are needed")

        # Earlier tasks share the groups, or the policy would learn to treat them as it does the newest.
        share = max(1, self._recipe.groups // len(courses))
        drawn = [await self._groups(course, share) for course in courses if self._loop != "outer"]
        grouped = [key for keys, _ in drawn for key in keys]
        groups = [group for _, part in drawn for group in part]
        shown = [
            (course, row)
            for course in courses
            for row in course.taught
            if row.expert and self._loop != "inner"
        ]
        folder = adapters.training_folder(self._database)
        train = partial(train_adapter, start=start, recipe=self._recipe, progress=self._report_step)
        demonstrations = [_demonstration(*each) for each in shown]
        with writing_to(folder):
            await asyncio.to_thread(train, self._source, groups, demonstrations, folder)

        _, incumbent = await self._examine(courses)
        with adapters.on_trial(self._database, self._model, folder, start):
            studied, candidate = await self._examine(courses)
        before, after = _on_common_questions(incumbent, candidate)
        promoted = adapter_is_no_worse(after, before)
        report = {
            "base_weights": self._source,
            "groups": len(groups),
            "demonstrations": len(shown),
            "held_out": sum(map(len, after.values())),
            "score": fmean(score for scores in after.values() for score in scores),
            "before": fmean(score for scores in before.values() for score in scores),
            "tasks": {task: {"score": fmean(after[task]), "before": fmean(before[task])} for task in after},
        }
        seen = (
            seen | dict.fromkeys([*grouped, *(row.question.key for _, row in shown)], True)
            if promoted
            else {}
        )
        with self._database.write() as connection:
            leases.confirm(connection, worker)
            if home_state.epoch(connection) != epoch:
                raise UnavailableError("something was forgotten or rolled back during training; train again")
            version = versions.add(
                connection, "adapter", self._model.name, adapters.pack(folder), seen, report, promoted
            )
        shutil.rmtree(folder)
        if promoted:
            await self._recalibrate(version, courses, studied)
        return version

    def _replays(self, task: Task) -> bool:
        return (
            self._drafts
            and not self._pipeline.roster.replays
            and task.kind != TOOL
            and self._pipeline.home.learner.has_kind(task.kind)
        )

    async def _course(self, config: RunConfig, rows: Sequence[Row], seen: Mapping[str, Any]) -> Course:
        """Keys are hashes, so the lowest are a random sample that stays the same as answers grow."""
        practice = await Practice.begin(self._pipeline, config, self._progress)
        solved = {
            key: row
            for key, row in solved_rows(practice.snapshot, rows).items()
            if self._pipeline.roster.can_seat(row)
        }
        unseen = [
            key for key in sorted(solved) if key not in seen and int(key[:4], 16) < HELD_OUT_SHARE * 0x10000
        ]
        held_out = [solved.pop(key) for key in unseen[:MOST_HELD_OUT]]
        return Course(practice, list(solved.values()), held_out)

    async def _groups(self, course: Course, most: int) -> tuple[list[str], list[Group]]:
        """Groups from the team's lessons, and the keys of their questions."""
        rows = {row.question.key: row for row in course.taught}
        graded = {g.question: g for g in course.practice.snapshot.learned.graded if g.question in rows}
        latest, rolled = list(graded.values())[-most:], []
        for start in range(0, len(latest), AT_ONCE):
            if self._progress:
                self._progress(Progress("rolling out actions", start, len(latest)))
            part = latest[start : start + AT_ONCE]
            rolled += await asyncio.gather(
                *(self._roll_out(course.practice, rows[g.question], g.lesson) for g in part)
            )
        groups = [group for lesson in rolled for group in groups_from(lesson, self._costs)]
        random.Random(self._recipe.seed).shuffle(groups)
        return [g.question for g in latest], groups[:most]

    async def _roll_out(self, practice: Practice, row: Row, lesson: Lesson) -> Lesson:
        """Learn what CREATE would bring. It is stored, so that a resumed training has the same groups."""
        state = lesson.state
        if (
            any(draft.revision for draft in state.drafts)
            or not state.create()
            or lesson.by_gold != (row.gold is not None)
        ):
            return lesson
        agents = self._pipeline.agents(practice.config, practice.snapshot, row)
        agents, dice = replace(agents, recall=lambda state: ()), random.Random(row.question.key)
        try:
            state = await finish_first_round(agents, state)
            state = await revise(
                agents, await wander(agents, state, dice) if dice.random() < WANDER_SHARE else state
            )
        except QuestionError:
            return lesson
        lesson = await judge(agents.kind, lambda: practice.grade(row, state))
        with self._database.write() as connection:
            lessons.extend(
                connection,
                practice.config.team,
                row.question.key,
                STATE.dump_json(state).decode(),
                lesson.right if lesson.by_gold else None,
            )
        return lesson

    async def _examine(
        self, courses: Sequence[Course]
    ) -> tuple[list[list[Lesson]], dict[str, dict[str, float]]]:
        """Each course's held-out questions drafted afresh, and their scores by task and question."""
        studied = [await course.practice.study(course.held_out, store=False, revised=0) for course in courses]
        everything = [lesson for part in studied for lesson in part]
        scores: dict[str, dict[str, float]] = {}
        for lesson, score in zip(
            everything, await asyncio.gather(*map(self._score, everything)), strict=True
        ):
            scores.setdefault(task_of(lesson.state.question), {})[lesson.state.question.key] = score
        return studied, scores

    async def _score(self, lesson: Lesson) -> float:
        state = lesson.state
        if not self._decides:
            return fmean(
                right
                for right, d in zip(lesson.right, state.drafts, strict=True)
                if d.member == self._model.name
            )
        plan = await BackbonePolicy(self._model).plan(state, self._costs.defer)
        if plan.moves:  # as if another round changed nothing
            return self._costs.reward("create", state.leader is not None and lesson.right[state.leader])
        if plan.take is None or plan.gain > self._costs.defer:
            return self._costs.reward("defer", lesson.expert_right is not False)
        return self._costs.reward("eval", lesson.right[plan.take])

    async def _recalibrate(
        self, version: Version, courses: Sequence[Course], studied: Sequence[Sequence[Lesson]]
    ) -> None:
        """With a new adapter the team is another one. Its first lessons are its examination."""
        pipeline = replace(self._pipeline, adapters={**self._pipeline.adapters, self._model.name: version.id})
        for course, examined in zip(courses, studied, strict=True):
            config = pipeline.config(course.practice.config.tasks, "")
            if config.team != course.practice.config.team:
                replace(course.practice, config=config).store(examined)
                await asyncio.to_thread(pipeline.home.learner.fit_now, config)

    def _report_step(self, done: int, total: int) -> None:
        if self._stopped:  # the call was interrupted, and only its own thread can end the training
            raise asyncio.CancelledError
        if self._progress:
            self._progress(Progress("training", done, total))


def _demonstration(course: Course, row: Row) -> Demonstration:
    """The question unaided: no drafts, hint or remembered cases."""
    question, practice = row.question, course.practice
    kind, given = (
        practice.snapshot.kind(question),
        practice.snapshot.own[task_of(question)].solved[question.key],
    )
    case = practice.snapshot.library.as_it_stands(given) or given
    return Demonstration(
        solve_prompt(question, kind, practice.config.task(question).instructions), case.reply(kind)
    )


def _on_common_questions(*exams: Mapping[str, Mapping[str, float]]) -> Iterable[dict[str, list[float]]]:
    first, second = exams
    common = {task: sorted(first[task].keys() & second.get(task, {}).keys()) for task in first}
    if not any(common.values()):
        raise InputError("no held-out question could be drafted, so the adapter cannot be examined")
    return [
        {task: [exam[task][key] for key in keys] for task, keys in common.items() if keys} for exam in exams
    ]
