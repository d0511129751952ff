"""A home's one learner. It follows the experts' answers, and publishes snapshots for episodes to read."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, Literal

from handraise.kinds.base import Kind
from handraise.kinds.label import Label
from handraise.kinds.record import Json
from handraise.knowledge.support import Support
from handraise.learning.approved.librarian import Librarian
from handraise.learning.approved.library import Library
from handraise.learning.config import STUDENT_KINDS, LearnerConfig
from handraise.learning.embeddings import Embeddings
from handraise.learning.evidence import Record, Records, weigh_evidence
from handraise.learning.fields import FieldModel, FieldTrainer
from handraise.learning.graded import KindReader
from handraise.learning.label_evidence import LabelEvidence, weigh_labels
from handraise.learning.memory.answers import Known, Memory, Syllabus, with_labels
from handraise.learning.memory.cases import Case, Cases, Vector
from handraise.learning.memory.recent import RecentQuestions
from handraise.learning.policy_trainer import Learned, PolicyTrainer
from handraise.learning.tasks import kind_names, listed_kind, task_of
from handraise.models.judge import ModelJudge
from handraise.policy.tools import ToolRecord
from handraise.questions.types import Question
from handraise.store import tasks
from handraise.store.database import Database
from handraise.store.home_state import Moment
from handraise.store.scopes import GENERAL, Sources
from handraise.store.tasks import Task
from handraise.store.versions import Version

if TYPE_CHECKING:
    from handraise.learning.memory.student import Pool, PoolStudent

Refit = Literal["all", "student", "nothing"]

SCOPES_KEPT = 1024
"""A service has a scope for each end user. Those not used lately are loaded again."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """All that had been learned for one run at one moment. It never changes."""

    moment: Moment
    kinds: Mapping[str, Kind]
    """By task."""
    own: Mapping[str, Known]
    general: Mapping[str, Known]
    """The scope's solved cases and those that serve every scope, by task."""
    learned: Learned
    own_record: Record
    approved_record: Record | None
    tools: Mapping[str, ToolRecord]
    """What the checks say of the team's own answers, of the approved ones that it chose, and of each tool."""
    labels: LabelEvidence
    students: Mapping[str, PoolStudent]
    field_models: Mapping[str, FieldModel]
    """Both by task."""
    library: Library
    embeddings: Embeddings
    support: Support

    def kind(self, question: Question) -> Kind:
        return self.kinds[task_of(question)]

    def answer_to_another_draft(self, question: Question) -> str | None:
        """What a person last said when the same asker brought this question with some other answer."""
        for graded in reversed(self.learned.graded):
            other = graded.lesson.state.question
            if other.text == question.text and replace(other, proposal=question.proposal).key == question.key:
                return graded.expert or None
        return None

    def similar(self, question: Question, embedding: Vector | None, tokens: int) -> list[Case]:
        task = task_of(question)
        own, shared = (
            each[task].cases.similar(question, embedding, tokens) for each in (self.own, self.general)
        )
        if not shared:
            return own
        return Cases({case.question.key: case for case in (*shared, *own)}.values()).similar(
            question, embedding, tokens
        )


