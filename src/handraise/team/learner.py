"""Grades a team's lessons as answers arrive, refits its value policy, and keeps the versions."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter
from sqlalchemy import Connection

from handraise.kinds.base import Kind
from handraise.learning import grading
from handraise.learning.lesson import Lesson
from handraise.learning.promotion import policy_is_no_worse, rewards
from handraise.learning.value import Forecasts, fit_value, forecast
from handraise.policy.state import State
from handraise.policy.value import ValueModel
from handraise.questions.types import digest
from handraise.store import lessons, questions, versions
from handraise.store.database import Database, get_fact, set_fact
from handraise.store.versions import Version
from handraise.team.knowledge import Embeddings, refit_is_due

STATE = TypeAdapter(State)
VERSIONS_KEPT = 20
LEAST_LESSONS = 5


@dataclass(frozen=True, slots=True)
class Graded:
    """A lesson, with the circumstances in which it was asked."""

    name: str
    """Changes when a correction changes the grades."""
    question: str
    answer: int
    """The id of the answer that grades it, or 0 if gold does."""
    lesson: Lesson
    batch: str
    policy: str
    estimate: float
    took_right: bool


@dataclass(frozen=True, slots=True)
class Learned:
    """What a team had learned at one moment. It never changes."""

    model: ValueModel
    graded: tuple[Graded, ...] = ()
    held_out: Forecasts | None = None
    """The model's forecasts for the lessons, none made by a fit that saw its lesson."""


