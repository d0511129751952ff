"""The exam of a team's model on the held-out questions, with whichever adapter it now runs."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from handraise.errors import InputError
from handraise.learning.lesson import Lesson
from handraise.learning.tasks import task_of
from handraise.models.base import Model
from handraise.policy.backbone import BackbonePolicy
from handraise.policy.rewards import Costs
from handraise.training.course import Course


@dataclass(frozen=True, slots=True)
class AdapterExam:
    lessons: Sequence[Sequence[Lesson]]
    """By course."""
    scores: Mapping[str, float]
    """By the question's key."""

    def by_task(self, other: "AdapterExam") -> dict[str, list[float]]:
        """The scores on the questions that the other exam has too, in the same order as it gives them."""
        tasks = {
            lesson.state.question.key: task_of(lesson.state.question)
            for part in self.lessons
            for lesson in part
        }
        found: dict[str, list[float]] = {}
        for key in sorted(self.scores.keys() & other.scores.keys()):
            found.setdefault(tasks[key], []).append(self.scores[key])
        if not found:
            raise InputError("no held-out question could be drafted, so the adapter cannot be examined")
        return found


async def examine_team(courses: Sequence[Course], model: Model, costs: Costs | None) -> AdapterExam:
    """The whole team drafts. A score is the model's accuracy or, with `costs`, its decision's reward."""
    studied = [await course.practice.study(course.held_out, store=False, revised=0) for course in courses]
    everything = [lesson for part in studied for lesson in part]
    if costs:
        scores = await asyncio.gather(*(_reward(lesson, model, costs) for lesson in everything))
    else:
        scores = [_accuracy(lesson, model) for lesson in everything]
    return AdapterExam(
        studied, {each.state.question.key: s for each, s in zip(everything, scores, strict=True)}
    )


def _accuracy(lesson: Lesson, model: Model) -> float:
    graded = zip(lesson.right, lesson.state.drafts, strict=True)
    return fmean(right for right, draft in graded if draft.member == model.name)


async def _reward(lesson: Lesson, model: Model, costs: Costs) -> float:
    state = lesson.state
    plan = await BackbonePolicy(model).plan(state, costs.defer)
    if plan.moves:  # as if another round changed nothing
        return costs.reward("create", state.leader is not None and lesson.right[state.leader])
    if plan.take is None or plan.gain > costs.defer:
        return costs.reward("defer", lesson.expert_right is not False)
    return costs.reward("eval", lesson.right[plan.take])
