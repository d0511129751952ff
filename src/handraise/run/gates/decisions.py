"""Turns a ruling on ranked verdicts into decisions about their episodes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from handraise.kinds.tool import UNQUOTED
from handraise.learning.learner import Snapshot
from handraise.learning.memory.cases import Vector
from handraise.policy.base import Plan
from handraise.policy.calibration import Floats, SideBySide
from handraise.policy.gate import Aim, Ranking, Ruling
from handraise.policy.rationale import Action, Need, rationale_of
from handraise.policy.state import AMISS
from handraise.policy.tools import MustAsk, ToolRecord, tools_in
from handraise.policy.trust import UNEARNED, Earned, Neighbourhoods
from handraise.questions.types import Reason
from handraise.run.approved import is_outvoted
from handraise.run.config import RunConfig
from handraise.run.episode import Episode
from handraise.run.events import Assessment, Held, Released
from handraise.run.gates.base import Ask, Decision
from handraise.run.gates.recall import Bars, stakes_of
from handraise.store.database import Stored, chunks

OUTVOTED = 0.3
"""The share of a confidence that stands where a draft is amiss, or no model gave the student's choice."""


@dataclass(frozen=True, slots=True)
class EarlierVerdicts:
    """A stream's latest, as columns."""

    plans: Sequence[Plan] = ()
    plans_by_gold: Sequence[Plan] = ()
    """Where the expert is not taken to be always right."""
    shift: Sequence[float] = ()
    support: Sequence[float] = ()
    wordings: Sequence[str | None] = ()
    must_ask: Sequence[MustAsk | None] = ()

    @classmethod
    def of(cls, rows: Sequence[Stored]) -> "EarlierVerdicts":
        if not rows:
            return cls()
        _, estimates, gains, *columns = zip(*rows, strict=True)
        pairs = list(zip(estimates, gains, strict=True))
        plans = [Plan((), 0 if estimate else None, estimate, gain) for estimate, gain in pairs]
        by_gold = [Plan((), p.take, p.confidence, p.gain, min(1.0, p.confidence + p.gain)) for p in plans]
        return cls(plans, by_gold, *columns)

    def __len__(self) -> int:
        return len(self.plans)


NONE_EARLIER = EarlierVerdicts()


def rank(
    held: Sequence[Episode],
    config: RunConfig,
    snapshot: Snapshot,
    dice: np.random.Generator,
    earlier: EarlierVerdicts = NONE_EARLIER,
    bars: Bars | None = None,
) -> Ranking:
    """A stream's ranking goes on with its `earlier`, stored verdicts. A file sets its own `bars`."""
    local, by_gold = Neighbourhoods.empty(len(held)), snapshot.learned.model.by_gold
    own, approved = snapshot.own_record, snapshot.approved_record
    if own.trust.uses_vectors:
        parts = [own.trust.around(vectors_of(part, snapshot)) for part in chunks(held, 2000)]
        local = Neighbourhoods(*map(np.concatenate, zip(*parts, strict=True)))
    local = Neighbourhoods(np.append(local.shift, earlier.shift), np.append(local.support, earlier.support))
    verdicts = [episode.plan or Plan() for episode in held]
    verdicts += earlier.plans_by_gold if by_gold else earlier.plans
    copies = [*(episode.copies for episode in held), *[1] * len(earlier)]
    answers = [
        *(taken.answer if (taken := episode.taken) else None for episode in held),
        *[None] * len(earlier),
    ]
    earned = own.trust.earned(local.support, answers)
    must_ask = [*_apply_tool_records(held, config, snapshot, local, earned), *earlier.must_ask]
    for i, episode in enumerate(held):
        if _is_amiss(episode, snapshot):
            earned.share[i], earned.is_overturned[i] = earned.share[i] * OUTVOTED, True
    wordings = [*(episode.wording for episode in held), *earlier.wordings]
    is_approved = np.array([*map(bool, wordings)], np.bool_)
    bars = snapshot.labels.bars if bars is None else bars
    stakes = stakes_of(held, len(earlier), config, snapshot, bars) if config.aim.labels else None
    if approved is None or not is_approved.any():
        return Ranking(verdicts, copies, own.calibration, dice, local, earned, must_ask, stakes)
    local = Neighbourhoods(*(values * ~is_approved for values in local))
    parts_earned = zip(approved.trust.earned(local.support, answers), earned, strict=True)
    earned = Earned(*(np.where(is_approved, *pair) for pair in parts_earned))
    outvoted = np.array([*map(is_outvoted, held), *[False] * len(earlier)], np.bool_)
    earned = Earned(earned.share * np.where(outvoted, OUTVOTED, 1), earned.is_overturned | outvoted)
    calibration = SideBySide(own.calibration, approved.calibration, is_approved)
    return Ranking(verdicts, copies, calibration, dice, local, earned, must_ask, stakes)


def _apply_tool_records(
    held: Sequence[Episode], config: RunConfig, snapshot: Snapshot, local: Neighbourhoods, earned: Earned
) -> list[MustAsk | None]:
    """For a call, its tool's record takes the place of the task's and the neighbours', in these arrays."""
    must_ask: list[MustAsk | None] = [None] * len(held)
    for i, episode in enumerate(held):
        if episode.question.chat and (taken := episode.taken):
            must_ask[i] = config.tool_rules.must_ask(episode.question, taken, snapshot.tools)
            if records := [
                snapshot.tools.get(name, ToolRecord()) for name in tools_in(episode.question, taken.answer)
            ]:
                local.shift[i] = min(record.shift for record in records)
                local.support[i] = min(record.approved for record in records)
                earned.share[i] = 1 if must_ask[i] in (None, "always_ask") else 1 - UNEARNED
                earned.is_overturned[i] = False
    return must_ask