class Learner:
    def __init__(self, database: Database, embeddings: Embeddings, team: str) -> None:
        self._database, self._embeddings, self.team = database, embeddings, team
        self._lock = threading.RLock()
        self._epoch, self._pulse = -1, (-1, -1)
        self._learned = Learned(ValueModel.prior())
        self._standards: lessons.Standards = {}
        self._seen: dict[str, tuple[float, bool]] = {}
        """The live model's held-out forecast for each lesson."""
        self._contents = self._fitted_on = ""
        """Name the lessons that there are, and those that the latest fit saw."""
        self._fitted, self._fitted_at, self.fits = 0, 0.0, 0
        self._unsaved: tuple[bool, dict[str, Any], dict[str, Any]] | None = None

    def now(self, kinds: Mapping[str, Kind], *, value: bool, fit: bool, force: bool = False) -> Learned:
        """Catch up with the store. With `value`, forecast the lessons; with `fit`, learn from them too."""
        with self._lock:
            with self._database.read() as connection:
                if (epoch := get_fact(connection, "epoch", 0)) != self._epoch:
                    self._start(connection, epoch)
                pulse = (questions.last_answer(connection), lessons.last_lesson(connection))
                news = lessons.gradable(connection, self.team, *self._pulse) if pulse != self._pulse else {}
            if news or self._pulse == (-1, -1):
                self._standards |= news
                standards = dict(sorted(self._standards.values()))
                self._learned = Learned(self._learned.model, self._grade(standards, kinds, value))
                self._contents = digest([g.name for g in self._learned.graded])
            self._pulse = pulse
            if value and self._learned.held_out is None:
                self._learned = replace(self._learned, held_out=self._forecasts())
            count = len(self._learned.graded)
            changed = self._contents != self._fitted_on and count >= LEAST_LESSONS
            if value and fit and changed and (force or refit_is_due(self._fitted, count, self._fitted_at)):
                self._refit()
                self.fits += 1
            return self._learned

    @property
    def by_gold(self) -> bool:
        """Whether confidence means being right by gold, rather than agreeing with the expert."""
        return self._learned.model.by_gold

    def save(self) -> Version | None:
        """Store the latest fit as a version: live if it was promoted, else rejected."""
        with self._lock:
            if self._unsaved is None:
                return None
            (promoted, report, seen), self._unsaved = self._unsaved, None
            with self._database.write() as connection:
                if get_fact(connection, "epoch", 0) != self._epoch:  # it may have seen what is now forgotten
                    return None
                payload = self._learned.model.to_bytes()
                version = versions.add(connection, "policy", self.team, payload, seen, report, promoted)
                versions.prune(connection, "policy", self.team, VERSIONS_KEPT)
                set_fact(connection, f"fitted {self.team}", self._fitted_on)
            return version

    def _start(self, connection: Connection, epoch: int) -> None:
        model, self._seen = ValueModel.prior(), {}
        if version := versions.live(connection, "policy", self.team):
            payload, seen = versions.contents(connection, version)
            model = ValueModel.from_bytes(payload)
            self._seen = {
                name: tuple(made) for forecasts in seen.values() for name, made in forecasts.items()
            }
        self._epoch, self._pulse, self._learned = epoch, (-1, -1), Learned(model)
        self._fitted_on = get_fact(connection, f"fitted {self.team}")
        self._fitted, self._unsaved, self._standards = 0, None, {}

    def _grade(
        self, standards: Mapping[int, int | None], kinds: Mapping[str, Kind], embed: bool
    ) -> tuple[Graded, ...]:
        names = {id: f"{id}/{answer}" for id, answer in standards.items()}
        graded = {g.name: g for g in self._learned.graded}
        with self._database.read() as connection:
            rows = lessons.load(connection, [id for id, name in names.items() if name not in graded])
            states = [STATE.validate_json(row.state) for row in rows]
            answers = questions.standing(connection, [state.question for state in states])
        vectors = self._embeddings.of(state.question for state in states) if embed else {}
        regraded = []
        for row, state in zip(rows, states, strict=True):
            given, grades = answers.get(row.question), row.grades
            if given is None and not row.by_gold:  # its answer was taken back
                regraded.append({"of": row.id, "grades": None, "graded_by": None, "took_right": None})
                continue
            if given and not row.by_gold and row.graded_by != given.id:
                kind = kinds[state.question.kind or ""]
                if (answer := kind.extract_trusted(given.text, state.question)) is None:
                    continue
                grades = grading.by_expert(state, answer, kind)
                took_right = row.take is not None and grades[row.take]
                regraded.append(
                    {"of": row.id, "grades": grades, "graded_by": given.id, "took_right": took_right}
                )
            lesson = Lesson(
                replace(state, embedding=vectors.get(row.question)),
                tuple(grades),
                by_gold=row.by_gold,
                expert_right=row.expert_right,
                probability=row.probability,
                decided_at=row.decided_at,
            )
            took_right = row.take is not None and grades[row.take]
            name = names[row.id]
            graded[name] = Graded(
                name,
                row.question,
                0 if row.by_gold else standards[row.id] or 0,
                lesson,
                row.batch,
                row.policy,
                row.estimate,
                took_right,
            )
        if regraded:
            with self._database.write() as connection:
                lessons.save(connection, regraded)
        return tuple(graded[name] for name in names.values() if name in graded)

    def _forecasts(self) -> Forecasts:
        new = [g for g in self._learned.graded if g.name not in self._seen]
        self._note(new, forecast(self._learned.model, [g.lesson for g in new]))
        made = np.array([self._seen[g.name] for g in self._learned.graded], float).reshape(-1, 2)
        return Forecasts(made[:, 0], made[:, 1].astype(bool))

    def _note(self, graded: Sequence[Graded], made: Forecasts) -> None:
        pairs = zip(made.confidence.tolist(), made.right.tolist(), strict=True)
        self._seen.update(zip((g.name for g in graded), pairs, strict=True))

    def _refit(self) -> None:
        graded, incumbent = self._learned.graded, self._learned.held_out
        assert incumbent is not None
        model, held_out = fit_value([g.lesson for g in graded])
        self._fitted_on, self._fitted, self._fitted_at = self._contents, len(graded), time.monotonic()
        report = {
            "lessons": len(graded),
            "score": rewards(held_out).mean(),
            "before": rewards(incumbent).mean(),
            "by_gold": model.by_gold,
        }
        if policy_is_no_worse(held_out, incumbent):
            self._learned = Learned(model, graded, held_out)
            self._note(graded, held_out)
            seen: dict[str, Any] = {g.question: {} for g in graded}
            for g in graded:
                seen[g.question][g.name] = self._seen[g.name]
            self._unsaved = (True, report, seen)
        elif self._unsaved is None:
            self._unsaved = (False, report, {})
