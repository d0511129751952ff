"""A team's parts as they stand, put together for a run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from handraise.home import Home
from handraise.learning.apprentice import Apprentice
from handraise.learning.learner import Snapshot
from handraise.learning.tasks import LISTED_KINDS, task_of
from handraise.models.base import Model
from handraise.models.encoder import DEFAULT_ENCODER
from handraise.policy.state import Seat, State
from handraise.questions.chat import TOOL
from handraise.questions.types import CALLER, Row, digest
from handraise.run.agents import Agents
from handraise.run.config import RunConfig
from handraise.run.draft_reading import DraftReader
from handraise.run.label_aims import aim_for
from handraise.run.overflow import FittingModel
from handraise.run.recall import recall
from handraise.run.roster import Roster
from handraise.run.shortlist import shortlist
from handraise.settings.team import Settings
from handraise.store.tasks import Task


class Keys:
    """What a run and its episodes are filed under. `settings` is a hash of all that shapes the drafts."""

    def __init__(self, config: RunConfig, settings: str) -> None:
        self._config, self._settings = config, settings
        more = {name: getattr(config, name) for name in ("always_ask", "never_ask", "shadow")}
        more |= {name: getattr(config.aim, name) for name in ("target_recall", "error_cost")}
        stated = [item for item in more.items() if item[1]]
        self._aimed = digest(settings, repr(config.aim), config.frozen, config.has_expert, *stated)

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
    apprentice: Apprentice | None = None
    """None until the roster's has an adapter."""

    def config(
        self,
        tasks: Iterable[Task],
        scope: str,
        name: str = "",
        *,
        stream: bool = False,
        contents: str = "",
        checks: bool = False,
        shadow: bool = False,
    ) -> RunConfig:
        """With `checks`, callers bring their own answers, which earn their trust apart from the team's."""
        settings, roster, tasks = self.settings, self.roster, tuple(tasks)
        paper, encodes = settings.protocol == "paper", self.home.embeddings.encoder is not None
        taught = any(self._has_student(task.kind, checks or shadow) for task in tasks)
        student = taught and encodes and settings.remembers and roster.policy is None and not paper
        has_prompts = bool(roster.members) and any(task.kind != TOOL for task in tasks)
        recalls = encodes and settings.remembers and has_prompts
        adapters = dict(self.adapters)
        if roster.apprentice and not checks and all(self._has_apprentice(task.name) for task in tasks):
            adapters[roster.apprentice.name] = None
        members = sorted(
            f"{name} {adapters.get(name)}" for name in {*roster.member_names, *[CALLER] * checks}
        )
        has_labels = student and any(task.kind in LISTED_KINDS for task in tasks)
        # A policy reads vectors, and the student's confidence, so each encoder has its own.
        encoder = self.home.embeddings.encoder
        vectors = [encoder.key] if encoder and encoder.name != DEFAULT_ENCODER else []
        uses_tools = any(task.kind == TOOL for task in tasks)
        config = RunConfig(
            name=name,
            contents=contents,
            stream=stream,
            scope=scope,
            tasks=tasks,
            team=digest(members, sorted(task.name for task in tasks), has_labels, *vectors)[:12],
            policy=roster.policy.name if roster.policy else "value",
            learns_policy=roster.policy is None,
            aim=aim_for(settings.aim, tasks, stream=stream, has_value_policy=roster.policy is None),
            paper=paper,
            frozen=settings.frozen,
            memory=settings.remembers,
            has_expert=roster.has_expert,
            student=student,
            embeds=recalls or (encodes and (roster.policy is None or settings.knowledge is not None)),
            recalls=recalls,
            wave=settings.wave,
            daily_asks=settings.daily_asks,
            seed=settings.seed,
            always_ask=tuple(filter(None, settings.always_ask or ())) * uses_tools,
            never_ask=tuple(filter(None, settings.never_ask or ())) * uses_tools,
            shadow=shadow,
            trains_weights=settings.train_weights and not (checks or uses_tools),
        )
        return replace(config, id=self.keys(config).run())

    def keys(self, config: RunConfig) -> Keys:
        """A change in any setting that shapes drafts gives new episodes."""
        limits = self.settings.model_dump(include={"agents", "rounds", "max_tokens", "seed", "memory_tokens"})
        backbone = self.roster.backbone.name if config.policy == "backbone" and self.roster.backbone else None
        has_labels = config.student and any(task.kind in LISTED_KINDS for task in config.tasks)
        how = (config.policy, backbone, config.paper, config.memory, has_labels)
        limits |= {"fit_answers": True} if self.settings.fit_answers else {}
        limits |= {task.name: task.schema for task in config.tasks if task.schema}
        return Keys(config, digest(self.roster.member_names, limits, how, sorted(map(repr, config.tasks))))

    def first_state(self, config: RunConfig, row: Row) -> State:
        seats, _ = self._seat(config, row)
        return State(row.question, seats, self.settings.rounds)

    def agents(self, config: RunConfig, snapshot: Snapshot, row: Row, attempt: int = 0) -> Agents:
        settings, kind = self.settings, snapshot.kind(row.question)
        instructions = config.task(row.question).instructions
        _, models = self._seat(config, row)
        members = {
            seat: FittingModel(model.name, model, kind, instructions) for seat, model in models.items()
        }
        seed = settings.seed + (attempt << 32)
        is_adapted = any(self.adapters.get(member.name) for member in self.roster.members)
        return Agents(
            members,
            kind,
            instructions,
            settings.max_tokens,
            seed,
            partial(recall, snapshot, settings.memory_tokens) if config.recalls else lambda state: (),
            self.home.refusals.detect,
            DraftReader(snapshot, settings.fit_answers),
            # An adapter was trained on prompts that list every label.
            (lambda state, solved: ()) if is_adapted else partial(shortlist, snapshot),
            sureness=self.apprentice.tasks.get(task_of(row.question)) if self.apprentice else None,
        )

    @property
    def at_once(self) -> int:
        """How many episodes are worked on at a time."""
        return max(64, 4 * self.settings.concurrency)

    def _seat(self, config: RunConfig, row: Row) -> tuple[tuple[Seat, ...], dict[int, Model]]:
        student = config.student and self._has_student(row.question.kind, bool(row.draft))
        if self.apprentice and self._has_apprentice(task_of(row.question)) and not row.draft:
            return self.roster.seat(row, student, self.apprentice.version)
        return self.roster.seat(row, student)

    def _has_apprentice(self, task: str) -> bool:
        return self.apprentice is not None and task in self.apprentice.tasks

    def _has_student(self, kind: str | None, is_proposed: bool) -> bool:
        """Recorded free text is a proposal to approve, in whose place no other answer may go out."""
        if kind == "open":
            return self.home.own_kinds[kind] is self.home.open and not (self.roster.replays or is_proposed)
        if (
            kind == "json"
        ):  # it joins a team that is meant to learn the task, and is the whole of an empty one
            is_wanted = self.roster.apprentice is not None or not self.roster.member_names
            return is_wanted and not is_proposed and kind not in self.home.own_kinds
        return kind in LISTED_KINDS and kind not in self.home.own_kinds
