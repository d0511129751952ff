"""Grades a team's lessons as answers arrive, refits its value policy, and keeps the versions."""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import Connection

from handraise.kinds.base import Kind
from handraise.learning.promotion import policy_is_no_worse, rewards
from handraise.learning.value import MOST_LESSONS, Forecasts, fit_value, forecast
from handraise.policy.value import ValueModel
from handraise.questions.types import digest
from handraise.store import lessons, questions, versions
from handraise.store.database import Database, chunks, get_fact, set_fact
from handraise.store.versions import Version
from handraise.team.knowing.knowledge import Embeddings, Fit
from handraise.team.knowing.marking import STATE, Graded, Standards, in_full, name_of, outlines

__all__ = ["STATE", "Learned", "Learner"]

VERSIONS_KEPT = 20
LEAST_LESSONS = 5
AT_ONCE = 500
"""Lessons graded between two writes, so that no write is long."""


@dataclass(frozen=True, slots=True)
class Learned:
    """What a team had learned at one moment. It never changes."""

    model: ValueModel
    graded: tuple[Graded, ...] = ()
    """The latest lessons, as many as a fit takes."""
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
        self._last_fit, self.fits = Fit(), 0
        self._version, self._keeps_states = 0, False
        self._unsaved: tuple[bool, dict[str, Any], dict[str, Any]] | None = None

    def now(
        self, kinds: Mapping[str, Kind], *, value: bool, fit: bool, force: bool = False, follow: bool = False
    ) -> Learned:
        """Catch up with the store. With `value`, forecast the lessons; with `fit`, learn from them too.

        To `follow` is to take up the versions that others store, and to load no state that they have seen.
        """
        with self._lock:
            with self._database.read() as connection:
                if (epoch := get_fact(connection, "epoch", 0)) != self._epoch:
                    self._start(connection, epoch)
                is_newer = follow and self._unsaved is None and self._take_live(connection)
                pulse = (questions.last_answer(connection), lessons.last_lesson(connection))
                news = lessons.gradable(connection, self.team, *self._pulse) if pulse != self._pulse else {}
            if news or is_newer or self._pulse == (-1, -1) or not (follow or self._keeps_states):
                self._standards |= news
                standards = dict(sorted(self._standards.values())[-MOST_LESSONS:])
                whole = self._keeps_states or not follow
                self._learned = Learned(self._learned.model, self._grade(standards, kinds, value, whole))
                self._keeps_states = whole
                self._contents = digest([g.name for g in self._learned.graded] * whole)
            self._pulse = pulse
            if value and self._learned.held_out is None:
                self._learned = replace(self._learned, held_out=self._forecasts())
                if not self._keeps_states:
                    bare = (replace(g, lesson=None) if g.lesson else g for g in self._learned.graded)
                    self._learned = replace(self._learned, graded=tuple(bare))
            changed = self._contents != self._fitted_on and len(self._learned.graded) >= LEAST_LESSONS
            if value and fit and changed and (force or self._last_fit.is_stale(self.lessons)):
                began = time.monotonic()
                self._refit()
                self._last_fit, self.fits = Fit.since(began, self.lessons), self.fits + 1
            return self._learned

    @property
    def lessons(self) -> int:
        """How many there are, be they fitted to or too old."""
        return len(self._learned.graded) + max(0, len(self._standards) - MOST_LESSONS)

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
            self._version = version.id
            return version

    def _start(self, connection: Connection, epoch: int) -> None:
        self._epoch, self._pulse, self._learned = epoch, (-1, -1), Learned(ValueModel.prior())
        self._fitted_on = get_fact(connection, f"fitted {self.team}")
        self._last_fit, self._unsaved, self._standards, self._seen, self._version = Fit(), None, {}, {}, 0
        self._take_live(connection)

    def _take_live(self, connection: Connection) -> bool:
        """Returns whether a newer version was live."""
        version = versions.live(connection, "policy", self.team)
        if version is None or version.id <= self._version:
            return False
        payload, seen = versions.contents(connection, version)
        self._learned = Learned(ValueModel.from_bytes(payload), self._learned.graded)
        self._seen = {name: tuple(made) for forecasts in seen.values() for name, made in forecasts.items()}
        self._version, self._fitted_on = version.id, get_fact(connection, f"fitted {self.team}")
        return True

    def _grade(
        self, standards: Standards, kinds: Mapping[str, Kind], value: bool, whole: bool
    ) -> tuple[Graded, ...]:
        names = {id: name_of(id, answer) for id, answer in standards.items()}
        wanted = {name for name in names.values() if whole or (value and name not in self._seen)}
        graded = {g.name: g for g in self._learned.graded if g.lesson or g.name not in wanted}
        plain = {id: standards[id] for id, name in names.items() if name not in graded and name not in wanted}
        graded.update((g.name, g) for g in outlines(self._database, plain))
        for part in chunks([id for id, name in names.items() if name not in graded], AT_ONCE):
            some, embeddings = {id: standards[id] for id in part}, self._embeddings if value else None
            graded.update((g.name, g) for g in in_full(self._database, some, kinds, embeddings))
        return tuple(graded[name] for name in names.values() if name in graded)

    def _forecasts(self) -> Forecasts:
        new = [g for g in self._learned.graded if g.name not in self._seen]
        self._note(new, forecast(self._learned.model, [g.lesson for g in new if g.lesson]))
        made = np.array([self._seen[g.name] for g in self._learned.graded], float).reshape(-1, 2)
        return Forecasts(made[:, 0], made[:, 1].astype(bool))

    def _note(self, graded: Sequence[Graded], made: Forecasts) -> None:
        pairs = zip(made.confidence.tolist(), made.right.tolist(), strict=True)
        self._seen.update(zip((g.name for g in graded), pairs, strict=True))

    def _refit(self) -> None:
        graded, incumbent = self._learned.graded, self._learned.held_out
        assert incumbent is not None
        model, held_out = fit_value([g.lesson for g in graded if g.lesson])
        self._fitted_on = self._contents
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