def _is_amiss(episode: Episode, snapshot: Snapshot) -> bool:
    if (taken := episode.taken) is None:
        return False
    if taken.signals.get(UNQUOTED):
        names = tools_in(episode.question, taken.answer)
        return any(snapshot.tools.get(name, ToolRecord()).quotes for name in names)
    return bool(taken.signals.get(AMISS))


def vectors_of(held: Sequence[Episode], snapshot: Snapshot) -> Vector:
    return snapshot.embeddings.of_verdicts(
        [(e.state, taken.answer if (taken := e.taken) else None) for e in held]
    )


class DecisionBuilder:
    """Episodes are named by their places in the ranking. A later decision on one replaces an earlier."""

    def __init__(self, held: Sequence[Episode], ranking: Ranking, ruling: Ruling, aim: Aim) -> None:
        self._held, self.ranking, self.ruling, self._aim = held, ranking, ruling, aim
        self._needs: dict[int, Need] = dict.fromkeys(ruling.wanted.tolist(), "wanted")
        self._needs |= dict.fromkeys(ruling.refused.tolist(), "refused")
        self._doubts = ranking.doubts(np.concatenate([ruling.sure, ruling.refused]))
        self._ask_probability = [episode.ask_probability for episode in held]
        self.made: dict[str, Decision] = {}

    def hold(self, chosen: Iterable[int], reason: Reason | None = None) -> None:
        for i in chosen:
            self.made[self._held[i].key] = Held(self._assess(i, "hold"), reason)

    def release(self, chosen: Iterable[int], reason: Reason) -> None:
        for i in chosen:
            self.made[self._held[i].key] = Released(reason, self._assess(i, "release"))

    def ask(self, chosen: Iterable[int]) -> None:
        """What was decided on each before stands if the caps allow no ticket."""
        for i in chosen:
            self._ask(i, "unsure", replace(self._assess(i, "ask"), ask_probability=1.0), False)

    def draw(self, chances: Floats, dice: np.random.Generator) -> list[int]:
        """Systematic sampling: each is drawn with exactly its chance, and their number hardly varies."""
        order = dice.permutation(len(self._held))
        if len(order) > 1 and chances.any():  # like answers side by side, so that each gets its share
            answers = [taken.answer or "" if (taken := episode.taken) else "" for episode in self._held]
            order = np.array(sorted(order.tolist(), key=answers.__getitem__))
        passed = np.floor(np.concatenate([[0], np.cumsum(chances[order])]) + dice.random())
        for i in np.flatnonzero(chances[: len(self._held)]).tolist():  # a held episode may face several draws
            self._ask_probability[i] = 1 - (1 - (self._ask_probability[i] or 0)) * (1 - float(chances[i]))
            self.hold([i])
        return list(order[np.diff(passed) > 0].tolist())

    def audit(self, drawn: Iterable[int], *, stands_for_released: bool = False) -> None:
        for i in drawn:
            self._ask(i, "audit", self._assess(i, "audit"), stands_for_released)

    def check(self, due: Iterable[int]) -> None:
        """Audit these for certain."""
        for i in due:
            if not isinstance(self.made.get(self._held[i].key), Ask):
                self.made.setdefault(self._held[i].key, Held(self._assess(i, "hold")))
                self._ask(i, "audit", replace(self._assess(i, "check"), ask_probability=1.0), False)

    def release_or_audit(
        self, chosen: Iterable[int], share: float, snapshot: Snapshot, dice: np.random.Generator
    ) -> int:
        """Release these sure ones, but for a `share` that is drawn for audit. Returns how many were drawn."""
        sure = self.ruling.sure
        evenly = bool(self.ranking.stakes and self.ranking.stakes.is_over_bar)
        drawn = self.draw(self.ranking.audit_chances(sure, share * len(sure), evenly=evenly), dice)
        self.release(chosen, "sure")
        self.audit(drawn, stands_for_released=not snapshot.learned.model.by_gold)
        return len(drawn)

    def _ask(self, i: int, reason: Reason, assessment: Assessment, stands_for_released: bool) -> None:
        before = self.made.pop(key := self._held[i].key)  # so that tickets open in the order of asking
        assert not isinstance(before, Ask)
        self.made[key] = Ask(reason, assessment, before, stands_for_released)

    def _assess(self, i: int, action: Action) -> Assessment:
        confidence, doubt = float(self.ranking.confidence[i]), float(self._doubts[i])
        shift, support = (float(values[i]) for values in self.ranking.local)
        price, must_ask = self.ruling.price, self.ranking.must_ask[i]
        chances, cheapest = self.ranking.label_chances(i), self.ranking.cheapest[i]
        why = rationale_of(self._aim, self.ranking, i, self._needs.get(i, "sure"), action)
        probability = self._ask_probability[i]
        return Assessment(
            confidence, doubt, price, probability, shift, support, must_ask, chances, cheapest, why
        )
