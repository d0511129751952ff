"""HILA under the paper's protocol: untrained, after GRPO, and after DLPO."""

import asyncio
import random
import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from handraise.episode.crew import judge
from handraise.episode.exploring import revise, wander
from handraise.episode.prompts import solve_prompt
from handraise.errors import InputError, QuestionError
from handraise.evaluation.bench import Bench
from handraise.evaluation.cast import Cast
from handraise.evaluation.choosing import Unsupported
from handraise.evaluation.exam import Exam
from handraise.evaluation.expert import GOLD
from handraise.evaluation.outcome import Outcome
from handraise.learning.lesson import Lesson
from handraise.learning.weights import Demonstration, Group, groups_from, train_adapter
from handraise.memory.cases import Case
from handraise.models.local import LocalModel
from handraise.policy.backbone import BackbonePolicy
from handraise.policy.paper import PaperProtocol
from handraise.policy.rewards import Costs
from handraise.questions.types import Row, digest
from handraise.team.running.scheduler import Progress
from handraise.team.training.adapters import FILES
from handraise.team.training.weights import WANDER_SHARE


async def untrained(bench: Bench) -> Outcome:
    _need(bench)
    return await _play(bench, "hila", bench.cast)


async def grpo(bench: Bench) -> Outcome:
    return await _trained(bench, "grpo", bench.setup.options.grpo)


async def dlpo(bench: Bench) -> Outcome:
    return await _trained(bench, "dlpo", bench.setup.options.dlpo)


def _need(bench: Bench) -> None:
    bench.need_expert()
    bench.need_drafts()
    if bench.cast.roster.backbone is None:
        raise Unsupported("a model must choose the actions; name one with --backbone")
    if bench.setup.settings.rounds < 2:
        raise Unsupported("more than one round is needed")


async def _play(bench: Bench, name: str, cast: Cast) -> Outcome:
    assert cast.roster.backbone
    policy = BackbonePolicy(cast.kept(cast.roster.backbone), bench.setup.options.cues)
    protocol = PaperProtocol(policy, bench.setup.settings.seed)
    return replace(await bench.play(name, protocol, partial(bench.start, cast=cast)), forecasts=None)


async def _trained(bench: Bench, stage: str, given: Any) -> Outcome:
    _need(bench)
    weights = given or await _train(bench, stage)
    await bench.cast.rest()  # one copy of the weights at a time
    cast = bench.cast.trained(weights)
    try:
        outcome = await _play(bench, f"hila-{stage}", cast)
    finally:
        await cast.rest()
    return replace(outcome, details={"adapter": str(weights)} if isinstance(weights, Path | str) else {})


async def _train(bench: Bench, stage: str) -> Path:
    """An adapter from the rows of `--train`. It is kept under a name for all that shapes it."""
    backbone, recipe, start = bench.cast.roster.backbone, bench.setup.recipe, bench.setup.options.adapter
    if bench.setup.options.train is None:
        raise Unsupported(f"give --train with other rows to train on, or --{stage} with the trained weights")
    if not isinstance(backbone, LocalModel):
        raise Unsupported(f"only a local: model can be trained; give --{stage} with the served adapter")
    groups, demonstrations = await bench.once(_examples)
    if stage == "grpo":
        demonstrations, recipe = [], replace(recipe, sft_weight=0)
    inputs = (backbone.name, asdict(recipe), [*map(asdict, groups)], [*map(asdict, demonstrations)])
    folder = bench.work.folder / "adapters" / f"{stage}-{digest(inputs)[:12]}"
    if not all((folder / name).is_file() for name in FILES):
        stopped = False

        def step(done: int, total: int) -> None:
            if stopped:  # only its own thread can end the training
                raise asyncio.CancelledError
            if bench.progress:
                bench.progress(Progress(f"training {stage}", done, total))

        await bench.cast.rest()
        unfinished = folder.with_suffix(".training")
        train = partial(train_adapter, start=start, recipe=recipe, progress=step)
        try:
            await asyncio.to_thread(train, backbone.source, groups, demonstrations, unfinished)
        finally:
            stopped = True
        shutil.rmtree(folder, ignore_errors=True)
        unfinished.rename(folder)
    return folder


async def _examples(bench: Bench) -> tuple[list[Group], list[Demonstration]]:
    """From training rows that are not among those scored, with the same team and expert."""
    scored = {row.question.key for row in bench.rows}
    exam = Exam.of(bench.setup.options.train, bench.setup, bench.work, bench.exam.labels)
    rows: Sequence[Row] = [row for row in exam.rows if row.question.key not in scored]
    if not rows or (bench.cast.roster.replays and not all(row.drafts for row in rows)):
        raise InputError(
            "--train needs rows other than those scored and, with --model recorded, their drafts"
        )
    own = bench.expert in ("stored", GOLD)
    expert = ("stored" if any(row.expert for row in rows) else GOLD) if own else bench.expert
    school = Bench(bench.setup, bench.work, replace(exam, rows=rows), bench.cast, bench.progress, expert)
    await school.hear_expert()

    lessons = filter(None, await school.each("rolling out actions", partial(_roll_out, school)))
    costs, cues = Costs(bench.aim.cost, bench.setup.options.create_cost), bench.setup.options.cues
    groups = [group for lesson in lessons for group in groups_from(lesson, costs, cues)]
    random.Random(bench.setup.recipe.seed).shuffle(groups)
    demonstrations = [
        Demonstration(
            solve_prompt(row.question, exam.kind(row), exam.instructions(row)),
            Case(row.question, verdict.text, verdict.answer).reply(exam.kind(row)),
        )
        for row, verdict in zip(school.rows, school.verdicts, strict=True)
        if verdict.text and verdict.answer
    ]
    return groups[: bench.setup.recipe.groups], demonstrations


async def _roll_out(school: Bench, place: int) -> Lesson | None:
    """The first round, then what CREATE brings, so that every action has a reward."""
    if place >= school.setup.recipe.groups:
        return None
    row, (crew, state) = school.rows[place], school.start(place)
    dice = random.Random(row.question.key)
    try:
        state = await crew.step(state, state.create())
        state = await revise(crew, await wander(crew, state, dice) if dice.random() < WANDER_SHARE else state)
    except QuestionError:
        return None
    right = await judge(crew.kind, lambda: tuple(school.exam.is_right(row, d.answer) for d in state.drafts))
    return Lesson(state, right, by_gold=True, expert_right=school.verdicts[place].right)
