"""What all methods share: the questions, the models, the expert's answers, and the episode loop."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from handraise.errors import InputError, QuestionError
from handraise.evaluation.choosing import Unsupported
from handraise.evaluation.exam import Exam
from handraise.evaluation.expert import GOLD, Verdict, consult, expert_of, slip
from handraise.evaluation.models import EvalModels
from handraise.evaluation.options import Setup, label_of
from handraise.evaluation.outcome import MethodOutcome
from handraise.evaluation.work import KeptEncoder, ModelUsage, Work, counted
from handraise.inbox.experts.stored import StoredExpert
from handraise.models.encoder import DEFAULT_ENCODER
from handraise.models.judge import ModelJudge
from handraise.policy.base import Policy
from handraise.policy.gate import Aim
from handraise.policy.state import State
from handraise.policy.vocabulary import Array
from handraise.questions.types import Row
from handraise.run.agents import Agents, judge
from handraise.run.drafting import drafted
from handraise.run.episode import Episode
from handraise.run.progress import OnProgress, Progress
from handraise.run.roster import MODEL_FORMS

T = TypeVar("T")
AT_ONCE = 64
USUAL_TARGET = 0.95
LONG_REPLAY = 3000
"""Past so many recorded rows, the two steps that would take most of the time run only if they are named."""


@dataclass(eq=False)
class EvalContext:
    setup: Setup
    work: Work
    exam: Exam
    models: EvalModels
    progress: OnProgress = None
    expert: str | None = None
    """Its name, if there is one."""
    verdicts: Sequence[Verdict] = ()
    notes: list[str] = field(default_factory=list)
    expert_errors: list[str] = field(default_factory=list)
    _done: dict[object, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Sequence[Row], setup: Setup, work: Work, progress: OnProgress) -> "EvalContext":
        """Refuses what cannot be evaluated, and spends nothing."""
        exam = Exam.of(rows, setup, work, ModelJudge())
        specs = setup.part("model") or ("recorded" if rows[0].drafts else "none" if exam.labels else None)
        if specs is None:
            raise InputError(
                f"name a model with --model ({MODEL_FORMS}); with --kind label it can do without"
            )
        expert = expert_of(setup, rows)
        if expert in (GOLD, "none") and not any(row.gold or row.expert for row in rows):
            raise InputError("no row has gold or an expert's answer; see --gold-column and --expert-column")
        models = EvalModels.of(setup, work, specs, "none" if expert == GOLD else expert)
        for row in rows:
            models.roster.check(row)
        name = None if expert == "none" else label_of(expert)
        context = cls(setup, work, exam, models, progress, name)
        wants_encoder = setup.settings.encoder or {"cache", "cache-cold"} & {*setup.options.methods}
        if context.is_long_replay and not wants_encoder:
            note = f"Past {LONG_REPLAY:,} recorded rows the encoder is off, for speed; --encoder names one."
            return replace(cls.of(rows, setup.varied("encoder", "none"), work, progress), notes=[note])
        return context

    @property
    def is_long_replay(self) -> bool:
        roster = self.models.roster
        return len(self.rows) > LONG_REPLAY and roster.backbone is None and not self.exam.labels

    @property
    def rows(self) -> Sequence[Row]:
        return self.exam.rows

    async def hear_expert(self) -> None:
        """Get the expert's answers. Rows that then have nothing to be graded by are left out."""
        exam, named = self.exam, self.models.roster.expert(self.rows)
        expert = {GOLD: None, "stored": StoredExpert(self.rows)}.get(self.expert or GOLD, named)

        async def hear(place: int) -> tuple[Row, str | None, int]:
            row = exam.rows[place]
            try:
                text, tokens = await consult(expert, exam, row, self.work) if self.expert else (None, 0)
            except QuestionError as error:
                self.expert_errors.append(str(error))
                text, tokens = None, 0
            return replace(row, expert=row.expert or text) if row.gold is None else row, text, tokens

        heard = [h for h in await self.each("the expert", hear) if h[0].gold or exam.read(h[0], h[0].expert)]
        if not heard:
            raise InputError("no row has gold or a readable expert's answer; see --kind and --gold-column")
        if len(heard) < len(exam.rows):
            self.notes.append(
                f"Left out, with no gold and no readable answer: {len(exam.rows) - len(heard):,} rows."
            )
        self.exam = exam = replace(exam, rows=[row for row, _, _ in heard])
        texts, rate = [text for _, text, _ in heard], self.setup.options.expert_error

        def verdict(row: Row, text: str | None, tokens: int) -> Verdict:
            errs, wrong = slip(exam, row, texts, rate, exam.settings.seed) if rate else (False, None)
            answer = exam.read(row, text := wrong if errs else text)
            right = answer is not None and (
                (row.gold is None and text == row.expert) or exam.is_right(row, answer)
            )
            return Verdict(text, answer, right, tokens)

        self.verdicts = await self.each(
            "grading the expert", lambda i: judge(exam.kind(exam.rows[i]), lambda: verdict(*heard[i]))
        )
        if self.expert == GOLD and not any(texts):
            self.expert = None

    @cached_property
    def expert_right(self) -> Array:
        return np.array([verdict.right for verdict in self.verdicts], float)

    @cached_property
    def aim(self) -> Aim:
        """With none named, what 95% costs. If the expert is not that good, the usual price of an ask."""
        settings = self.setup.settings
        if not settings.names_aim and self.expert and self.expert_right.mean() >= USUAL_TARGET:
            return replace(settings.aim, defer_cost=None, target_accuracy=USUAL_TARGET)
        return settings.aim

    @property
    def most_asks(self) -> int:
        """That the budget allows."""
        return int((1 if self.aim.budget is None else self.aim.budget) * len(self.rows) + 1e-9)

    @cached_property
    def encoder(self) -> KeptEncoder | None:
        name = self.setup.settings.encoder or DEFAULT_ENCODER
        return None if name == "none" else KeptEncoder(name, self.work)

    @cached_property
    def vectors(self) -> Array | None:
        if self.encoder and self.progress:
            self.progress(Progress("embedding", 0, len(self.rows)))
        texts = [replace(row.question, choices=()).full_text for row in self.rows]
        return self.encoder.encode(texts) if self.encoder else None

    def need_expert(self) -> None:
        if not self.expert:
            raise Unsupported("there is no expert")

    def need_drafts(self) -> None:
        if not self.models.roster.names:
            raise Unsupported("a model is needed; name one with --model")

    def need_live_models(self) -> None:
        self.need_drafts()
        if self.models.roster.replays:
            raise Unsupported("new drafts are needed, and a recording has none to give")

    async def once(self, work: Callable[["EvalContext"], Awaitable[T]]) -> T:
        """What `work` gives on this context, for all the methods that stand on it."""
        if work not in self._done:
            self._done[work] = await work(self)
        done: T = self._done[work]
        return done

    def has(self, work: object) -> bool:
        return work in self._done

    async def each(self, activity: str, work: Callable[[int], Awaitable[T]]) -> list[T]:
        """`work` for every question's place, several at once."""
        places, done = iter(range(len(self.rows))), {}

        async def worker() -> None:
            for place in places:
                done[place] = await work(place)
                if self.progress:
                    self.progress(Progress(activity, len(done), len(self.rows)))

        workers = [
            asyncio.create_task(worker()) for _ in range(max(AT_ONCE, self.setup.settings.concurrency))
        ]
        try:
            await asyncio.gather(*workers)
        finally:
            for task in workers:
                task.cancel()
            await asyncio.wait(workers)
        return [done[place] for place in range(len(self.rows))]

    def start(
        self, place: int, models: EvalModels | None = None, student: bool = False
    ) -> tuple[Agents, State]:
        row, settings = self.rows[place], self.setup.settings
        seats, members = (models or self.models).seat(row, student)
        agents = Agents(
            members, self.exam.kind(row), self.exam.instructions(row), settings.max_tokens, settings.seed
        )
        return agents, State(row.question, seats, settings.rounds)

    async def episode(
        self, place: int, agents: Agents, state: State, policy: Policy, price: float
    ) -> Episode:
        """An agent that defers gets the expert's answer. Where there is none, it keeps its own."""
        row, verdict = self.rows[place], self.verdicts[place]
        episode = Episode(row.id, state, reason="no_expert")
        return await drafted(episode, agents, policy, price, verdict.text if verdict.answer else None)

    async def play(
        self, name: str, policy: Policy, start: Callable[[int], tuple[Agents, State]] | None = None
    ) -> MethodOutcome:
        """One episode of this policy for each question."""
        with counted() as usage:
            episodes = await self.each(
                name, lambda i: self.episode(i, *(start or self.start)(i), policy, self.aim.cost)
            )
        return await self.outcome(episodes, usage)

    async def grade(self, answers: Sequence[Sequence[str | None]]) -> list[tuple[bool, ...]]:
        """Any number of answers to each question."""

        def grade(place: int) -> Awaitable[tuple[bool, ...]]:
            row = self.rows[place]
            return judge(
                self.exam.kind(row), lambda: tuple(self.exam.is_right(row, a) for a in answers[place])
            )

        return await self.each("grading", grade)

    async def outcome(self, episodes: Sequence[Episode], usage: ModelUsage) -> MethodOutcome:
        answers = [None if e.error or not (taken := e.taken) else taken.answer for e in episodes]
        right = [grade for (grade,) in await self.grade([[answer] for answer in answers])]
        states = [episode.state for episode in episodes]
        actions = Counter[str](move.action for state in states for step in state.history for move in step)
        actions["create"] -= sum(len(state.standing) for state in states)
        errors = {place: episode.error for place, episode in enumerate(episodes) if episode.error}
        plans = [None if episode.error else episode.plan for episode in episodes]
        outcome = MethodOutcome.unaided(
            answers, right, usage=usage, actions=actions, states=states, errors=errors
        )
        asked = [any(move.action == "defer" for step in state.history for move in step) for state in states]
        confidence = np.array([plan.confidence if plan else 0.0 for plan in plans])
        gains = np.array([plan.gain if plan else 1.0 for plan in plans])
        return replace(
            outcome, asked=np.array(asked, float), forecasts=(confidence, outcome.right), gains=gains
        )
