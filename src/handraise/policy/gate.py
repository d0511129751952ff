"""The gate turns the policy's verdicts into asks: it applies the aim, the budget and the audits."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from handraise.policy.base import Plan
from handraise.policy.calibration import Calibration, Floats, SideBySide, information
from handraise.policy.label_aims import Stakes
from handraise.policy.ledger import Ledger
from handraise.policy.margins import at_most, doubt_of, heads, tails
from handraise.policy.rewards import Costs
from handraise.policy.tools import MustAsk
from handraise.policy.trust import Earned, Neighbourhoods, shifted

Indexes = NDArray[np.intp]
HORIZON = 200
"""A stream plans for this many more questions, taking them to resemble as many before."""
STRETCH = 1_000
"""Every so many questions of a stream get enough audits to verify its target by themselves."""
HOPELESS = 0.1
"""An answer with less confidence is all but surely wrong, so a target asks about it even with slack."""
EASY = 0.7
"""A stream that would ask no more for this share of the errors that it may make has no need of second drafts,
so it tells the policy the usual price and not the low one at which its next ask would pay."""
NOVELTY = 20
"""A question unlike any that has passed a check is so many times as likely to be audited."""


@dataclass(frozen=True, slots=True)
class Aim:
    """With neither a cost nor a target, the budget is spent for the best accuracy."""

    defer_cost: float | None = None
    target_accuracy: float | None = None
    budget: float | None = None
    audit_rate: float | None = None
    # By label. Stored runs are keyed by the `repr` of the fields above.
    target_recall: Mapping[str, float] | None = field(default=None, repr=False)
    error_cost: Mapping[str, float] | None = field(default=None, repr=False)

    @property
    def labels(self) -> list[str]:
        """Those that have an aim of their own."""
        return [*{**(self.target_recall or {}), **(self.error_cost or {})}]

    @property
    def has_target(self) -> bool:
        return bool(self.target_accuracy or self.target_recall)

    @property
    def cost(self) -> float:
        """The price of an ask: the given one, or else the usual one to start from."""
        return Costs().defer if self.defer_cost is None else self.defer_cost

    def audit_share(self, population: float, to_verify_recall: float = 0) -> float:
        """The share of sure answers to audit. It falls as they grow, since evidence is a count."""
        if self.audit_rate is not None:
            return self.audit_rate
        root = math.sqrt(max(population, 1))
        share = min(0.02, max(0.005, 0.6 / root))
        if self.target_accuracy:
            share = max(2 / root, self.audits_to_verify(STRETCH) / STRETCH)
        share = min(0.3, max(share, to_verify_recall))
        return share if self.budget is None else min(share, self.budget / 10)

    def audits_to_verify(self, released: float) -> int:
        """Nothing that was learned before can stand in for them: the experts may have changed their ways."""
        if not self.target_accuracy:
            return 0
        return math.ceil(released * share_to_verify((1 - self.target_accuracy) * released))


def share_to_verify(allowed: float) -> float:
    """Of the released answers: the random checks that would, 19 times in 20, find an error among too many."""
    return 1 - math.pow(0.05, 1 / (math.floor(max(allowed, 0) + 1e-9) + 1))


class Ranking:
    """Verdicts in the order in which asking gains most, with what asking the first k would leave wrong."""

    def __init__(
        self,
        verdicts: Sequence[Plan],
        copies: Sequence[int],
        calibration: Calibration | SideBySide,
        dice: np.random.Generator,
        local: Neighbourhoods,
        earned: Earned,
        must_ask: Sequence[MustAsk | None] = (),
        stakes: Stakes | None = None,
    ) -> None:
        """The gate rules by the share of each confidence that is `earned`. What it `must_ask` comes first."""
        self.must_ask = [*must_ask] or [None] * len(verdicts)
        self.is_forced = np.array([*map(bool, self.must_ask)], bool)
        self.calibration, self.safety = calibration, calibration.safety
        self.copies = np.array(copies, float)
        self.local = local
        self.expert = np.array([verdict.expert for verdict in verdicts], float)
        stated = np.array([verdict.confidence for verdict in verdicts], float)
        calibrated, self.basis = calibration.apply(stated)
        self.if_trusted = shifted(calibrated, local.shift)
        self.stakes, self.cheapest = stakes, np.full(len(verdicts), None)
        self.surcharge = risk = np.zeros(len(verdicts))
        if stakes:
            answers, self.if_trusted = stakes.cheapest(self.if_trusted)
            self.cheapest[answers != stakes.given] = answers[answers != stakes.given]
            self.surcharge, risk = stakes.surcharge(answers), stakes.risk_to_recall(answers)
        self.confidence = self.if_trusted * earned.share
        self.gain = np.array([verdict.gain for verdict in verdicts], float) + stated - self.confidence
        self.gain += self.surcharge
        self.is_forced |= risk > 0
        self.gain[self.is_forced] = np.inf
        self.is_empty = np.array([verdict.take is None for verdict in verdicts], bool)
        self.is_overturned = earned.is_overturned
        blank = (self.is_empty | self.is_overturned | self.is_forced) & (self.gain > 0)
        self.order: Indexes = np.lexsort(
            (dice.random(len(verdicts)), -risk, -self.gain * self.copies, ~blank)
        )
        unfit = (blank | (self.confidence < HOPELESS)) & (self.gain > 0)
        self._least_asks = int(np.flatnonzero(unfit[self.order]).max(initial=-1)) + 1
        """No target's slack is spent on a verdict whose answer is missing, overturned or hopeless."""
        self._slopes = self.basis * (self.confidence * (1 - self.confidence))[:, None]

    def label_chances(self, i: int) -> dict[str, float]:
        return {label: float(each[i]) for label, each in self.stakes.chances.items()} if self.stakes else {}

    def doubts(self, released: Indexes) -> Floats:
        """Each verdict's part in the standard error of the errors among the released ones."""
        total = self.copies[released] @ self._slopes[released]
        pull = np.linalg.solve(self.calibration.precision, total)
        return self._slopes @ pull / max(math.sqrt(max(total @ pull, 0)), 1e-12)

    def worst_case(self) -> Floats:
        """Each verdict's chance of being wrong, at the far end of what the evidence allows."""
        spread = doubt_of(self.basis, self.calibration.precision)
        odds = (1 - self.confidence) * np.exp(self.safety * spread)
        return odds / (odds + self.confidence)

    def is_safe(self, accuracy: float) -> NDArray[np.bool_]:
        """Which verdicts are right that often even in their worst case."""
        return np.asarray((self.worst_case() <= 1 - accuracy) & ~self.is_forced)

    def asks_for(self, allowed: float, ledger: Ledger, safety: float, precision: Floats | None = None) -> int:
        """The fewest asks that keep all errors within `allowed`; failing that, every ask that gains."""
        copies, sure, expert = (values[self.order] for values in (self.copies, self.confidence, self.expert))
        errors = ledger.errors + tails(copies * (1 - sure)) + heads(copies * (1 - expert))
        variance = tails(copies**2 * sure * (1 - sure)) + heads(copies**2 * expert * (1 - expert))
        slopes = tails(self._slopes[self.order] * copies[:, None])
        doubt = ledger.doubt + doubt_of(
            slopes, self.calibration.precision if precision is None else precision
        )
        enough = np.flatnonzero(
            at_most(errors, doubt**2 + variance + ledger.variance, safety) <= allowed + 1e-9
        )
        return min(max(int(enough[0]), self._least_asks) if len(enough) else len(copies), self.gaining)

    @property
    def gaining(self) -> int:
        return int((self.gain > 0).sum())

    def price_at(self, asks: int) -> float:
        """The cost of an ask at which this many would be asked."""
        edge = self.gain[self.order[min(asks, len(self.order) - 1)]] if len(self.order) else Costs().defer
        return float(np.clip(edge, 0.05, 0.95))

    def audit_chances(
        self, among: Indexes, count: float, *, evenly: bool = False, teach: bool = False
    ) -> Floats:
        """Probabilities that draw about `count` audits, with the least variance in the errors' estimate.

        A change in what is right spares no confidence, so audits that verify a target are drawn `evenly`.
        Those that also `teach` a student lean further to the likely errors.
        """
        chances = np.zeros(len(self.order))
        if len(among):
            weight = self.copies[among]
            if not evenly:
                weight = weight * np.maximum(1 - self.confidence[among], 0.005) ** (1 if teach else 0.5)
                weight = weight * (1 + NOVELTY * 0.01 ** self.local.support[among])
            chances[among] = np.minimum(1.0, count * weight / weight.sum())
        return chances


