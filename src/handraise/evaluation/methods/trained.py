"""Handraise after `train`: the value policy and the student, each fold fitted on the other folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from handraise.evaluation.choosing import Unsupported
from handraise.evaluation.context import EvalContext
from handraise.evaluation.methods.unaided import vote
from handraise.evaluation.metrics import deferral_curve, most_urgent, share_for
from handraise.evaluation.outcome import MethodOutcome
from handraise.evaluation.work import counted
from handraise.learning import grading
from handraise.learning.lesson import Lesson
from handraise.learning.value import fit_value
from handraise.policy.base import Plan
from handraise.policy.gate import Aim
from handraise.policy.margin import MarginPolicy
from handraise.policy.state import State
from handraise.policy.together import Together
from handraise.policy.value import ValuePolicy
from handraise.policy.vocabulary import Array
from handraise.questions.types import digest
from handraise.run.agents import Agents, judge
from handraise.run.episode import Episode
from handraise.run.progress import Progress
from handraise.run.student import with_guess

if TYPE_CHECKING:
    from handraise.learning.memory.student import Guess

FOLDS, INNER_FOLDS = 5, 3
LESSON_COUNTS = (0, 10, 30, 100, 300, 1000, 3000)
SCORED_PER_POINT, MOST_DRAWS = 4000, 8
NEVER = 1.0
"""A price at which nothing is asked."""


def folds_of(context: EvalContext, count: int, draw: int = 0) -> Array:
    """Repeats of a question share a fold."""
    keys = [digest(context.setup.settings.seed, draw, row.question.key) for row in context.rows]
    return np.asarray(np.unique(keys, return_inverse=True)[1] % count)


def has_student(context: EvalContext) -> bool:
    labelled = (
        all(task.kind == "label" for task in context.exam.tasks.values()) and context.exam.own_kind is None
    )
    return labelled and context.encoder is not None and context.setup.settings.remembers


def price_for(aim: Aim, gains: Array, team: Array, expert: Array) -> float:
    """The price of an ask that meets the aim on these questions, or comes nearest."""
    if not len(gains):
        return aim.cost
    bars = np.r_[NEVER, np.sort(gains)[::-1], 0]
    between = (bars[:-1] + bars[1:]) / 2  # by the number of asks
    price = aim.defer_cost or 0.0
    if aim.target_accuracy:
        curve = deferral_curve(gains, team, expert)
        asks = round((share_for(curve, min(aim.target_accuracy, curve.max())) or 0) * len(gains))
        price = between[asks] - 1e-9 if asks else NEVER
    if aim.budget is not None:
        price = max(price, between[int(aim.budget * len(gains))])
    return float(max(price, 0.0))


@dataclass(frozen=True, slots=True)
class School:
    """The finished first round of every question, to fit on some and judge others."""

    context: EvalContext
    states: Sequence[State]
    has_student: bool

    @classmethod
    async def of(cls, context: EvalContext) -> "School":
        school = cls(context, (), has_student(context))
        if not school.has_student and not context.models.roster.names:
            raise Unsupported("without a model it needs --kind label and an encoder, for the student")
        if school.has_student:
            states = (await context.play("first round", MarginPolicy(), school.start)).states
        else:
            states = (await context.once(vote)).states
        if (vectors := context.vectors) is not None:
            states = [replace(state, embedding=vector) for state, vector in zip(states, vectors, strict=True)]
        return replace(school, states=states)

    def start(self, place: int, guess: "Guess | None" = None) -> tuple[Agents, State]:
        agents, state = self.context.start(place, student=self.has_student)
        state = replace(state, embedding=self.states[place].embedding) if self.states else state
        return agents, with_guess(state, guess, agents.kind) if self.has_student else state

    def guesses(self, taught: Array, places: Array) -> "Sequence[Guess | None]":
        """By a student who has the expert's answers to `taught`."""
        context = self.context
        if not self.has_student or not len(places):
            return [None] * len(places)
        from handraise.learning.memory.student import Student, label_text

        assert context.encoder and context.vectors is not None
        labels, rows = context.exam.labels, context.rows
        said = {
            i: context.verdicts[i].text if context.expert else rows[i].gold or rows[i].expert for i in taught
        }
        answers = {i: answer for i, text in said.items() if (answer := context.exam.read(rows[i], text))}
        names = dict(zip(labels, context.encoder.encode([*map(label_text, labels)]), strict=True))
        texts = [row.question.full_text for row in rows]
        student = Student(
            [texts[i] for i in answers], context.vectors[list(answers)], [*answers.values()], names
        )
        return student.guess([texts[i] for i in places], context.vectors[places])

    def seen(self, places: Array, guesses: "Sequence[Guess | None]") -> list[State]:
        if not self.has_student:
            return [self.states[i] for i in places]
        kind = self.context.exam.kind(self.context.rows[0])
        return [with_guess(self.states[i], guess, kind) for i, guess in zip(places, guesses, strict=True)]

    async def lessons(self, places: Array, by_gold: bool) -> list[Lesson]:
        """The student's guess in each comes from a fit that lacks the question's answer."""
        context, states = self.context, {i: self.states[i] for i in places}
        inner = folds_of(context, INNER_FOLDS, draw=-1)[places] if self.has_student else None
        for fold in range(INNER_FOLDS * self.has_student):
            held = places[inner == fold]
            states.update(zip(held, self.seen(held, self.guesses(places[inner != fold], held)), strict=True))

        def lesson(place: int, state: State) -> Lesson | None:
            row, verdict = context.rows[place], context.verdicts[place]
            kind = context.exam.kind(row)
            if not by_gold and context.expert:
                if not verdict.answer:
                    return None
                label = grading.label_in(verdict.text, state, kind)
                return Lesson(state, grading.by_expert(state, verdict.answer, kind), label=label)
            right = tuple(context.exam.is_right(row, draft.answer) for draft in state.drafts)
            fallible = row.gold is not None or context.setup.options.expert_error > 0
            expert_right = verdict.right if fallible and context.expert else None
            label = grading.label_in(row.gold or row.expert, state, kind)
            return Lesson(state, right, fallible, expert_right, label=label)

        made = await judge(
            max(context.exam.kinds.values(), key=lambda kind: kind.slow),
            lambda: [lesson(place, state) for place, state in states.items() if state.drafts],
        )
        return [each for each in made if each]

    async def verdicts(
        self, policy: ValuePolicy, places: Array, states: Sequence[State]
    ) -> tuple[Array, Array]:
        """With every first draft in view: the gain from asking, and whether the answer taken is right."""
        drafted = [state for state in states if state.drafts]
        planned = iter(await policy.plan_all(drafted, NEVER))
        plans = [next(planned) if state.drafts else Plan() for state in states]
        right = [
            (taken := plan.taken(state)) is not None
            and self.context.exam.is_right(self.context.rows[i], taken.answer)
            for i, state, plan in zip(places, states, plans, strict=True)
        ]
        return np.array([plan.gain for plan in plans]), np.array(right, float)


