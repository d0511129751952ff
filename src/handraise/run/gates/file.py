"""A file is ranked as a whole and asked in waves, since each wave's answers spare some later asks."""

import math
from collections.abc import Collection

import numpy as np

from handraise.policy import gate, waves
from handraise.run.batch import Batch
from handraise.run.gates.base import Decisions, Gate, Situation
from handraise.run.gates.decisions import DecisionBuilder, rank
from handraise.run.ledgers import ledger_of
from handraise.run.student import text_for_student
from handraise.store import episodes
from handraise.store.database import Connection

LEAST_TO_RANK = 200
"""While a file is still being drafted, fewer verdicts than this say too little of the rest."""
SAFE_ERROR = 0.05
"""Without a target: the worst-case error of what is released while the student waits for answers."""


def outstanding(connection: Connection, run: str, passed_over: Collection[str] = ()) -> int:
    """The open tickets that hold a file's next wave back. Skipped ones do not, until there are many."""
    is_skipped = episodes.open_tickets(connection, run)
    if len(is_skipped) >= waves.LARGEST_FOR_PEOPLE:
        return len(is_skipped)
    return sum(not (skipped or key in passed_over) for key, skipped in is_skipped.items())


class FileGate(Gate):
    def __init__(self, batch: Batch, people: bool) -> None:
        super().__init__(batch)
        config, self._people = self._config, people
        self._in_waves = config.learns_from_answers and (
            config.learns_policy or bool(self._aim.target_accuracy)
        )
        self._releases_at_once = self._has_plain_cost and not (config.student and config.learns_from_answers)
        """No verdict depends on the others."""

    @property
    def drafts_between_rulings(self) -> int | None:
        rules_early = self._in_waves or self._releases_at_once
        return max(LEAST_TO_RANK, len(self._batch.episodes) // 20) if rules_early else None

    def decide(self, situation: Situation) -> Decisions:
        held, snapshot, config = situation.held, situation.snapshot, self._config
        can_rank = self._releases_at_once or (self._in_waves and len(held) >= LEAST_TO_RANK)
        if situation.drafting and not can_rank:
            return Decisions({})

        with self._batch.home.database.read() as connection:
            ledger = ledger_of(episodes.totals_of_batch(connection, self._batch.id))
            population = ledger.count + sum(episode.copies for episode in held)
            room = self._room(connection, population / 2 if situation.drafting else population)
            today = config.caps.left_today(connection)
            out = outstanding(connection, config.id, situation.passed_over)
        dice = self._dice(ledger.count, len(held))
        ranking, audits_due = rank(held, snapshot, dice), int(min(self._audits_due(population), room))
        ruling = gate.rule(self._aim, ranking, ledger, room - audits_due)
        audits_due = min(audits_due, len(held) - ruling.needed)
        decisions, opened = DecisionBuilder(held, ranking, ruling), 0

        if self._releases_at_once:
            whole_file = config.parts * sum(episode.copies for episode in self._batch.episodes.values())
            share = self._aim.audit_share(whole_file) if config.learns_from_answers else 0
            opened += decisions.release_or_audit(ruling.sure, share, snapshot, dice)

        asks, audits, size = len(ruling.wanted), audits_due, math.inf
        if self._in_waves:
            size = config.wave or waves.wave_size(len(snapshot.learned.graded), self._people)
            free = int(min(size - out, room)) if out <= size / 2 else 0
            asks, audits = waves.compose(
                self._aim,
                ranking,
                ledger,
                ruling,
                free,
                audits_due,
                early=situation.drafting,
                student=config.student,
            )
        chosen = _most_instructive(situation, ruling.wanted.tolist(), asks)
        others = np.setdiff1d(ranking.order[ruling.needed :], chosen)
        drawn = decisions.draw(ranking.audit_chances(others, audits), dice) if today else []
        opened += len(chosen) + len(drawn)

        if not (min(opened, today) or situation.drafting or situation.consulting):
            is_unfinished = bool(len(ruling.wanted) or audits_due or out > size / 5)
            self._release_rest(decisions, is_unfinished)
        decisions.hold(chosen, "budget_spent")
        decisions.ask(chosen)
        decisions.audit(drawn)
        return Decisions(decisions.made, ruling.price)

    def _release_rest(self, decisions: DecisionBuilder, is_unfinished: bool) -> None:
        """No more can be asked for now. Hold back what the outstanding answers may yet change."""
        ruling, target, config = decisions.ruling, self._aim.target_accuracy, self._config
        decisions.hold(range(len(decisions.ranking.order)))
        if is_unfinished and config.learns_from_answers and (config.student or target):
            safe = decisions.ranking.is_safe(target or 1 - SAFE_ERROR)
            decisions.release(ruling.sure[safe[ruling.sure]], "sure")
        else:
            decisions.release(ruling.sure, "sure")
            decisions.release(ruling.refused, "budget_spent")

    def _audits_due(self, population: float) -> int:
        if self._releases_at_once or not self._config.learns_from_answers:
            return 0
        parts = self._config.parts
        planned = waves.audits_planned(self._aim, population * parts) // parts
        return max(0, planned - sum(episode.reason == "audit" for episode in self._batch.episodes.values()))

    def _room(self, connection: Connection, population: float) -> float:
        """Asks left to this file: within its own share, and within what the budget leaves over all runs."""
        if self._aim.budget is None:
            return math.inf
        share = self._aim.budget * population
        own = math.ceil(share - 1e-9) if self._config.parts == 1 else math.floor(share + 1e-9)
        used = episodes.count_ticketed(connection, self._batch.id)
        return max(0, min(self._config.caps.budget_left(connection), own - used))


def _most_instructive(situation: Situation, wanted: list[int], count: int) -> list[int]:
    student, pool = situation.snapshot.student, situation.pool
    if student and pool and 0 < count < len(wanted):
        rows = [pool.row_of.get(text_for_student(situation.held[i].question)) for i in wanted]
        # Conversations that differ only in their system message share a row, and the first stands for all.
        by_row = {row: i for row, i in zip(reversed(rows), reversed(wanted), strict=True) if row is not None}
        if None not in rows:
            best = [by_row[row] for row in student.most_instructive(list(by_row), count)]
            return list(dict.fromkeys([*best, *wanted]))[:count]
    return wanted[:count]
