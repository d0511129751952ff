"""A team's parts as they stand, put together for a run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from handraise.home import Home
from handraise.kinds.base import Kind
from handraise.learning.learner import Snapshot
from handraise.learning.memory.cases import Case
from handraise.models.base import Model
from handraise.policy.state import Seat, State
from handraise.questions.types import Question, Row, digest
from handraise.run.agents import Agents
from handraise.run.config import RunConfig
from handraise.run.overflow import FittingModel
from handraise.run.prompts import Solved
from handraise.run.roster import Roster
from handraise.settings.team import Settings
from handraise.store.tasks import Task


class Keys:
    """What a run and its episodes are filed under. `settings` is a hash of all that shapes the drafts."""

    def __init__(self, config: RunConfig, settings: str) -> None:
        self._config, self._settings = config, settings
        self._aimed = digest(settings, repr(config.aim), config.frozen, config.has_expert)

    def episode(self, item: str) -> str:
        return digest(self._aimed, item)

    def work(self, item: str) -> str:
        """Episodes that differ only in their aim share it."""
        return digest(self._settings, self._config.team, item)

    def run(self) -> str:
        config = self._config
        return digest(self._aimed, config.scope, config.team if config.stream else config.contents)


@dataclass(frozen=True, slots=True)
class Pipeline:
    home: Home
    settings: Settings
    roster: Roster
    adapters: Mapping[str, int | None]
    """The version that each local model runs with."""

    def config(
        self, tasks: Iterable[Task], scope: str, name: str = "", *, stream: bool = False, contents: str = ""
    ) -> RunConfig:
        settings, roster, tasks = self.settings, self.roster, tuple(tasks)
        paper, encodes = settings.protocol == "paper", self.home.embeddings.encoder is not None
        labels = any(task.kind == "label" for task in tasks) and "label" not in self.home.own_kinds
        student = labels and encodes and settings.remembers and roster.policy is None and not paper
        recalls = encodes and settings.remembers and bool(roster.members)
        members = sorted(f"{name} {self.adapters.get(name)}" for name in set(roster.names))
        config = RunConfig(
            name=name,
            contents=contents,
            stream=stream,
            scope=scope,
            tasks=tasks,
            team=digest(members, sorted(task.name for task in tasks), student)[:12],
            policy=roster.policy.name if roster.policy else "value",
            learns_policy=roster.policy is None,
            aim=settings.aim,
            paper=paper,
            frozen=settings.frozen,
            memory=settings.remembers,
            has_expert=roster.has_expert,
            student=student,
            embeds=recalls or (encodes and roster.policy is None),
            recalls=recalls,
            wave=settings.wave,
            daily_asks=settings.daily_asks,
            seed=settings.seed,
        )
        return replace(config, id=self.keys(config).run())

    def keys(self, config: RunConfig) -> Keys:
        """A change in any setting that shapes drafts gives new episodes."""
        limits = self.settings.model_dump(include={"agents", "rounds", "max_tokens", "seed", "memory_tokens"})
        backbone = self.roster.backbone.name if config.policy == "backbone" and self.roster.backbone else None
        how = (config.policy, backbone, config.paper, config.memory, config.student)
        return Keys(config, digest(self.roster.names, limits, how, sorted(map(repr, config.tasks))))

    def first_state(self, config: RunConfig, row: Row) -> State:
        seats, _ = self._seat(config, row)
        return State(row.question, seats, self.settings.rounds)

    def agents(self, config: RunConfig, snapshot: Snapshot, row: Row, attempt: int = 0) -> Agents:
        settings, kind = self.settings, snapshot.kind(row.question)
        instructions = config.task(row.question).instructions

        def recall(state: State) -> Sequence[Solved]:
            if not config.recalls:
                return ()
            cases = snapshot.similar(state.question, state.embedding, settings.memory_tokens)
            return [shown for case in cases if (shown := _as_shown(case, state.question, kind))]

        _, models = self._seat(config, row)
        members = {
            seat: FittingModel(model.name, model, kind, instructions) for seat, model in models.items()
        }
        seed = settings.seed + (attempt << 32)
        return Agents(
            members, kind, instructions, settings.max_tokens, seed, recall, self.home.refusals.detect
        )

    @property
    def at_once(self) -> int:
        """How many episodes are worked on at a time."""
        return max(64, 4 * self.settings.concurrency)

    def _seat(self, config: RunConfig, row: Row) -> tuple[tuple[Seat, ...], dict[int, Model]]:
        return self.roster.seat(row, config.student and row.question.kind == "label")


def _as_shown(case: Case, asked: Question, kind: Kind) -> Solved | None:
    """Only the reviewer's words leave a scope, and never those of the person who asked.

    A bare label or letter says nothing without its question, so such a case stays.
    """
    if case.question.scope == asked.scope:
        return Solved(case.question.key, case.question, case.reply(kind))
    return None if kind.allowed(asked) else Solved(case.question.key, None, case.solution)
