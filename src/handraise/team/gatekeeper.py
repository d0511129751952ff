"""Carries the gate's rulings out on a batch: which held episodes are asked now, released, or held on."""

import math
from collections.abc import Sequence

import numpy as np

from handraise.episode.episode import Episode
from handraise.policy import gate
from handraise.policy.base import Plan
from handraise.policy.calibration import Floats
from handraise.policy.gate import Indexes, Ranking, Ruling
from handraise.policy.ledger import Ledger
from handraise.policy.rewards import Costs
from handraise.policy.state import EXPERT
from handraise.questions.types import Reason
from handraise.store import episodes
from handraise.team.batch import Batch, ledger_of
from handraise.team.desk import Desk
from handraise.team.job import Job, Snapshot

FIRST_WAVE, WAVE_GROWTH, LARGEST_FOR_PEOPLE = 25, 0.15, 200
LEAST_TO_RANK = 200
"""While a file is still being drafted, fewer verdicts than this say too little of the rest."""
LEAST_AUDITS = 30
"""Of a large file under a target, whatever earlier files have shown."""
SAFE_ERROR = 0.05
"""Without a target: the worst-case error of what is released while the student waits for answers."""


class Gatekeeper:
    def __init__(self, job: Job, batch: Batch, desk: Desk, people: bool) -> None:
        self._job, self._batch, self._desk, self._people = job, batch, desk, people
        self._terms, self._aim = job.terms, job.terms.aim
        decided = len(batch.at("answered", "waiting"))
        self._dice = np.random.default_rng(
            [self._terms.seed, int(batch.id[:8], 16), decided, int(desk.key[batch.episodes[0]][:8], 16)]
        )
        self._learns = not self._terms.frozen and not self._terms.paper and self._terms.has_expert
        self.in_waves = self._learns and (job.learns_policy or bool(self._aim.target_accuracy))
        plain_cost = self._aim.defer_cost is not None and self._aim.budget is None
        self.eager = not self._terms.has_expert or (plain_cost and not (self._terms.student and self._learns))
        """No verdict depends on the others, so a sure one is released at once."""
        self.price = Costs().defer if self._aim.defer_cost is None else self._aim.defer_cost
        if not self._terms.has_expert:
            self.price = 1.0
        elif self._terms.stream and not plain_cost:
            self.price = batch.database.fact(f"price {batch.id}", self.price)

    def wave_size(self, snapshot: Snapshot) -> float:
        if not self.in_waves:
            return math.inf
        grown = max(FIRST_WAVE, int(WAVE_GROWTH * len(snapshot.learned.graded)))
        return self._terms.wave or (min(grown, LARGEST_FOR_PEOPLE) if self._people else grown)

    def decide(self, snapshot: Snapshot, *, drafting: bool, out: int, calling: bool) -> None:
        """Rule on the held episodes.

        `drafting`: more verdicts will come. `out`: tickets with no answer yet. `calling`: some come soon.
        """
        held = self._batch.at("held")
        if self._terms.paper:
            self._follow_paper(held)
        elif held:
            self._batch.save()
            decide = (
                self._decide_stream if self._terms.stream and self._terms.has_expert else self._decide_file
            )
            decide(snapshot, held, drafting, out, calling)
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
                self._settle(episode, episode.reason or "sure")

    def _decide_stream(self, snapshot: Snapshot, held: list[Episode], *_: object) -> None:
        with self._batch.database.read() as connection:
            recent = episodes.recent_verdicts(connection, self._batch.id, gate.HORIZON)
            room = self._desk.caps.budget_left(connection)
        ranking = self._rank(
            snapshot,
            held,
            [
                Plan(
                    confidence=sure,
                    gain=gain,
                    expert=min(1.0, sure + gain) if snapshot.learned.model.by_gold else 1.0,
                )
                for sure, gain in recent
            ],
        )
        ledger = ledger_of(self._batch.database, self._batch.id)
        ruling = gate.rule_stream(self._aim, ranking, ledger, room)
        self._batch.database.remember(f"price {self._batch.id}", round(ruling.price, 2))
        self._note(held, ranking, ruling)
        share = self._aim.audit_share(ledger.count) * self._learns
        chance = ranking.audit_chances(ruling.sure, share * len(ruling.sure))
        if 0 in ruling.sure:
            self._audit(snapshot, held, chance[:1], checks=True)
        elif 0 in ruling.wanted:
            self._ask(held, [0])
        self._release(held, [0], "sure" if 0 in ruling.sure else "budget_spent")

    def _decide_file(
        self, snapshot: Snapshot, held: list[Episode], drafting: bool, out: int, calling: bool
    ) -> None:
        if drafting and not self.eager and (not self.in_waves or len(held) < LEAST_TO_RANK):
            return
        ranking, ledger = self._rank(snapshot, held), ledger_of(self._batch.database, self._batch.id)
        if not self._terms.has_expert:
            tolerated = 1 - self._aim.target_accuracy if self._aim.target_accuracy else self._aim.defer_cost
            ruling = gate.rule(
                gate.Aim(Costs().defer if tolerated is None else tolerated), ranking, ledger, 0
            )
            self._note(held, ranking, ruling)
            self._release(held, ruling.refused, "no_expert")
            self._release(held, ruling.sure, "sure")
            return
        population = ledger.count + ranking.copies.sum()
        room = self._room(population / 2 if drafting else population)
        audits = 0 if self.eager else int(min(self._audits_due(population), room))
        ruling = gate.rule(self._aim, ranking, ledger, room - audits)
        self.price = ruling.price
        size = self.wave_size(snapshot)
        if self.eager:
            self._note(held, ranking, ruling)
            share = (
                self._aim.audit_share(sum(episode.copies for episode in self._batch.episodes)) * self._learns
            )
            self._audit(
                snapshot, held, ranking.audit_chances(ruling.sure, share * len(ruling.sure)), checks=True
            )
            self._release(held, ruling.sure, "sure")
        if out <= size / 2 and self._open_wave(
            snapshot, held, ranking, ledger, ruling, min(size - out, room), audits, drafting
        ):
            return
        if not drafting and not calling:
            self._note(held, ranking, ruling)
            self._release_rest(held, ranking, ruling, waiting=out > size / 5)

    def _open_wave(
        self,
        snapshot: Snapshot,
        held: list[Episode],
        ranking: Ranking,
        ledger: Ledger,
        ruling: Ruling,
        size: float,
        audits: int,
        drafting: bool,
    ) -> bool:
        """Ask the most instructive of the wanted, with a few audits; or only audits, where they save asks."""
        size = int(min(size, len(held)))
        near_the_end = (
            self._learns and not drafting and ruling.needed <= size and self._aim.audit_rate is None
        )
        if near_the_end and (count := self._paying_audits(ranking, ledger, ruling, size)):
            audits, asks = count, 0
        else:
            if len(ruling.wanted) > size or drafting:
                audits = min(audits, size // 5)
            audits = min(audits, size)
            asks = min(size - audits, len(ruling.wanted))
            if self.in_waves and not self.eager and len(ruling.wanted) > FIRST_WAVE:
                asks = min(asks, max(len(ruling.wanted) // 2, FIRST_WAVE))  # each answer may spare others
            if drafting and self._aim.target_accuracy:
                asks = min(asks, ruling.needed // 2)
        chosen = self._most_instructive(snapshot, held, ruling.wanted, asks)
        others = np.setdiff1d(ranking.order[ruling.needed :], chosen)
        chances = ranking.audit_chances(others, audits)
        self._note(held, ranking, ruling, [*chosen, *(drawn := self._draw(chances))])
        self._ask(held, chosen)
        self._ask(held, drawn, chances)
        return any(held[i].stage != "held" for i in [*chosen, *drawn])

    def _paying_audits(self, ranking: Ranking, ledger: Ledger, ruling: Ruling, size: int) -> int:
        counts = (count for count in (size // 2, size // 4) if count >= 5)
        return next((n for n in counts if gate.audits_pay(self._aim, ranking, ledger, ruling, n)), 0)

    def _most_instructive(
        self, snapshot: Snapshot, held: list[Episode], wanted: Indexes, count: int
    ) -> list[int]:
        places = (
            {self._job.places.get(held[i].state.question.full_text, -1): i for i in wanted.tolist()}
            if self._job.places
            else {}
        )
        if not snapshot.student or not 0 < count < len(places) or -1 in places:
            return wanted[:count].tolist()  # type: ignore[no-any-return]
        return [places[place] for place in snapshot.student.most_instructive(list(places), count)]

    def _release_rest(self, held: list[Episode], ranking: Ranking, ruling: Ruling, waiting: bool) -> None:
        """No more can be asked for now. Hold back what the outstanding answers may yet change."""
        unfinished = len(ruling.wanted) > 0 and (self._terms.student or self._aim.target_accuracy)
        if self._learns and (unfinished or (waiting and self._terms.student)):
            tolerated = 1 - self._aim.target_accuracy if self._aim.target_accuracy else SAFE_ERROR
            self._release(held, ruling.sure[ranking.worst_case()[ruling.sure] <= tolerated], "sure")
        else:
            self._release(held, ruling.sure, "sure")
            self._release(held, ruling.refused, "budget_spent")

    def _room(self, population: float) -> float:
        """Asks left to this file: within its own share, and within what the budget leaves over all runs."""
        if self._aim.budget is None:
            return math.inf
        with self._batch.database.read() as connection:
            left = self._desk.caps.budget_left(connection)
        return max(0, min(left, math.ceil(self._aim.budget * population - 1e-9) - len(self._desk.ticketed)))

    def _audits_due(self, population: float) -> int:
        if not self._learns:
            return 0
        if self._aim.target_accuracy and self._aim.audit_rate is None:
            planned = min(LEAST_AUDITS, population * min(0.05, (self._aim.budget or 1) / 10))
        else:
            planned = self._aim.audit_share(population) * population
        return max(0, int(planned) - sum(episode.reason == "audit" for episode in self._batch.episodes))

    def _rank(self, snapshot: Snapshot, held: list[Episode], earlier: Sequence[Plan] = ()) -> Ranking:
        verdicts = [*(episode.plan or Plan() for episode in held), *earlier]
        copies = [*(episode.copies for episode in held), *[1] * len(earlier)]
        return Ranking(verdicts, copies, self._job.calibration(snapshot.learned, self._batch.id), self._dice)

    def _note(
        self, held: list[Episode], ranking: Ranking, ruling: Ruling, only: Sequence[int] | None = None
    ) -> None:
        doubts = ranking.doubts(np.concatenate([ruling.sure, ruling.refused]))
        for i in range(len(held)) if only is None else only:
            held[i].confidence, held[i].doubt = float(ranking.confidence[i]), float(doubts[i])
            held[i].price = ruling.price

    def _draw(self, chances: Floats) -> list[int]:
        """Systematic sampling: each is drawn with exactly its chance, and their number hardly varies."""
        order = self._dice.permutation(len(chances))
        passed = np.floor(np.concatenate([[0], np.cumsum(chances[order])]) + self._dice.random())
        return order[np.diff(passed) > 0].tolist()  # type: ignore[no-any-return]

    def _audit(self, snapshot: Snapshot, held: list[Episode], chances: Floats, checks: bool) -> None:
        for episode, chance in zip(held, chances.tolist(), strict=True):
            episode.ask_probability = chance
        self._ask(held, self._draw(chances), chances, checks and not snapshot.learned.model.by_gold)

    def _ask(
        self, held: list[Episode], chosen: Sequence[int], chances: Floats | None = None, checks: bool = False
    ) -> None:
        for i in chosen:
            held[i].reason, held[i].ask_probability = (
                ("unsure", 1.0) if chances is None else ("audit", float(chances[i]))
            )
        for episode in self._desk.ask([held[i] for i in chosen], checks=checks):
            episode.reason, episode.ask_probability = "budget_spent" if chances is None else None, 0.0

    def _release(self, held: list[Episode], chosen: Indexes | Sequence[int], reason: Reason) -> None:
        for i in chosen:
            if held[i].stage == "held":
                self._settle(held[i], reason)

    def _settle(self, episode: Episode, reason: Reason) -> None:
        episode.reason, taken = reason, episode.taken
        if taken is None:
            cause = "the budget is spent" if reason == "budget_spent" else "no expert was asked"
            episode.stage, episode.error = "failed", f"no answer found: no draft holds one, and {cause}"
        else:
            episode.stage, episode.source = "answered", "expert" if taken.member == EXPERT else "team"
        self._batch.changed.add(episode)
