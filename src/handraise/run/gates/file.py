"""A file is ranked as a whole and asked in waves, since each wave's answers spare some later asks."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from handraise.inbox.experts.base import Expert, is_person
from handraise.learning.learner import Snapshot
from handraise.policy import gate, waves
from handraise.policy.gate import Indexes, Ranking
from handraise.policy.trust import CONFIDENT, cover
from handraise.run.approved import withheld_wording
from handraise.run.batch import Batch
from handraise.run.episode import Episode
from handraise.run.gates.base import Decisions, Gate, Situation
from handraise.run.gates.decisions import DecisionBuilder, rank, vectors_of
from handraise.run.gates.recall import Bars, bars_of_file, share_to_verify_all
from handraise.run.gates.slips import Suspects, suspects
from handraise.run.ledgers import ledger_of
from handraise.run.student import text_for_student
from handraise.store import episodes, tickets
from handraise.store.database import Connection

LEAST_TO_RANK = 200
"""While a file is still being drafted, fewer verdicts than this say too little of the rest."""
LEAST_WHILE_TRAINING = 50
"""The same where a new adapter will soon draft them again, or spare their drafts."""
MOST_TO_COVER = 1_500
FIRST_DRAFTS, FIRST_LESSONS = 75, 75
"""Beside a student, so many questions are drafted for each wave, until so many are graded."""
MOST_ASKED_AGAIN = 50
"""In one wave."""
SAFE_ERROR = 0.05
"""Without a target: the worst-case error of what is released while the student waits for answers."""


def outstanding(is_skipped: Mapping[str, bool], passed_over: Collection[str] = ()) -> int:
    """The open tickets that hold a file's next wave back. Skipped ones do not, until there are many."""

    if len(is_skipped) >= waves.LARGEST_FOR_PEOPLE:
        return len(is_skipped)
    return sum(not (skipped or key in passed_over) for key, skipped in is_skipped.items())