@dataclass(frozen=True, slots=True)
class Ruling:
    wanted: Indexes
    """What the aim would ask within the budget, best first."""
    refused: Indexes
    """What it would ask beyond the budget."""
    sure: Indexes
    price: float
    needed: int
    """How many of the wanted would stay wanted without a margin of safety."""


def rule(aim: Aim, ranking: Ranking, ledger: Ledger, room: float) -> Ruling:
    """Decide over a whole file, of which `ledger` holds the part that is already decided."""
    if aim.target_accuracy:
        allowed = (1 - aim.target_accuracy) * (ledger.count + ranking.copies.sum())
        asks, needed = (ranking.asks_for(allowed, ledger, safety) for safety in (ranking.safety, 0))
        return _split(ranking, ranking.order, asks, room, needed)
    if aim.defer_cost is None:
        asks = max(int(min(ranking.gaining, room)), int((ranking.gain > aim.cost).sum()))
        return _split(ranking, ranking.order, asks, room, asks)
    unsure = ranking.gain[ranking.order] > aim.defer_cost
    order, asks = np.concatenate([ranking.order[unsure], ranking.order[~unsure]]), int(unsure.sum())
    ruling = _split(ranking, order, asks, room, asks)
    price = max(aim.defer_cost, ruling.price) if asks > room else aim.defer_cost
    return Ruling(ruling.wanted, ruling.refused, ruling.sure, price, ruling.needed)


