"""`--train-weights`: when a training is due, and running it with nobody at the controls."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace

from handraise.errors import InputError, log
from handraise.learning import adapters
from handraise.learning.tasks import known_tasks
from handraise.learning.version_words import describe_exam
from handraise.learning.weights import Recipe
from handraise.models.local import LocalModel
from handraise.run.config import RunConfig
from handraise.run.pipeline import Pipeline
from handraise.run.progress import OnProgress
from handraise.store import leases, versions
from handraise.store.disk_full import writing_to
from handraise.store.tasks import Task
from handraise.training.course import teaching_cases
from handraise.training.trainee import base_weights, check_train_weights
from handraise.training.weights import Loop, NotNowError, TooFewAnswersError, WeightTraining

LEAST_NEW, MOST_NEW, GROWTH = 50, 1_000, 0.5
"""A training is due once a task's answers have grown by this share, within these two counts."""


class AutomaticTraining:
    """It is paced by counts of answers, so a resumed run trains where an unbroken one would."""

    def __init__(self, pipeline: Callable[[], Pipeline], progress: OnProgress = None) -> None:
        """`pipeline` gives the team's parts as they stand. It raises at once if they cannot be trained."""
        self._pipeline, self._progress, self._first = pipeline, progress, pipeline()
        self._model = check_train_weights(self._first.settings, self._first.roster)
        base_weights(self._first, self._model)
        self._database = self._first.home.database
        self._plan = adapters.training_folder(self._database) / "questions.json"
        """The hashes of the questions in training, so that later answers do not void its checkpoint."""
        self._in_vain: dict[str, int] = {}
        """How many answers each task had when a training last gave no version."""

    def check(self, config: RunConfig) -> None:
        if not config.trains_weights:
            raise InputError(
                "--train-weights trains neither on tool calls nor on answers that are only checked"
            )

    def is_due(self, config: RunConfig) -> bool:
        return self._has_grown(config.tasks)

    def due_task(self) -> Task | None:
        return next((task for task in self._known_tasks() if self._has_grown([task])), None)

    async def train(self, config: RunConfig) -> None:
        """A copy of the model is examined, so that no question meets an adapter that is on trial."""
        pipeline, understudy = self._pipeline(), adapters.understudy_of(self._database, self._model)
        pipeline = replace(pipeline, roster=pipeline.roster.with_trainee(understudy))
        decides = config.policy == "backbone" and understudy is pipeline.roster.backbone
        loop: Loop = "both" if decides else "outer"
        config, recipe = pipeline.config(config.tasks, ""), Recipe(seed=pipeline.settings.seed)
        counts = {task.name: len(self._answered([task])) for task in config.tasks}
        is_resumed = self._plan.exists()
        log.info(
            "%s an adapter for %s", "Resuming the training of" if is_resumed else "Training", self._model.name
        )
        try:
            training = WeightTraining(pipeline, config, loop, recipe, self._progress, only=self._questions())
            version = await training.run()
            log.info("Adapter %d is %s: %s", version.id, version.status, describe_exam(version.report))
        except NotNowError as error:
            log.warning("No adapter was trained: %s", error)
        except TooFewAnswersError as error:
            self._plan.unlink(missing_ok=True)
            if not is_resumed:  # or else it may have been the plan for another task
                log.warning("No adapter was trained: %s", error)
                self._in_vain |= counts
        finally:
            if isinstance(understudy, LocalModel):
                understudy.close()
            else:
                await understudy.aclose()

    def present(self, config: RunConfig) -> tuple[Pipeline, RunConfig]:
        pipeline = self._pipeline()
        return pipeline, replace(config, team=pipeline.config(config.tasks, config.scope).team)

    def _has_grown(self, tasks: Iterable[Task]) -> bool:
        """A version that was rejected or rolled back counts too, or it would be trained again at once."""
        with self._database.read() as connection:
            if leases.holder(connection, "training"):
                return False
            line = versions.line(connection, "adapter", self._model.name)
        trained = line[-1].report.get("answers", {}) if line and line[-1].status != "retired" else {}
        tasks = tuple(tasks)
        last = sum(max(trained.get(task.name, 0), self._in_vain.get(task.name, 0)) for task in tasks)
        return len(self._answered(tasks)) - last >= min(max(LEAST_NEW, GROWTH * last), MOST_NEW)

    def _known_tasks(self) -> list[Task]:
        has_kind = self._first.home.learner.has_kind
        return [task for task in known_tasks(self._database).values() if has_kind(task.kind)]

    def _answered(self, tasks: Iterable[Task]) -> set[str]:
        return {key for task in tasks for key in teaching_cases(self._first, task, with_callers=True)}

    def _questions(self) -> set[str]:
        with writing_to(self._plan.parent):
            if not self._plan.exists():
                self._plan.parent.mkdir(exist_ok=True)
                unfinished = self._plan.with_suffix(".partial")
                unfinished.write_text(json.dumps(sorted(self._answered(self._known_tasks()))))
                unfinished.replace(self._plan)
            return set(json.loads(self._plan.read_text()))
