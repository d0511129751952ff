"""Keeps one team's lessons graded as answers arrive, refits its value policy, and stores the versions."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from handraise.learning.embeddings import Embeddings
from handraise.learning.graded import Graded, KindReader, load_graded, name_of
from handraise.learning.promotion import policy_is_better, policy_is_no_worse, rewards
from handraise.learning.student_record import beats_chance
from handraise.learning.value import MOST_LESSONS, Forecasts, fit_value, forecast
from handraise.models.judge import ModelJudge
from handraise.policy.value_model import ValueModel
from handraise.store import home_state, lessons, versions
from handraise.store.database import COMMON, Connection, Database, chunks
from handraise.store.home_state import Moment
from handraise.store.versions import Version

VERSIONS_KEPT = 20
LEAST_LESSONS = 5
LEAST_AFTER_ROLLBACK = 20
"""New lessons before a fit may replace the policy that a rollback put live."""
POLICY_PACE = 20
"""The policy is refitted once one lesson in so many is new."""
MANY_LESSONS, SLOWER = 2_000, 4
"""With more than these, a fit is slow and changes little, so it waits for so many times as many."""
AT_ONCE = 500
"""Lessons graded between two writes, so that no write is long."""


@dataclass(frozen=True, eq=False)
class Learned:
    """What a team had learned at one moment. It never changes."""

    model: ValueModel
    graded: tuple[Graded, ...] = ()
    """The latest lessons, as many as a fit takes."""
    held_out: Forecasts | None = None
    """The model's forecasts for the lessons, none made by a fit that saw its lesson."""

    @cached_property
    def student_beats_chance(self) -> bool:
        return beats_chance(each.lesson for each in self.graded)


class _Forecast(NamedTuple):
    confidence: float
    right: bool
    chances: Mapping[str, float] = {}


class _UnsavedFit(NamedTuple):
    promoted: bool
    report: dict[str, Any]
    seen: dict[str, Any]