class Learner:
    """Fits are paced by counts of answers, never by the clock."""

    def __init__(
        self,
        database: Database,
        embeddings: Embeddings,
        own_kinds: Mapping[str, Kind],
        judge: ModelJudge,
        support: Support,
    ) -> None:
        self._database, self._embeddings, self._own_kinds = database, embeddings, own_kinds
        self._judge, self._support = judge, support
        self.librarian = Librarian(database, embeddings, support.kind)
        self._recent = RecentQuestions(database, embeddings)
        self.memory = lru_cache(SCOPES_KEPT)(self._new_memory)
        self._trainers: dict[tuple[str, bool], PolicyTrainer] = {}
        self._weighed: dict[str, tuple[object, tuple[Records, LabelEvidence]]] = {}
        self._field_models = lru_cache(64)(self._new_field_trainer)
        self._fits = 0
        self._latest: dict[str, tuple[object, Snapshot]] = {}
        """By stream: its last snapshot without a fit, and how things stood before that was taken."""

    def at_hand(self, config: LearnerConfig, scope: str) -> Snapshot | None:
        """A stream's last snapshot for this scope, unless anything has been answered or fitted since."""
        stamp, latest = self._latest.get(config.id, (None, None))
        if latest is None or stamp != self._stamp(config):
            return None
        return replace(latest, **self._of_scope(config, scope, latest.moment))

    def snapshot(
        self,
        config: LearnerConfig,
        *,
        scope: str | None = None,
        pool: Pool | None = None,
        refit: Refit = "all",
        with_cases: bool = False,
    ) -> Snapshot:
        """Grade the new answers and fit what is due of the parts that `refit` names.

        `scope` is that of the questions, where it is an end user's. `pool` holds a file's questions.
        Solved cases stay on disk unless agents are shown them, or `with_cases` asks for them.
        """
        stamp = self._stamp(config) if refit == "nothing" and config.stream and not config.frozen else None
        library = Library()
        if config.approves:
            library = self.librarian.now() if refit == "nothing" else self.librarian.compared()
        moment, trainer = self._database.moment(), self.trainer(config)
        scope = config.scope if scope is None else scope
        through = self._database.state().learned_through if config.frozen else None
        if refit == "all" and not config.frozen:
            trainer.refit(moment)
        learned, students = trainer.now(moment), {}
        for task in config.tasks:
            if config.student and task.kind in STUDENT_KINDS:
                memory = self.memory(config.teachers, task)
                is_idle = task.kind == "open" and not library.by_id
                if config.stream and task.kind == "open" and not (is_idle or config.frozen):
                    pool = self._recent.pool(config.id, moment.epoch, renew=refit != "nothing")
                syllabus = Syllabus(library, pool, through, config.stream)
                if not is_idle and (student := memory.student(moment, syllabus, refit != "nothing")):
                    students[task.name] = student

        scoped = self._of_scope(config, scope, moment, with_cases)
        (record, approved, tools), labels = self._evidence(config, learned, through)
        fields = {
            task.name: self._field_models(config.team, task).model(
                learned.graded, moment, through, refit != "nothing"
            )
            for task in config.tasks
            if isinstance(scoped["kinds"][task.name], Json)
        }
        snapshot = Snapshot(
            moment=moment,
            general=self._known(config, GENERAL, moment, with_cases),
            learned=learned,
            own_record=record,
            approved_record=approved,
            tools=tools,
            labels=labels,
            students=students,
            field_models=fields,
            library=library,
            embeddings=self._embeddings,
            support=self._support,
            **scoped,
        )
        if stamp:
            self._latest[config.id] = (stamp, snapshot)
        self._fits += refit != "nothing"
        return snapshot

    def fit_now(self, config: LearnerConfig) -> Version | None:
        """Refit the policy for any new lesson, and store it."""
        self.trainer(config).refit(self._database.moment(), pace=math.inf)
        self._fits += 1
        return self.save(config)

    def save(self, config: LearnerConfig) -> Version | None:
        """Store what has been fitted. A frozen team may use the answers up to here."""
        if config.frozen:
            return None
        self._database.remember(learned_through=self._database.moment().answer)
        return self.trainer(config).save()

    def trainer(self, config: LearnerConfig) -> PolicyTrainer:
        if (key := (config.team, config.learns_policy)) not in self._trainers:
            self._trainers.setdefault(
                key, PolicyTrainer(self._database, self._embeddings, self.kind_reader, self._judge, *key)
            )
        return self._trainers[key]

    def kind(self, scope: str, task: Task, moment: Moment | None = None) -> Kind:
        """What reads a task's answers. Labels include those that experts added in this scope or for all."""
        kind = listed_kind(task, self._own_kinds)
        if not isinstance(kind, Label):
            return kind
        moment = moment or self._database.moment()
        added = (self.memory(sources, task).now(moment).kind for sources in (Sources((scope,)), GENERAL))
        return with_labels(kind, (label for each in added for label in each.allowed(Question(""))))

    def kind_reader(self) -> KindReader:
        """It looks each task up once, so make a new one for each batch of questions."""

        @cache
        def find(task: str, kind: str) -> Kind | None:
            with self._database.read() as connection:
                found = tasks.known(connection).get(task, Task(task, kind))
            return listed_kind(found, self._own_kinds) if self.has_kind(kind) else None

        return lambda question: find(task_of(question), question.kind or "open")

    def has_kind(self, name: str) -> bool:
        return name in kind_names(self._own_kinds)

    def _stamp(self, config: LearnerConfig) -> object:
        return config, self._fits, self._judge.is_ready, self._database.moment()

    def _of_scope(
        self, config: LearnerConfig, scope: str, moment: Moment, with_cases: bool = False
    ) -> dict[str, Any]:
        """The fields of a snapshot that differ between the end users of one stream."""
        return {
            "kinds": {task.name: self.kind(scope, task, moment) for task in config.tasks},
            "own": self._known(config, Sources((scope,)), moment, with_cases),
        }

    def _known(
        self, config: LearnerConfig, sources: Sources, moment: Moment, with_cases: bool
    ) -> dict[str, Known]:
        shown = config.tasks if config.recalls or with_cases else ()
        return {task.name: self.memory(sources, task).now(moment, embed=config.embeds) for task in shown}

    def _new_field_trainer(self, team: str, task: Task) -> FieldTrainer:
        return FieldTrainer(task.name, Json(task.schema))

    def _new_memory(self, sources: Sources, task: Task) -> Memory:
        return Memory(self._database, self._embeddings, sources, task, listed_kind(task, self._own_kinds))

    def _evidence(
        self, config: LearnerConfig, learned: Learned, through: int | None
    ) -> tuple[Records, LabelEvidence]:
        inputs, last = (learned, through, config.earns_trust), self._weighed.get(config.id)
        if last is None or last[0] != inputs:
            records = weigh_evidence(config, learned, through, self._embeddings)
            last = (inputs, (records, weigh_labels(config.aim, learned, through)))
            if config.stream and config.id:  # whose every question needs it
                self._weighed[config.id] = last
        return last[1]