def rule_stream(aim: Aim, recent: Ranking, ledger: Ledger, room: float) -> Ruling:
    """Decide over a stream's latest verdicts as if they were to come again.

    What the stream has delivered below or above its target, or left of its budget, shifts the threshold.
    """
    size = len(recent.order)
    if aim.budget is not None and room >= 1:
        reserve = min(8.0, math.sqrt(aim.budget * ledger.count))
        room = math.ceil(size * np.clip(0.9 * aim.budget + (room - reserve) / 50, 0, 1))
    if not aim.target_accuracy:
        return rule(aim, recent, ledger, room)
    tolerated = 1 - aim.target_accuracy
    spare = (tolerated * ledger.count - ledger.bound(recent.safety)) / HORIZON
    allowed = size * (tolerated + min(max(spare, -0.75 * tolerated), tolerated / 4))
    safety = recent.safety if ledger.count < HORIZON else 0
    asks = recent.asks_for(allowed, Ledger(), safety)
    ruling = _split(recent, recent.order, asks, room, asks)
    is_easy = recent.asks_for(EASY * allowed, Ledger(), safety) == asks < recent.gaining
    return replace(ruling, price=max(ruling.price, aim.cost)) if is_easy else ruling


def sure_alone(aim: Aim, ranking: Ranking, prices: Floats, margin: float) -> NDArray[np.bool_]:
    """Which verdicts need no person, whatever the rest of their run holds.

    Under a target each must meet it alone at its worst, so that releasing it cannot spoil the ledger.
    Otherwise asking must gain less than `margin` times its price.
    """
    if aim.target_accuracy:
        return ranking.is_safe(aim.target_accuracy)
    spared = ranking.expert - ranking.confidence + ranking.surcharge
    return np.asarray((ranking.gain <= prices) & (spared <= margin * prices))


def audits_pay(aim: Aim, ranking: Ranking, ledger: Ledger, ruling: Ruling, count: int, teach: bool) -> bool:
    """Whether `count` audits would shrink a target's margin of safety by more asks than they cost."""
    if not aim.target_accuracy or len(ruling.refused) or ruling.needed >= len(ranking.order):
        return False
    chances = ranking.audit_chances(ranking.order[ruling.needed :], count, teach=teach)
    sharper = ranking.calibration.precision + information(ranking.basis, ranking.confidence, chances)
    allowed = (1 - aim.target_accuracy) * (ledger.count + ranking.copies.sum())
    corrected = float(chances @ (ranking.copies * (ranking.expert - ranking.confidence)))
    after = ranking.asks_for(allowed + corrected, ledger, ranking.safety, sharper)
    return after + float(chances.sum()) < len(ruling.wanted)


def _split(ranking: Ranking, order: Indexes, asks: int, room: float, needed: int) -> Ruling:
    granted = int(min(asks, room))
    needed = min(needed, granted)
    return Ruling(order[:granted], order[granted:asks], order[asks:], ranking.price_at(needed), needed)
