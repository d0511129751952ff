"""HILA under the paper's protocol: untrained, after GRPO, and after DLPO."""

import asyncio
import random
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from handraise.errors import InputError, QuestionError
from handraise.evaluation.choosing import Unsupported
from handraise.evaluation.context import EvalContext
from handraise.evaluation.exam import Exam
from handraise.evaluation.expert import GOLD
from handraise.evaluation.models import EvalModels
from handraise.evaluation.outcome import MethodOutcome
from handraise.learning.adapters import FILES
from handraise.learning.lesson import Lesson
from handraise.learning.memory.cases import Case
from handraise.learning.weights import Demonstration, Group, groups_from, train_adapter
from handraise.models.local import LocalModel
from handraise.policy.backbone import BackbonePolicy
from handraise.policy.paper import PaperProtocol
from handraise.policy.rewards import Costs
from handraise.questions.types import Row, digest
from handraise.run.agents import judge
from handraise.run.exploring import revise, wander
from handraise.run.progress import Progress
from handraise.run.prompts import solve_prompt
from handraise.training.rollouts import WANDER_SHARE


async def untrained(context: EvalContext) -> MethodOutcome:
    _need(context)
    return await _play(context, "hila", context.models)


async def grpo(context: EvalContext) -> MethodOutcome:
    return await _trained(context, "grpo", context.setup.options.grpo)


async def dlpo(context: EvalContext) -> MethodOutcome:
    return await _trained(context, "dlpo", context.setup.options.dlpo)


def _need(context: EvalContext) -> None:
    context.need_expert()
    context.need_drafts()
    if context.models.roster.backbone is None:
        raise Unsupported("a model must choose the actions; name one with --backbone")
    if context.setup.settings.rounds < 2:
        raise Unsupported("more than one round is needed")


async def _play(context: EvalContext, name: str, models: EvalModels) -> MethodOutcome:
    assert models.roster.backbone
    policy = BackbonePolicy(models.kept(models.roster.backbone), context.setup.options.cues)
    protocol = PaperProtocol(policy, context.setup.settings.seed)
    return replace(await context.play(name, protocol, partial(context.start, models=models)), forecasts=None)


async def _trained(context: EvalContext, stage: str, given: Any) -> MethodOutcome:
    _need(context)
    weights = given or await _train(context, stage)
    await context.models.rest()  # one copy of the weights at a time
    models = context.models.trained(weights)
    try:
        outcome = await _play(context, f"hila-{stage}", models)
    finally:
        await models.rest()
    return replace(outcome, details={"adapter": str(weights)} if isinstance(weights, Path | str) else {})


async def _train(context: EvalContext, stage: str) -> Path:
    """An adapter from the rows of `--train`. It is kept under a name for all that shapes it."""
    backbone, recipe, start = (
        context.models.roster.backbone,
        context.setup.recipe,
        context.setup.options.adapter,
    )
    if context.setup.options.train is None:
        raise Unsupported(f"give --train with other rows to train on, or --{stage} with the trained weights")
    if not isinstance(backbone, LocalModel):
        raise Unsupported(f"only a local: model can be trained; give --{stage} with the served adapter")
    groups, demonstrations = await context.once(_examples)
    if stage == "grpo":
        demonstrations, recipe = [], replace(recipe, sft_weight=0)
    inputs = (backbone.name, asdict(recipe), [*map(asdict, groups)], [*map(asdict, demonstrations)])
    folder = context.work.folder / "adapters" / f"{stage}-{digest(inputs)[:12]}"
    if not all((folder / name).is_file() for name in FILES):
        stopped = False

        def step(done: int, total: int) -> None:
            if stopped:  # only its own thread can end the training
                raise asyncio.CancelledError
            if context.progress:
                context.progress(Progress(f"training {stage}", done, total))

        await context.models.rest()
        unfinished = folder.with_suffix(".training")
        train = partial(train_adapter, start=start, recipe=recipe, progress=step)
        try:
            await asyncio.to_thread(train, backbone.source, groups, demonstrations, unfinished)
        finally:
            stopped = True
        shutil.rmtree(folder, ignore_errors=True)
        unfinished.rename(folder)
    return folder


async def _examples(context: EvalContext) -> tuple[list[Group], list[Demonstration]]:
    """From training rows that are not among those scored, with the same team and expert."""
    scored = {row.question.key for row in context.rows}
    exam = Exam.of(
        context.setup.options.train, context.setup, context.work, context.exam.judge, context.exam.labels
    )
    rows: Sequence[Row] = [row for row in exam.rows if row.question.key not in scored]
    if not rows or (context.models.roster.replays and not all(row.drafts for row in rows)):
        raise InputError(
            "--train needs rows other than those scored and, with --model recorded, their drafts"
        )
    own = context.expert in ("stored", GOLD)
    expert = ("stored" if any(row.expert for row in rows) else GOLD) if own else context.expert
    school = EvalContext(
        context.setup, context.work, replace(exam, rows=rows), context.models, context.progress, expert
    )
    await school.hear_expert()

    lessons = filter(None, await school.each("rolling out actions", partial(_roll_out, school)))
    costs, cues = Costs(context.aim.cost, context.setup.options.create_cost), context.setup.options.cues
    groups = [group for lesson in lessons for group in groups_from(lesson, costs, cues)]
    random.Random(context.setup.recipe.seed).shuffle(groups)
    demonstrations = [
        Demonstration(
            solve_prompt(row.question, exam.kind(row), exam.instructions(row)),
            Case(row.question, verdict.text, verdict.answer).reply(exam.kind(row)),
        )
        for row, verdict in zip(school.rows, school.verdicts, strict=True)
        if verdict.text and verdict.answer
    ]
    return groups[: context.setup.recipe.groups], demonstrations


async def _roll_out(school: EvalContext, place: int) -> Lesson | None:
    """The first round, then what CREATE brings, so that every action has a reward."""
    if place >= school.setup.recipe.groups:
        return None
    row, (agents, state) = school.rows[place], school.start(place)
    dice = random.Random(row.question.key)
    try:
        state = await agents.step(state, state.create())
        state = await revise(
            agents, await wander(agents, state, dice) if dice.random() < WANDER_SHARE else state
        )
    except QuestionError:
        return None
    right = await judge(agents.kind, lambda: tuple(school.exam.is_right(row, d.answer) for d in state.drafts))
    return Lesson(state, right, by_gold=True, expert_right=school.verdicts[place].right)
