"""What another draft is worth: how much better the decision gets, on average, once it is read.

A table holds that worth by the present confidence and by the bar, which is the confidence below which
the team would ask. Any price is a bar, so a change of price needs no new table.
"""

from collections.abc import Iterable

import numpy as np

from handraise.numerics.probability import sigmoid
from handraise.policy.panel import DRAFT_ODDS, logit
from handraise.policy.vocabulary import Array, code
from handraise.policy.voting import DISSENT

KNOTS = np.linspace(-4, 6, 21)
"""The log-odds at which both axes of a table are sampled."""


def after(drafted: Iterable[str], member: str | None) -> int:
    """Names the table for a member's first draft after those of others; with None, for all the rest."""
    return code("first", member, *sorted(drafted))


def revising(member: str) -> int:
    """Names the table for a member's revision."""
    return code("revision", member)


def regret(now: Array, same: Array, best: Array) -> Array:
    """For each bar, the loss from keeping the decision made at confidence `now`.

    `same` is the later confidence in the same answer, and `best` that in the best answer.
    """
    bars = sigmoid(KNOTS)
    kept = np.where(now[:, None] >= bars, same[:, None], bars)
    return np.asarray(np.maximum(best[:, None], bars) - kept)


def nearness(chance: Array) -> Array:
    """The weights that interpolate between the knots."""
    score = np.clip(logit(chance), KNOTS[0], KNOTS[-1])
    return np.asarray(np.maximum(0, 1 - np.abs(score[:, None] - KNOTS) / (KNOTS[1] - KNOTS[0])))


def look_up(tables: Array, confidence: Array, bar: Array) -> Array:
    """The worth by table and state."""
    return np.asarray(((nearness(confidence) @ tables) * nearness(bar)).sum(axis=-1))


def _prior() -> Array:
    """An unknown member agrees or dissents, as often as leaves the expected confidence unchanged."""
    odds, now = np.exp(KNOTS), sigmoid(KNOTS)
    backed = sigmoid(np.log(1.5 * (odds + DRAFT_ODDS)))
    doubted = sigmoid(np.log(odds / (1 + DRAFT_ODDS)))
    rival = sigmoid(np.log(2 * DRAFT_ODDS / (1 + DISSENT * odds)))  # a later draft may back it
    agrees = ((now - doubted) / (backed - doubted))[:, None]
    dissent = regret(now, doubted, np.maximum(doubted, rival))
    return np.asarray(agrees * regret(now, backed, backed) + (1 - agrees) * dissent)


FIRST_DRAFT = _prior()
NOTHING = np.zeros_like(FIRST_DRAFT)