async def handraise(context: EvalContext) -> MethodOutcome:
    """Each fold's price is set on the other folds too. At that price the policy drafts only as it needs."""
    school, folds, count = await context.once(School.of), folds_of(context, FOLDS), len(context.rows)
    await context.grade([[draft.answer for draft in state.drafts] for state in school.states])  # side by side
    gains, right = np.zeros((2, count))
    policies, prices, guesses = {}, {}, dict[int, "Guess | None"]()
    for fold in np.unique(folds):
        if context.progress:
            context.progress(Progress("fitting", fold, FOLDS))
        taught, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        lessons = await school.lessons(taught, by_gold=True)
        model, forecasts = fit_value(lessons)
        policy = ValuePolicy(model)
        hoped = np.array([plan.expert for plan in await policy.plan_all([x.state for x in lessons], NEVER)])
        expert = np.array([lesson.expert_right is not False for lesson in lessons])
        price = price_for(context.aim, hoped - forecasts.confidence, forecasts.right, expert)
        policies[fold], prices[fold] = Together(policy), price if context.expert else NEVER
        guesses.update(zip(held, guessed := school.guesses(taught, held), strict=True))
        gains[held], right[held] = await school.verdicts(policy, held, school.seen(held, guessed))

    async def play(place: int) -> Episode:
        fold = folds[place]
        return await context.episode(
            place, *school.start(place, guesses[place]), policies[fold], prices[fold]
        )

    with counted() as usage:
        episodes = await context.each("handraise", play)
    team = await context.outcome(episodes, usage)
    if not context.expert:
        return team
    aim, surplus = context.aim, team.gains - [prices[fold] for fold in folds]
    spends_budget = aim.defer_cost is None and aim.target_accuracy is None
    wanted = int(((team.gains if spends_budget else surplus) > 0).sum())
    asked = most_urgent(surplus, min(wanted, context.most_asks))
    curve = deferral_curve(gains, right, context.expert_right)
    details = {
        "defer_cost": median(prices.values()),
        "unaided_accuracy": right.mean(),
        "capped": wanted > context.most_asks,
    }
    return replace(team.deferring(asked, context.verdicts, curve), details=details)


async def learning_curve(context: EvalContext, goal: float) -> list[dict[str, float | None]]:
    """The share to ask for `goal`, by the number of experts' answers learned from, with no gold.

    Each half of the questions is judged by a fit on answers drawn from the other half.
    """
    school, count = await context.once(School.of), len(context.rows)
    draws = [folds_of(context, 2, draw) for draw in range(max(1, min(MOST_DRAWS, SCORED_PER_POINT // count)))]
    points: list[dict[str, float | None]] = []
    sizes = [size for size in LESSON_COUNTS if size <= count // 2]
    if 2 * sizes[-1] < count // 2 < LESSON_COUNTS[-1]:  # or the curve would end far short of the data
        sizes.append(count // 2)
    for size in sizes:
        if context.progress:
            context.progress(Progress("learning curve", len(points), len(sizes)))
        curves = []
        for draw, halves in enumerate(draws if size else draws[:1]):
            gains, right = np.zeros((2, count))
            for half in np.unique(halves):
                held, others = np.flatnonzero(halves == half), np.flatnonzero(halves != half)
                taught = np.random.default_rng(draw).permutation(others)[:size]
                policy = ValuePolicy(fit_value(await school.lessons(taught, by_gold=False))[0])
                states = school.seen(held, school.guesses(taught, held))
                gains[held], right[held] = await school.verdicts(policy, held, states)
            curves.append(deferral_curve(gains, right, context.expert_right))
        curve = np.mean(curves, axis=0)
        points.append(
            {"answers": size, "asked_for_goal": share_for(curve, goal), "unaided_accuracy": curve[0]}
        )
    return points
