"""What the votes alone say of an answer, or of each field of a record."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from handraise.policy.state import EXPERT, State
from handraise.policy.vocabulary import Array
from handraise.questions.json_values import comparable, flatten, parse

DISSENT = 1.5
"""How much more a vote against an answer weighs than a vote for it."""
UNMENTIONED = 0.98
"""The chance that a draft is right to lack a field that only other drafts have."""


def odds_by_vote(pro: Array, contra: Array, odds: Array) -> Array:
    """Along axis 1 are the drafts: their votes for and against, and the odds that each is right alone."""
    unanimity = np.where(contra.sum(axis=1) == 0, (1 + np.maximum(pro.sum(axis=1), 1)) / 2, 1)
    return np.asarray((pro * odds).sum(axis=1) * unanimity / (1 + DISSENT * (contra * odds).sum(axis=1)))


class FieldTable:
    """Records as arrays by state, draft and field. Padding agrees with all, and is surely right."""

    def __init__(self, states: Sequence[State], width: int) -> None:
        self.names = [[*dict.fromkeys(name for d in state.drafts for name in d.fields)] for state in states]
        shape = (len(states), width, max(map(len, self.names)))
        self._value, chance = np.zeros(shape, np.int64), np.full(shape, 1 - 1e-9)
        for place, (state, names) in enumerate(zip(states, self.names, strict=True)):
            for i, draft in enumerate(state.drafts if names else ()):
                values = _values(draft.answer) if draft.answer else {}
                self._value[place, i, : len(names)] = [values.get(name, 0) for name in names]
                chance[place, i, : len(names)] = [draft.fields.get(name, UNMENTIONED) for name in names]
        self._odds = chance / (1 - chance)

    def chances(self, states: Array, speakers: Array, votes: Array) -> Array:
        """For each row, a draft of a state and all drafts' votes: the chance that each field is right."""
        values = self._value[states]
        agree = values == values[np.arange(len(states)), speakers][:, None]
        odds = odds_by_vote(votes[:, :, None] * agree, votes[:, :, None] * ~agree, self._odds[states])
        return np.asarray(odds / (1 + odds))


@lru_cache(maxsize=8192)
def _values(answer: str) -> dict[str, int]:
    return {name: hash(comparable(value)) for name, value in flatten(parse(answer)).items()}


def field_chances(state: State, take: int) -> dict[str, float]:
    """For each field of one draft, by the votes of all. Empty unless it is a record."""
    table = FieldTable([state], len(state.drafts))
    counted = [d.answer is not None and d.member != EXPERT for d in state.drafts]
    agents = [d.agent for d, counts in zip(state.drafts, counted, strict=True) if counts]
    votes = [counts / max(1, agents.count(d.agent)) for d, counts in zip(state.drafts, counted, strict=True)]
    chances = table.chances(np.array([0]), np.array([take]), np.array([votes]))
    return dict(zip(table.names[0], chances[0].tolist(), strict=True))


def scaled_to(chances: dict[str, float], confidence: float) -> dict[str, float]:
    """The fields' chances, each with its share of the doubt in a calibrated confidence, their product."""
    logs = np.log(np.clip([*chances.values()], 1e-9, 1 - 1e-9))
    return dict(zip(chances, (confidence ** (logs / logs.sum())).tolist(), strict=True))
