"""The inner loop's groups: graded states, in which what every action would bring has been tried."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import replace

from handraise.errors import QuestionError
from handraise.learning.lesson import Lesson
from handraise.learning.weights import Group, groups_from
from handraise.policy.rewards import Costs
from handraise.policy.state import STATE
from handraise.questions.types import Row
from handraise.run.agents import judge
from handraise.run.exploring import finish_first_round, revise, wander
from handraise.run.progress import Progress
from handraise.store import lessons
from handraise.training.practice import AT_ONCE, Practice

WANDER_SHARE = 0.25


async def groups_of(
    practice: Practice, rows: Sequence[Row], costs: Costs, most: int, seed: int
) -> tuple[list[str], list[Group]]:
    """Groups from the team's latest lessons on these rows, and the keys of their questions."""
    by_key = {row.question.key: row for row in rows}
    graded = {g.question: g for g in practice.snapshot.learned.graded if g.question in by_key}
    latest, rolled = list(graded.values())[-most:], []
    for start in range(0, len(latest), AT_ONCE):
        if practice.progress:
            practice.progress(Progress("rolling out actions", start, len(latest)))
        part = latest[start : start + AT_ONCE]
        rolled += await asyncio.gather(*(_roll_out(practice, by_key[g.question], g.lesson) for g in part))
    groups = [group for lesson in rolled for group in groups_from(lesson, costs)]
    random.Random(seed).shuffle(groups)
    return [g.question for g in latest], groups[:most]


async def drafted_afresh(practice: Practice, rows: Sequence[Row], team: str) -> Practice:
    """The practice of a `team` that is on trial, with a lesson on each row. A resumed training finds them."""
    config = replace(practice.config, team=team)
    with practice.pipeline.home.database.read() as connection:
        studied = lessons.studied(connection, team, True) | lessons.studied(connection, team, False)
    await replace(practice, config=config).study(
        [r for r in rows if r.question.key not in studied], revised=0
    )
    return await Practice.begin(practice.pipeline, config, practice.progress)


async def _roll_out(practice: Practice, row: Row, lesson: Lesson) -> Lesson:
    """Learn what CREATE would bring. It is stored, so that a resumed training has the same groups."""
    state = lesson.state
    if (
        any(draft.revision for draft in state.drafts)
        or not state.create()
        or lesson.by_gold != (row.gold is not None)
    ):
        return lesson
    agents = practice.pipeline.agents(practice.config, practice.snapshot, row)
    agents, dice = replace(agents, recall=lambda state: ()), random.Random(row.question.key)
    try:
        state = await finish_first_round(agents, state)
        state = await revise(
            agents, await wander(agents, state, dice) if dice.random() < WANDER_SHARE else state
        )
    except QuestionError:
        return lesson
    lesson = await judge(agents.kind, lambda: practice.grade(row, state))
    with practice.pipeline.home.database.write() as connection:
        lessons.extend(
            connection,
            practice.config.team,
            row.question.key,
            STATE.dump_json(state).decode(),
            lesson.right if lesson.by_gold else None,
        )
    return lesson
