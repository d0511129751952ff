"""A job is a set of questions under fixed terms. It takes the snapshots that its episodes read."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from handraise.episode.conversation import brief
from handraise.episode.student import STUDENT, with_guess
from handraise.kinds.base import Kind
from handraise.policy.base import Policy
from handraise.policy.calibration import Calibration, Evidence, of_student
from handraise.policy.gate import Aim
from handraise.policy.ledger import Ledger
from handraise.policy.paper import PaperProtocol
from handraise.policy.state import State
from handraise.policy.together import Together
from handraise.policy.value import ValuePolicy
from handraise.questions.types import Question
from handraise.store import questions
from handraise.store.episodes import run_of
from handraise.store.scopes import GENERAL
from handraise.store.versions import Version
from handraise.team.home import Home
from handraise.team.knowing.knowledge import Knowledge, Known
from handraise.team.knowing.learner import Learned
from handraise.team.tasks import Task, task_of

if TYPE_CHECKING:  # scikit-learn is slow to import, so it loads only where the student has a seat
    from handraise.memory.student import Guess, Pool, Student

STREAM_PERIODS = (30, 150)
"""A stream's calibration may differ over its latest so many lessons, which is how it follows a drift."""


@dataclass(frozen=True, slots=True)
class RunConfig:
    """All that deciding needs besides the episodes. It is stored, so that `inbox` can decide too."""

    name: str
    """The file's, or empty."""
    stream: bool
    scope: str
    tasks: tuple[Task, ...]
    team: str
    """Names the members, their adapters and the tasks. A policy is learned for one team."""
    policy: str
    aim: Aim
    paper: bool = False
    frozen: bool = False
    memory: bool = True
    has_expert: bool = True
    student: bool = False
    embeds: bool = False
    recalls: bool = False
    """Some agent is shown similar cases."""
    wave: int | None = None
    daily_asks: int | None = None
    seed: int = 0
    parts: int = 1
    """A long file is worked in so many batches, which share its audits and its waves."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    policy: Policy
    known: Mapping[str, Known]
    learned: Learned
    student: Student | None = None

    def kind(self, question: Question) -> Kind:
        return self.known[task_of(question)].kind


class Job:
    def __init__(
        self, home: Home, terms: RunConfig, policy: Policy | None = None, scope: str | None = None
    ) -> None:
        """The value policy is not given, since it is whatever has been learned.

        `scope` is that of the questions, where it is an end user's and the terms are their API key's.
        """
        self.scope = terms.scope if scope is None else scope
        self.home, self.terms, self._policy = home, terms, policy
        self.learns_policy = policy is None and terms.policy == "value"
        self.learner = home.learner(terms.team)
        self.tasks = {task.name: task for task in terms.tasks}
        self.knowledge = {task.name: home.knowledge(self.scope, task) for task in terms.tasks}
        self._general = {task.name: home.knowledge(GENERAL, task) for task in terms.tasks}
        self._pool: Pool | None = None
        self.places: dict[str, int] = {}
        """Where each question's text stands in the student's pool."""

    def kinds(self) -> dict[str, Kind]:
        return {name: knowledge.current_kind() for name, knowledge in self.knowledge.items()}

    def gather(self, states: Sequence[State]) -> None:
        """Let the student see all of a file's questions, since it learns from the unanswered ones too."""
        from handraise.memory.student import Pool

        self._pool, self.places = None, {}
        vectors = {brief(s.question).full_text: s.embedding for s in states if STUDENT in s.seats}
        if len(vectors) > 1:
            self._pool = Pool(list(vectors), np.array(list(vectors.values())))
            self.places = {text: place for place, text in enumerate(vectors)}

    def snapshot(self, *, force: bool = False, cases: bool = True) -> Snapshot:
        """Learn from whatever has been answered since the last one. Solved `cases` can stay on disk."""
        terms, known = self.terms, {name: Known(kind) for name, kind in self.kinds().items()}
        for name, general in self._general.items() if cases else ():
            known[name] = replace(self._known(self.knowledge[name]), general=self._known(general).cases)
        kinds = {self.tasks[name].kind: each.kind for name, each in known.items()}
        learned = self.learn(kinds, force)
        policy = self._policy or Together(ValuePolicy(learned.model))
        student = None
        for task in terms.tasks:
            if terms.student and task.kind == "label":
                student = self._student(task, force)
        return Snapshot(PaperProtocol(policy, terms.seed) if terms.paper else policy, known, learned, student)

    def learn(self, kinds: Mapping[str, Kind], force: bool) -> Learned:
        return self.learner.now(kinds, value=self.learns_policy, fit=not self.terms.frozen, force=force)

    def ledger(self, batch: str, summed: Callable[[], Ledger]) -> Ledger:
        """A busy service does not sum a stream's ledger anew for each question."""
        return summed()

    def _known(self, knowledge: Knowledge) -> Known:
        return knowledge.now(self.terms.embeds and self.terms.memory)

    def _student(self, task: Task, force: bool) -> Student | None:
        return self.knowledge[task.name].student(self._pool, self._learns_through())

    def keep(self) -> Version | None:
        """Store what was learned."""
        if self.terms.frozen:
            return None
        with self.home.database.read() as connection:
            last = questions.last_answer(connection)
        self.home.database.remember("learned through", last)
        return self.learner.save()

    def consult_student(self, snapshot: Snapshot, states: Sequence[State]) -> list[State]:
        """The states with the student's present guesses, where it has a seat."""
        seated = [i for i, state in enumerate(states) if state.seats and state.seats[0].free]
        if not seated:
            return list(states)
        texts, student = [brief(states[i].question).full_text for i in seated], snapshot.student
        guesses: Sequence[Guess | None] = [None] * len(seated)
        if student and self._pool:
            guesses = student.guess_pool([self.places[text] for text in texts])
        elif student:
            guesses = student.guess(texts, np.array([states[i].embedding for i in seated]))
        kind, renewed = snapshot.kind(states[seated[0]].question), list(states)
        for i, guess in zip(seated, guesses, strict=True):
            renewed[i] = with_guess(states[i], guess, kind)
        return renewed

    def calibration(self, learned: Learned, batch: str) -> Calibration:
        graded, through = learned.graded, self._learns_through()
        usable = np.array([through is None or g.answer <= through for g in graded], bool)
        if self.learns_policy and learned.held_out is not None:
            confidence, right = learned.held_out.confidence, learned.held_out.right
        else:
            usable &= np.array([g.policy == self.terms.policy for g in graded], bool)
            confidence, right = (
                np.array([g.estimate for g in graded]),
                np.array([g.took_right for g in graded], bool),
            )
        age = np.arange(usable.sum())[::-1]
        if self.terms.stream:
            recent = [age < period for period in STREAM_PERIODS]
        else:
            recent = [np.array([run_of(g.batch) == run_of(batch) for g in graded], bool)[usable]]
        if not self.terms.student:
            return Calibration(Evidence(confidence[usable], right[usable], recent=recent))
        likeness = 1 - age / max(len(age), 1)  # of the student that was asked about to the present one
        return of_student(Evidence(confidence[usable], right[usable], likeness, recent))

    def _learns_through(self) -> int | None:
        """A frozen job fits nothing to the answers after this one."""
        return self.home.database.fact("learned through", 0) if self.terms.frozen else None
