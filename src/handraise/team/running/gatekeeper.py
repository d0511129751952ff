"""Carries the gate's rulings out on a batch: which held episodes are asked now, released, or held on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from handraise.episode.episode import Episode
from handraise.policy import gate, waves
from handraise.policy.base import Plan
from handraise.policy.gate import Indexes, Ranking, Ruling
from handraise.policy.ledger import Ledger
from handraise.store import episodes, lessons
from handraise.team.running.batch import Batch, ledger_of
from handraise.team.running.desk import TicketOpener
from handraise.team.running.job import Job, Snapshot
from handraise.team.running.sitting import Sitting, settle

LEAST_TO_RANK = 200
"""While a file is still being drafted, fewer verdicts than this say too little of the rest."""
SAFE_ERROR = 0.05
"""Without a target: the worst-case error of what is released while the student waits for answers."""


@dataclass(frozen=True, slots=True)
class Outlook:
    drafting: bool
    """More verdicts will come."""
    calling: bool
    """Some answers will come soon."""
    out: int
    """Tickets that have no answer yet."""


class Gatekeeper:
    def __init__(self, job: Job, batch: Batch, desk: TicketOpener, people: bool) -> None:
        self._job, self._batch, self._desk, self._people = job, batch, desk, people
        terms = self._terms = job.terms
        aim = self._aim = terms.aim
        first, decided = desk.key[batch.episodes[0]], len(batch.at("answered", "waiting"))
        self._dice = np.random.default_rng([terms.seed, int(first[:8], 16), decided])
        self._learns = terms.has_expert and not terms.frozen and not terms.paper
        self.in_waves = self._learns and (job.learns_policy or bool(aim.target_accuracy))
        plain_cost = aim.defer_cost is not None and aim.budget is None
        self.eager = not terms.has_expert or (plain_cost and not (terms.student and self._learns))
        """No verdict depends on the others, so a sure one is released at once."""
        self.price = aim.cost if terms.has_expert else 1.0
        if terms.stream and terms.has_expert and not plain_cost:
            self.price = batch.database.fact(f"price {batch.id}", self.price)

    def decide(self, snapshot: Snapshot, outlook: Outlook) -> None:
        if not (held := self._batch.at("held")):
            return
        if self._terms.paper:
            self._follow_paper(held)
        elif not self._terms.has_expert:
            self._release_all(snapshot, held)
        elif self._terms.stream:
            self._decide_stream(snapshot, held)
        elif not outlook.drafting or self.eager or (self.in_waves and len(held) >= LEAST_TO_RANK):
            self._decide_file(snapshot, held, outlook)
        self._batch.save()

    def _follow_paper(self, held: list[Episode]) -> None:
        """Agents that defer get the expert, first come first served; a finished vote is released."""
        deferring = [episode for episode in held if episode.plan and episode.plan.moves]
        for episode in deferring:
            episode.reason, episode.ask_probability = "unsure", 1.0
        for episode in self._desk.ask(deferring) if self._terms.has_expert else deferring:
            episode.stage, episode.reason = (
                "drafting",
                "budget_spent" if self._terms.has_expert else "no_expert",
            )
        for episode in held:
            if episode.plan and not episode.plan.moves:
                episode.confidence, episode.doubt = episode.plan.confidence, (1 - episode.plan.confidence) / 2
                settle(self._batch, episode, episode.reason or "sure")

    def _release_all(self, snapshot: Snapshot, held: list[Episode]) -> None:
        tolerated = 1 - self._aim.target_accuracy if self._aim.target_accuracy else self._aim.cost
        ranking = self._rank(snapshot, held)
        sitting = self._sit(held, ranking, gate.rule(gate.Aim(tolerated), ranking, Ledger(), 0))
        sitting.release(sitting.ruling.refused, "no_expert")
        sitting.release(sitting.ruling.sure, "sure")

    def _decide_stream(self, snapshot: Snapshot, held: list[Episode]) -> None:
        database, by_gold = self._batch.database, snapshot.learned.model.by_gold
        with database.read() as connection:
            recent = episodes.recent_verdicts(connection, self._batch.id, gate.HORIZON)
            room, last_lesson = self._desk.caps.budget_left(connection), lessons.last_lesson(connection)
        earlier = [
            Plan(
                take=0 if sure else None,
                confidence=sure,
                gain=gain,
                expert=min(1.0, sure + gain) if by_gold else 1.0,
            )
            for sure, gain in recent
        ]
        ranking = self._rank(snapshot, held, earlier)
        ledger = self._job.ledger(self._batch.id, partial(ledger_of, database, self._batch.id, stream=True))
        ruling = gate.rule_stream(self._aim, ranking, ledger, room)
        self._dice = np.random.default_rng([int(self._dice.integers(2**32)), int(ledger.count), last_lesson])
        sitting = self._sit(held, ranking, ruling)
        database.remember(f"price {self._batch.id}", round(20 * ruling.price) / 20)
        if 0 in ruling.sure:
            self._audit_or_release(snapshot, sitting, [0], ledger.count)
        else:
            sitting.ask([0] if 0 in ruling.wanted else [])
            sitting.release([0], "budget_spent")

    def _decide_file(self, snapshot: Snapshot, held: list[Episode], outlook: Outlook) -> None:
        self._batch.save()
        ranking, ledger = (
            self._rank(snapshot, held),
            ledger_of(self._batch.database, self._batch.id, stream=False),
        )
        population = ledger.count + ranking.copies.sum()
        room = self._room(population / 2 if outlook.drafting else population)
        parts, plans_audits = self._terms.parts, self._learns and not self.eager
        planned = waves.audits_planned(self._aim, population * parts) // parts if plans_audits else 0
        audits = int(min(max(0, planned - sum(e.reason == "audit" for e in self._batch.episodes)), room))
        sitting = self._sit(held, ranking, ruling := gate.rule(self._aim, ranking, ledger, room - audits))
        self.price = ruling.price
        if self.eager:
            whole_file = parts * sum(episode.copies for episode in self._batch.episodes)
            self._audit_or_release(snapshot, sitting, ruling.sure, whole_file)
        asks, drawn, size = len(ruling.wanted), audits, math.inf
        if self.in_waves:
            size = self._terms.wave or waves.wave_size(len(snapshot.learned.graded), self._people)
            free = int(min(size - outlook.out, room)) if outlook.out <= size / 2 else 0
            asks, drawn = waves.compose(
                self._aim,
                ranking,
                ledger,
                ruling,
                free,
                audits,
                early=outlook.drafting,
                student=self._terms.student,
            )
        chosen = self._most_instructive(snapshot, held, ruling.wanted, asks)
        others = np.setdiff1d(ranking.order[ruling.needed :], chosen)
        opened = sitting.ask(chosen) + sitting.audit(ranking.audit_chances(others, drawn))
        if not (opened or outlook.drafting or outlook.calling):
            self._release_rest(
                sitting, unfinished=bool(len(ruling.wanted) or audits or outlook.out > size / 5)
            )

    def _audit_or_release(
        self, snapshot: Snapshot, sitting: Sitting, chosen: Indexes | list[int], population: float
    ) -> None:
        sure = sitting.ruling.sure
        chances = sitting.ranking.audit_chances(
            sure, self._learns * self._aim.audit_share(population) * len(sure)
        )
        sitting.audit(chances, checks=not snapshot.learned.model.by_gold)
        sitting.release(chosen, "sure")

    def _release_rest(self, sitting: Sitting, unfinished: bool) -> None:
        """No more can be asked for now. Hold back what the outstanding answers may yet change."""
        ruling, target = sitting.ruling, self._aim.target_accuracy
        sitting.note(range(len(sitting.held)))
        if unfinished and self._learns and (self._terms.student or target):
            safe = sitting.ranking.worst_case()[ruling.sure] <= (1 - target if target else SAFE_ERROR)
            sitting.release(ruling.sure[safe], "sure")
        else:
            sitting.release(ruling.sure, "sure")
            sitting.release(ruling.refused, "budget_spent")

    def _most_instructive(
        self, snapshot: Snapshot, held: list[Episode], wanted: Indexes, count: int
    ) -> list[int]:
        best: list[int] = wanted.tolist()
        if snapshot.student and self._job.places and 0 < count < len(best):
            places = {self._job.places.get(held[i].state.question.full_text, -1): i for i in best}
            if -1 not in places:
                return [places[place] for place in snapshot.student.most_instructive(list(places), count)]
        return best[:count]

    def _room(self, population: float) -> float:
        """Asks left to this file: within its own share, and within what the budget leaves over all runs."""
        if self._aim.budget is None:
            return math.inf
        with self._batch.database.read() as connection:
            left = self._desk.caps.budget_left(connection)
        share = self._aim.budget * population
        own = math.ceil(share - 1e-9) if self._terms.parts == 1 else math.floor(share + 1e-9)
        return max(0, min(left, own - len(self._desk.ticketed)))

    def _rank(self, snapshot: Snapshot, held: list[Episode], earlier: Sequence[Plan] = ()) -> Ranking:
        verdicts = [*(episode.plan or Plan() for episode in held), *earlier]
        copies = [*(episode.copies for episode in held), *[1] * len(earlier)]
        return Ranking(verdicts, copies, self._job.calibration(snapshot.learned, self._batch.id), self._dice)

    def _sit(self, held: list[Episode], ranking: Ranking, ruling: Ruling) -> Sitting:
        return Sitting(self._batch, self._desk, self._dice, held, ranking, ruling)
