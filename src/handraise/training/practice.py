"""Drafting on questions whose answers are known, to have lessons without asking anyone."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Self

from handraise.errors import QuestionError
from handraise.learning import grading
from handraise.learning.learner import Snapshot
from handraise.learning.lesson import Lesson
from handraise.learning.tasks import task_of
from handraise.policy.margin import by_vote
from handraise.policy.state import STATE, State
from handraise.questions.types import Row
from handraise.run.agents import Agents, judge
from handraise.run.config import RunConfig
from handraise.run.exploring import finish_first_round, revise
from handraise.run.pipeline import Pipeline
from handraise.run.progress import OnProgress, Progress
from handraise.run.records import with_field_chances
from handraise.run.student import STUDENT, guesses_of, with_first_draft
from handraise.store import lessons, questions
from handraise.store.scopes import Sources

AT_ONCE = 48
FOLDS = 5
REVISED_SHARE = 0.2


@dataclass(frozen=True, slots=True)
class Practice:
    pipeline: Pipeline
    config: RunConfig
    snapshot: Snapshot
    progress: OnProgress = None

    @classmethod
    async def begin(cls, pipeline: Pipeline, config: RunConfig, progress: OnProgress) -> Self:
        snapshot = await asyncio.to_thread(pipeline.home.learner.snapshot, config, with_cases=True)
        return cls(pipeline, config, snapshot, progress)

    async def study(
        self, rows: Sequence[Row], *, store: bool = True, revised: float = REVISED_SHARE
    ) -> list[Lesson]:
        """A lesson from each row that can be drafted, graded by its gold or else by its `expert` answer."""
        states, studied = await asyncio.to_thread(self.first_states, rows), []
        async for learned in self.in_parts("practising", partial(self._study, revised=revised), rows, states):
            studied += learned
            if store:
                self.store(learned)
        return studied

    async def in_parts(
        self,
        activity: str,
        work: Callable[[Row, State], Awaitable[Lesson | None]],
        rows: Sequence[Row],
        states: Sequence[State],
    ) -> AsyncIterator[list[Lesson]]:
        """The lessons that `work` gives, some rows at a time. Each row is reported as it ends."""
        done = count()

        def report() -> None:
            if self.progress:
                self.progress(Progress(activity, next(done), len(rows)))

        async def reported(row: Row, state: State) -> Lesson | None:
            lesson = await work(row, state)
            report()
            return lesson

        if rows:
            report()
        for start in range(0, len(rows), AT_ONCE):
            part = slice(start, start + AT_ONCE)
            yield [each for each in await asyncio.gather(*map(reported, rows[part], states[part])) if each]

    def store(self, studied: Sequence[Lesson]) -> None:
        shared = {
            "team": self.config.team,
            "batch": "practice",
            "policy": "margin",
            "probability": 1.0,
        }
        verdicts = [by_vote(lesson.state.after(lesson.decided_at)) for lesson in studied]
        with self.pipeline.home.database.write() as connection:
            lessons.add(
                connection,
                (
                    shared
                    | {
                        "question": lesson.state.question.key,
                        "state": STATE.dump_json(lesson.state).decode(),
                        "decided_at": lesson.decided_at,
                        "estimate": verdict.confidence,
                        "take": verdict.take,
                        "by_gold": lesson.by_gold,
                        "expert_right": lesson.expert_right,
                        "grades": lesson.right,
                        "label": lesson.label,
                    }
                    for lesson, verdict in zip(studied, verdicts, strict=True)
                ),
            )

    async def _study(self, row: Row, state: State, revised: float) -> Lesson | None:
        agents = self.pipeline.agents(self.config, self.snapshot, row)
        try:
            state = await finish_first_round(agents, state)
            decided_at = len(state.history)
            if state.margin < 1 and random.Random(row.question.key).random() < revised:
                state = await revise(agents, state)
        except QuestionError:
            return None
        self.note_recalls(row, agents)
        return replace(await judge(agents.kind, lambda: self.grade(row, state)), decided_at=decided_at)

    def note_recalls(self, row: Row, agents: Agents) -> None:
        """So that `forget` finds the drafts that were written with a case in view."""
        if recalled := agents.recalled:
            with self.pipeline.home.database.write() as connection:
                questions.add_recalls(connection, ((row.question.key, key) for key in recalled))

    def grade(self, row: Row, state: State) -> Lesson:
        kind = self.snapshot.kind(row.question)
        answer = kind.extract_trusted(row.expert, row.question) if row.expert else None
        label = grading.label_in(row.gold or row.expert, state, kind)
        if row.gold is None:
            assert answer is not None
            return Lesson(state, grading.by_expert(state, answer, kind), label=label)
        expert_right = None if answer is None else kind.grade(answer, row.gold, row.question)
        right = grading.by_gold(state, row.gold, kind)
        return Lesson(state, right, by_gold=True, expert_right=expert_right, label=label)

    def first_states(self, rows: Sequence[Row]) -> list[State]:
        """Where the student has a seat, its guess comes from a fit that lacks the question's answer."""
        states = [self.pipeline.first_state(self.config, row) for row in rows]
        states = self.pipeline.home.prepare(states) if self.config.embeds else states
        for task in self.config.tasks:
            seated = [
                i for i, s in enumerate(states) if STUDENT in s.seats and task_of(s.question) == task.name
            ]
            known, sources = self.snapshot.own[task.name], Sources((self.config.scope,))
            for fold in filter(None, (seated[start::FOLDS] for start in range(FOLDS))):
                seen = known.solved.keys() - {rows[i].question.key for i in fold}
                student = self.pipeline.home.learner.memory(sources, task).teach(
                    known, seen, self.snapshot.library
                )
                guesses = guesses_of(student, [states[i] for i in fold], self.snapshot)
                for i, guess in zip(fold, guesses, strict=True):
                    states[i] = with_first_draft(states[i], guess, self.snapshot)
        return with_field_chances(states, self.snapshot)