class FileGate(Gate):
    def __init__(self, batch: Batch, expert: Expert | None) -> None:
        super().__init__(batch)
        config, self._people = self._config, is_person(expert)
        self._looks_for_slips = (
            config.earns_trust and self._aim.has_target and not getattr(expert, "repeats", 0)
        )
        self._holds_drafts_back = bool(expert) and config.leans_on_student and config.learns_from_answers
        """The first waves show what a model's vote is worth, before it is bought for the whole file."""
        changes_verdicts = config.learns_policy or config.earns_trust or self._aim.has_target
        self._in_waves = config.learns_from_answers and changes_verdicts
        self._releases_at_once = self._has_plain_cost and not (
            self._aim.has_target or (config.leans_on_student and config.learns_from_answers)
        )
        """No verdict depends on the others."""
        self._least_to_rank = LEAST_WHILE_TRAINING if config.trains_weights else LEAST_TO_RANK

    def drafts_between_rulings(self, snapshot: Snapshot) -> int | None:
        if self._holds_drafts_back and len(snapshot.learned.graded) < FIRST_LESSONS:
            return max(FIRST_DRAFTS, 2 * (self._config.wave or 0))
        rules_early = self._in_waves or self._releases_at_once
        return max(self._least_to_rank, len(self._batch.episodes) // 20) if rules_early else None

    def decide(self, situation: Situation) -> Decisions:
        held, snapshot, config = situation.held, situation.snapshot, self._config
        least = min(self._least_to_rank, FIRST_DRAFTS) if self._holds_drafts_back else self._least_to_rank
        can_rank = self._releases_at_once or (self._in_waves and len(held) >= least)
        if situation.drafting and not can_rank:
            return Decisions({})

        slips = suspects(self._batch, snapshot) if self._looks_for_slips else Suspects([], 0.0)
        with self._batch.home.database.read() as connection:
            ledger = ledger_of(episodes.totals_of_batch(connection, self._batch.id))
            ledger = replace(
                ledger, errors=ledger.errors + slips.errors, variance=ledger.variance + slips.errors
            )
            population = ledger.count + sum(episode.copies for episode in held)
            room = self._room(connection, population / 2 if situation.drafting else population)
            today = config.caps.left_today(connection)
            out = outstanding(episodes.open_tickets(connection, config.id), situation.passed_over)
            earlier_audits = episodes.count_earlier_audits(connection, config.id)
            again = self._not_yet_asked(connection, slips.episodes)[: int(min(room, today, MOST_ASKED_AGAIN))]
        room, today = room - len(again), today - len(again)
        dice = self._dice(ledger.count, len(held))
        bars = bars_of_file(self._batch, held, snapshot)
        ranking = rank(held, config, snapshot, dice, bars=bars)
        planned, to_verify = self._audits_due(population, earlier_audits, bars)
        ruling = gate.rule(self._aim, ranking, ledger, room - min(planned, room))
        # Where the budget cannot pay for both, asking what is unsure goes before verifying the rest.
        spare = room - len(ruling.wanted) - len(ruling.refused)
        audits_due = int(min(max(planned, min(to_verify, spare)), room, len(held) - ruling.needed))
        decisions, opened = DecisionBuilder(held, ranking, ruling, self._aim), 0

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
                student=config.leans_on_student,
            )
        chosen = self._choose(situation, ranking, ruling.wanted, asks)
        others = np.setdiff1d(ranking.order[ruling.needed :], chosen)
        teach = config.leans_on_student and bool(self._aim.target_accuracy)
        chances = ranking.audit_chances(others, audits, evenly=to_verify > 0, teach=teach)
        drawn = decisions.draw(chances, dice) if today else []
        due = self._due_for_check(situation, ruling.sure)[: int(min(size, room, today, len(held)))]
        opened += len(chosen) + len(drawn) + len(due)

        if not (min(opened, today) or again or situation.drafting or situation.consulting):
            is_unfinished = bool(len(ruling.wanted) or audits_due or out > size / 5)
            is_unverified = bool(self._aim.has_target and (audits_due or self._audits_are_out()))
            self._release_rest(decisions, is_unfinished or is_unverified, is_unverified)
        decisions.hold(chosen, "budget_spent")
        decisions.ask(chosen)
        decisions.audit(drawn)
        decisions.check(due)
        return Decisions(decisions.made, ruling.price, again)

    def _not_yet_asked(self, connection: Connection, keys: Sequence[str]) -> list[str]:
        questions = self._batch.question_keys
        asked = tickets.existing(connection, [questions[key] for key in keys])
        return [key for key in keys if (ticket := asked.get(questions[key])) and ticket.closed is not None]

    def _choose(self, situation: Situation, ranking: Ranking, wanted: Indexes, count: int) -> list[int]:
        """Answers that only lack trust are checked first, a few for many. The unsure ones fill the wave."""
        trust, approved = situation.snapshot.own_record.trust, situation.snapshot.approved_record
        doubted, wanted = _one_for_each_withheld(situation.held, wanted)
        doubted, count = doubted[:count], max(0, count - len(doubted))
        checks_due = max(
            trust.checks_due, approved.trust.checks_due if approved and situation.snapshot.students else 0
        )
        is_untried = (ranking.if_trusted >= CONFIDENT) & (ranking.confidence < 0.9 * ranking.if_trusted)
        is_untried &= bool(checks_due or trust.errors_cluster)
        untried, unsure = wanted[is_untried[wanted]], wanted[~is_untried[wanted]]
        checks: list[int] = untried[: min(count, checks_due)].tolist()
        if (most := count if trust.errors_cluster else len(checks)) and len(untried) and self._config.embeds:
            sample = untried[:: math.ceil(len(untried) / MOST_TO_COVER)]
            vectors = vectors_of([situation.held[i] for i in sample], situation.snapshot)
            checks = list(dict.fromkeys([*sample[cover(vectors, most)].tolist(), *checks]))[:most]
        return doubted + checks + _most_instructive(situation, unsure.tolist(), count - len(checks))

    def _release_rest(self, decisions: DecisionBuilder, is_unfinished: bool, is_unverified: bool) -> None:
        """No more can be asked for now. Hold back what the outstanding answers may yet change."""
        ruling, target, config = decisions.ruling, self._aim.target_accuracy, self._config
        decisions.hold(range(len(decisions.ranking.order)))
        if is_unfinished and config.learns_from_answers and (config.leans_on_student or self._aim.has_target):
            safe = decisions.ranking.is_safe(target or 1 - SAFE_ERROR) & (not is_unverified)
            decisions.release(ruling.sure[safe[ruling.sure]], "sure")
        else:
            decisions.release(ruling.sure, "sure")
            decisions.release(ruling.refused, "budget_spent")

    def _audits_are_out(self) -> bool:
        """Whether people have yet to answer a twentieth of the file's audits."""
        audits = [episode for episode in self._batch.episodes.values() if episode.reason == "audit"]
        return 20 * sum(episode.stage == "waiting" for episode in audits) > len(audits)

    def _audits_due(self, population: float, earlier: int, bars: Bars) -> tuple[int, int]:
        """Those that are still to be drawn by the plan, and to verify a target.

        The `earlier` ones were drawn from the same file under another aim.
        """
        if self._releases_at_once or not self._config.learns_from_answers:
            return 0, 0
        parts, reasons = self._config.parts, Counter[str | None]()
        for episode in self._batch.episodes.values():
            reasons[episode.reason if episode.source != "memory" else "unsure"] += 1
        planned = waves.audits_planned(self._aim, population * parts) // parts
        unseen = len(self._batch.episodes) - reasons["unsure"]
        to_verify = max(
            self._aim.audits_to_verify(unseen), math.ceil(unseen * share_to_verify_all(bars.values()))
        )
        to_verify *= self._aim.audit_rate is None
        drawn = reasons["audit"] + earlier // parts
        return max(0, planned - drawn), max(0, to_verify - drawn)

    def _room(self, connection: Connection, population: float) -> float:
        """Asks left to this file: within its own share, and within what the budget leaves over all runs."""
        if self._aim.budget is None:
            return math.inf
        share = self._aim.budget * population
        own = math.ceil(share - 1e-9) if self._config.parts == 1 else math.floor(share + 1e-9)
        used = episodes.count_ticketed(connection, self._batch.id)
        used += sum(episode.asked_again for episode in self._batch.episodes.values())
        return max(0, min(self._config.caps.budget_left(connection), own - used))


def _one_for_each_withheld(held: Sequence[Episode], wanted: Indexes) -> tuple[list[int], Indexes]:
    """One answer may settle the doubt about an approved answer, so the other rows that need it wait."""
    first: dict[str | None, int] = {}
    withheld = [withheld_wording(held[i].state) for i in wanted]
    for i, wording in zip(wanted.tolist(), withheld, strict=True):
        first.setdefault(wording, i)
    return [i for wording, i in first.items() if wording], wanted[np.equal(withheld, None)]  # type: ignore[call-overload]


def _most_instructive(situation: Situation, wanted: list[int], count: int) -> list[int]:
    student, pool = next(iter(situation.snapshot.students.values()), None), situation.pool
    if student and pool and 0 < count < len(wanted):
        rows = [pool.row_of.get(text_for_student(situation.held[i].question)) for i in wanted]
        # Conversations that differ only in their system message share a row, and the first stands for all.
        by_row = {row: i for row, i in zip(reversed(rows), reversed(wanted), strict=True) if row is not None}
        if None not in rows:
            best = [by_row[row] for row in student.most_instructive(list(by_row), count)]
            return list(dict.fromkeys([*best, *wanted]))[:count]
    return wanted[:count]