class PolicyTrainer:
    """Under a policy other than `value` it only grades, and that evidence calibrates the policy."""

    def __init__(
        self,
        database: Database,
        embeddings: Embeddings,
        kind_reader: Callable[[], KindReader],
        judge: ModelJudge,
        team: str,
        learns_policy: bool,
    ) -> None:
        self._database, self._kind_reader, self._team = database, kind_reader, team
        self._answer_judge = judge
        self._learns_policy, self._embeddings = learns_policy, embeddings if learns_policy else None
        self._lock, self._fitting = threading.Lock(), threading.Lock()
        self._unsaved: _UnsavedFit | None
        self._last_fit: tuple[int, int]
        self._forget(Moment())

    def now(self, moment: Moment) -> Learned:
        """With the lessons that are graded at this moment, and any version that others have stored."""
        with self._lock:
            if moment != self._seen or self._can_regrade:
                self._catch_up()
            return self._learned

    def refit(self, moment: Moment, *, pace: float = POLICY_PACE) -> None:
        """Fit if one lesson in `pace` is new. Meanwhile `now` goes on giving the last policy."""
        with self._fitting:
            self.now(moment)
            with self._lock:
                before, seen, new = self._learned, self._seen, len(self._lessons_after(*self._last_fit))
                since_rollback = self._since_rollback()
            if before.held_out is None or len(before.graded) < LEAST_LESSONS or not new:
                return
            if since_rollback is not None and sum(since_rollback) < LEAST_AFTER_ROLLBACK:
                return
            if pace * new >= len(before.graded) * (SLOWER if len(before.graded) > MANY_LESSONS else 1):
                model, held_out = fit_value([each.lesson for each in before.graded])
                with self._lock:
                    if self._seen.epoch == seen.epoch:  # or else it may have seen what is now forgotten
                        self._last_fit = (seen.answer, seen.lesson)
                        self._judge(Learned(model, before.graded, held_out), before.held_out, since_rollback)

    @property
    def lessons(self) -> int:
        """How many there are, be they fitted to or too old."""
        return len(self._learned.graded) + max(0, len(self._standards) - MOST_LESSONS)

    def save(self) -> Version | None:
        """Store the latest fit as a version: live if it was promoted, else rejected."""
        with self._lock:
            if (fit := self._unsaved) is None:
                return None
            self._unsaved, payload = None, self._learned.model.to_bytes()
            with self._database.write(locks=[COMMON]) as connection:
                if home_state.epoch(connection) != self._seen.epoch:
                    return None
                version = versions.add(
                    connection, "policy", self._team, payload, fit.seen, fit.report, fit.promoted
                )
                versions.prune(connection, "policy", self._team, VERSIONS_KEPT)
                versions.set_last_fit(connection, self._team, *self._last_fit)
            self._version = version.id
            return version

    @property
    def _can_regrade(self) -> bool:
        return self._awaits_judge and self._answer_judge.is_ready

    def _forget(self, moment: Moment) -> None:
        self._seen, self._learned = Moment(moment.epoch, version=-1), Learned(ValueModel.prior())
        self._standards: lessons.Standards = {}
        self._forecasts: dict[str, _Forecast] = {}
        """The live model's held-out forecast for each lesson."""
        self._awaits_judge = False
        """Some lessons were graded while there was none."""
        self._unsaved = None
        self._version, self._last_fit = 0, (0, 0)
        self._rolled_back_after: tuple[int, int] | None = None

    def _catch_up(self) -> None:
        with self._database.read() as connection:
            if (moment := home_state.moment(connection)).epoch != self._seen.epoch:
                self._forget(moment)
            model, graded = self._learned.model, self._learned.graded
            if moment.version != self._seen.version and self._unsaved is None:
                model = self._newer_version(connection) or model
            news = lessons.gradable(connection, self._team, self._seen.answer, self._seen.lesson)
        if changed := bool(news) or self._can_regrade:
            self._standards |= news
            graded = self._grade()
        if changed or model is not self._learned.model or self._seen.version < 0:
            self._publish(model, graded)
        self._seen = moment

    def _newer_version(self, connection: Connection) -> ValueModel | None:
        self._last_fit = versions.last_fit(connection, self._team)
        self._rolled_back_after = versions.rolled_back_after(connection, self._team)
        version = versions.live(connection, "policy", self._team)
        if version is None or version.id <= self._version:
            return None
        payload, seen = versions.contents(connection, version)
        self._forecasts = {name: _Forecast(*made) for each in seen.values() for name, made in each.items()}
        self._version = version.id
        return ValueModel.from_bytes(payload)

    def _grade(self) -> tuple[Graded, ...]:
        standards = dict(sorted(self._standards.values())[-MOST_LESSONS:])
        names = {id: name_of(id, answer) for id, answer in standards.items()}
        had_judge, regrade = self._answer_judge.is_ready, self._can_regrade
        graded = {each.name: each for each in self._learned.graded if not (regrade and each.provisional)}
        if regrade:  # a forecast holds its lesson's grade
            for name in set(names.values()) - graded.keys():
                self._forecasts.pop(name, None)
        for part in chunks([id for id, name in names.items() if name not in graded], AT_ONCE):
            some = {id: standards[id] for id in part}
            graded |= {
                g.name: g for g in load_graded(self._database, some, self._kind_reader(), self._embeddings)
            }
        had_judge &= self._answer_judge.is_ready
        self._awaits_judge = not had_judge and any(each.provisional for each in graded.values())
        return tuple(graded[name] for name in names.values() if name in graded)

    def _publish(self, model: ValueModel, graded: tuple[Graded, ...]) -> None:
        held_out = None
        if self._learns_policy:
            new = [each for each in graded if each.name not in self._forecasts]
            self._forecasts |= _by_name(new, forecast(model, [each.lesson for each in new]))
            made = [self._forecasts[each.name] for each in graded]
            held_out = Forecasts(
                np.array([each.confidence for each in made], float),
                np.array([each.right for each in made], bool),
                [each.chances for each in made],
            )
        self._learned = Learned(model, graded, held_out)

    def _lessons_after(self, last_answer: int, last_lesson: int) -> set[str]:
        """The names of those that were added, corrected or taken back since."""
        return {
            name_of(id, answer)
            for id, answer in self._standards.values()
            if id > last_lesson or (answer or 0) > last_answer
        }

    def _since_rollback(self) -> list[bool] | None:
        """While a rollback holds: for each graded lesson, whether it came later."""
        if self._rolled_back_after is None:
            return None
        new = self._lessons_after(*self._rolled_back_after)
        return [each.name in new for each in self._learned.graded]

    def _judge(self, candidate: Learned, incumbent: Forecasts, since_rollback: list[bool] | None) -> None:
        """Put a fit live if it is no worse than the live policy or, after a rollback, better."""
        assert candidate.held_out is not None
        report = {
            "lessons": len(candidate.graded),
            "score": rewards(candidate.held_out).mean(),
            "before": rewards(incumbent).mean(),
            "by_gold": candidate.model.by_gold,
        }
        if (
            policy_is_no_worse(candidate.held_out, incumbent)
            if since_rollback is None
            else policy_is_better(candidate.held_out, incumbent, since_rollback)
        ):
            self._rolled_back_after = None
            self._forecasts = _by_name(candidate.graded, candidate.held_out)
            seen: dict[str, Any] = {each.question: {} for each in candidate.graded}
            for each in candidate.graded:
                if not each.provisional:
                    seen[each.question][each.name] = self._forecasts[each.name]
            self._unsaved = _UnsavedFit(True, report, seen)
            self._publish(candidate.model, self._learned.graded)
        elif self._unsaved is None:
            self._unsaved = _UnsavedFit(False, report, {})


def _by_name(graded: Sequence[Graded], made: Forecasts) -> dict[str, _Forecast]:
    each_made = map(_Forecast, made.confidence.tolist(), made.right.tolist(), made.chances)
    return dict(zip((each.name for each in graded), each_made, strict=True))
