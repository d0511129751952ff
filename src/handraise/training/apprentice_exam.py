"""An apprentice's exam. It drafts alone, so that no other model is called."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from handraise.errors import QuestionError
from handraise.kinds.record import Json
from handraise.learning.apprentice import ON_TRIAL, Apprentice, Sureness
from handraise.learning.fields import FieldTrainer
from handraise.learning.lesson import Lesson
from handraise.learning.tasks import task_of
from handraise.policy.correction import listed_probabilities
from handraise.policy.state import State
from handraise.questions.types import Row
from handraise.run.agents import judge
from handraise.run.apprentice import reseated
from handraise.run.records import with_field_chances
from handraise.store import lessons
from handraise.training.course import Course
from handraise.training.exam import AdapterExam
from handraise.training.practice import Practice

LEAST_TO_PASS = 5
"""On fewer held-out questions of a task, it earns no seat there."""
PASS_MARK = 0.5
"""The share that it must get right to join other models. Below it, its drafts would only cost time."""


async def examine_apprentice(courses: Sequence[Course], is_candidate: bool) -> AdapterExam:
    """Each lesson is the team's own of that question, if it has one, with the new draft as its last.

    A model that has been the whole team is first examined as that, with remembered cases in view.
    """
    studied = []
    for course in courses:
        practice, pipeline = course.practice, course.practice.pipeline
        tasks = {task.name: Sureness() for task in practice.config.tasks}
        has_seat = pipeline.apprentice is not None and tasks.keys() <= pipeline.apprentice.tasks.keys()
        if is_candidate or has_seat or pipeline.roster.apprentice not in pipeline.roster.members:
            practice = replace(practice, pipeline=replace(pipeline, apprentice=Apprentice(ON_TRIAL, tasks)))
        studied.append(await _sit(practice, course.held_out))
    return AdapterExam(
        studied, {each.state.question.key: float(each.right[-1]) for part in studied for each in part}
    )


def apprentice_after(exam: AdapterExam, joins_others: bool) -> Apprentice:
    """How far its own chances are to be believed, at each task."""
    by_task = defaultdict[str, list[Lesson]](list)
    for lesson in (lesson for part in exam.lessons for lesson in part):
        by_task[task_of(lesson.state.question)].append(lesson)
    passed = {}
    for task, sat in by_task.items():
        right = sum(each.right[-1] for each in sat)
        if len(sat) >= LEAST_TO_PASS and (right >= PASS_MARK * len(sat) or not joins_others):
            passed[task] = Sureness.fitted([_chance(each.state) for each in sat], right)
    return Apprentice(ON_TRIAL, passed)


def first_lessons(course: Course, examined: Sequence[Lesson], apprentice: Apprentice) -> list[Lesson]:
    """The exam as the policy would have met it. The lesson of an audit or of a doubt stays, as its record."""
    snapshot, held_out = course.practice.snapshot, {row.question.key for row in course.held_out}
    on_record = {each.question for each in snapshot.learned.graded if each.lesson.probability < 1}
    with course.practice.pipeline.home.database.read() as connection:
        on_record |= lessons.ever_doubted(connection)
    others = [each for each in snapshot.learned.graded if each.question not in held_out]
    field_models = {
        task: FieldTrainer(task, kind).model(others, snapshot.moment, None, refit=True)
        for task, kind in snapshot.kinds.items()
        if isinstance(kind, Json)
    }

    def as_stated(state: State) -> State:
        confidence = apprentice.tasks[task_of(state.question)].of(_chance(state))
        seats = (replace(s, adapter=apprentice.version) if s.adapter == ON_TRIAL else s for s in state.seats)
        own = replace(state.drafts[-1], confidence=confidence)
        if own.probabilities and own.answer:
            allowed = snapshot.kind(state.question).allowed(state.question)
            own = replace(own, probabilities=listed_probabilities(own.answer, allowed, {}, confidence))
        return replace(state, seats=tuple(seats), drafts=(*state.drafts[:-1], own))

    kept = [lesson for lesson in examined if lesson.state.question.key not in on_record]
    kept = [lesson for lesson in kept if task_of(lesson.state.question) in apprentice.tasks]
    states = with_field_chances(
        (as_stated(lesson.state) for lesson in kept), replace(snapshot, field_models=field_models)
    )
    return [replace(lesson, state=state) for lesson, state in zip(kept, states, strict=True)]


def _chance(state: State) -> float:
    return state.drafts[-1].confidence or 0.0


async def _sit(practice: Practice, rows: Sequence[Row]) -> list[Lesson]:
    async def draft(row: Row, state: State) -> Lesson | None:
        agent = len(state.seats) - 1
        if not state.seats[agent].is_apprentice:
            agent = state.undrafted[0]
        agents = practice.pipeline.agents(practice.config, practice.snapshot, row)
        try:
            after = await agents.step(state, state.create([agent]))
        except QuestionError:
            return None
        practice.note_recalls(row, agents)
        lesson = await judge(agents.kind, lambda: practice.grade(row, after))
        return replace(lesson, decided_at=len(after.history))

    states = await asyncio.to_thread(_starts, practice, rows)
    return [lesson async for part in practice.in_parts("examining", draft, rows, states) for lesson in part]


def _starts(practice: Practice, rows: Sequence[Row]) -> list[State]:
    """Each row's state before the trainee drafts: what its lesson has of the other members, or a new one."""
    pipeline, earlier = (
        practice.pipeline,
        {g.question: g.lesson.state for g in practice.snapshot.learned.graded},
    )
    states = [pipeline.first_state(practice.config, row) for row in rows]
    states = pipeline.home.prepare(states) if practice.config.embeds else states
    for i, state in enumerate(states):
        if state.seats[-1].is_apprentice and state.question.key in earlier:
            states[i] = reseated(earlier[state.question.key], state)
    new = [i for i, state in enumerate(states) if not state.drafts]
    for i, state in zip(new, practice.first_states([rows[i] for i in new]), strict=True):
        states[i] = state
    return states
