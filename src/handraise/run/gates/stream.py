"""A single question is decided at once, as one among the stream's latest."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from handraise.home import Home
from handraise.policy import gate
from handraise.policy.ledger import Ledger
from handraise.run.gates.base import Decisions, Gate, Situation
from handraise.run.gates.decisions import DecisionBuilder, EarlierVerdicts, rank
from handraise.run.gates.recall import share_to_verify_all
from handraise.run.ledgers import STREAM_WINDOW, ledger_of, totals_of
from handraise.store import episodes
from handraise.store.database import Connection
from handraise.store.home_state import Moment

RECOUNT_PACE = 100
"""A stream's past is read again after any answer, or once one episode in so many is new."""


class _Past(NamedTuple):
    epoch: int
    last_answer: int
    last_episode: int
    ledger: Ledger
    recent: EarlierVerdicts


_PASTS = WeakKeyDictionary[Home, dict[str, _Past]]()


class StreamGate(Gate):
    def decide(self, situation: Situation) -> Decisions:
        snapshot = situation.snapshot
        with self._batch.home.database.read() as connection:
            room = self._config.caps.budget_left(connection)
            *_, ledger, recent = self._past(connection, snapshot.moment)
        dice = self._dice(ledger.count, snapshot.moment.lesson)
        ranking = rank(situation.held, self._config, snapshot, dice, recent)
        ruling = gate.rule_stream(self._aim, ranking, ledger, room)

        decisions, this = DecisionBuilder(situation.held, ranking, ruling, self._aim), [0]
        if self._config.shadow:
            drawn = decisions.draw(np.array([self._graded_share(ledger.count)]), dice)
            decisions.release(this, "shadow")
            decisions.audit(drawn)
        elif 0 in ruling.sure:
            labels = snapshot.labels
            to_verify = share_to_verify_all(labels.bars.values(), STREAM_WINDOW / max(labels.population, 1))
            share = self._aim.audit_share(ledger.count, to_verify) if self._config.learns_from_answers else 0
            decisions.release_or_audit(this, share, snapshot, dice)
            decisions.check(self._due_for_check(situation, this))
        else:
            decisions.release(this, "budget_spent")
            if 0 in ruling.wanted:
                decisions.ask(this)
        return Decisions(decisions.made, round(20 * ruling.price) / 20)

    def _graded_share(self, count: float) -> float:
        """In shadow mode every reply has the same chance of a grade, whatever the team thinks of it."""
        if self._aim.audit_rate is not None:
            return self._aim.audit_rate
        return min(0.5, max(0.02, 4 / math.sqrt(count + 1))) * self._config.has_expert

    def _past(self, connection: Connection, moment: Moment) -> _Past:
        pasts, last_episode = _PASTS.setdefault(self._batch.home, {}), episodes.last_id(connection)
        last = pasts.get(self._batch.id)
        if (
            last is None
            or (last.epoch, last.last_answer) != (moment.epoch, moment.answer)
            or RECOUNT_PACE * (last_episode - last.last_episode) >= last.ledger.count
        ):
            ledger = ledger_of(totals_of(connection, self._config))
            recent = EarlierVerdicts.of(episodes.recent_verdicts(connection, self._batch.id, gate.HORIZON))
            last = pasts[self._batch.id] = _Past(moment.epoch, moment.answer, last_episode, ledger, recent)
        return last
