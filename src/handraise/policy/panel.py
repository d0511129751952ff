"""Many states as arrays, and the rows that describe each of their distinct answers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handraise.policy.features import Cues, evidence
from handraise.policy.state import EXPERT, State
from handraise.questions.types import digest

Array = NDArray[Any]
DRAFT_ODDS = 3.0
"""Before any history, a draft that states no confidence is right three times in four."""
DISSENT = 1.5
"""How much more a vote against an answer weighs than a vote for it."""


@lru_cache(maxsize=4096)
def code(*names: str) -> int:
    """Stands for a cue, a topic or a member in a saved model, which so holds no user's text."""
    return int(digest(*names)[:15], 16)


def sigmoid(score: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(score / 2))


def logit(chance: Array) -> Array:
    chance = np.clip(chance, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(chance / (1 - chance)))


def tabulate(rows: Sequence[Cues], codes: Array) -> Array:
    """One column for each known cue, NaN where a row lacks it."""
    column = {known: place for place, known in enumerate(codes.tolist())}
    alike = defaultdict(list)
    for place, cues in enumerate(rows):
        alike[tuple(cues)].append(place)
    table = np.full((len(rows), len(codes) + 1), np.nan, np.float32)  # unknown cues go to a spare column
    for names, places in alike.items():
        values = [value for place in places for value in rows[place].values()]
        columns = np.array([column.get(code(name), -1) for name in names], int)
        table[np.ix_(places, columns)] = np.reshape(values, (len(places), -1))
    return table[:, :-1]


class Panel:
    """Arrays by state and then draft, padded to the most drafts. An expert's draft counts as padding."""

    def __init__(self, states: Sequence[State], draft_codes: Array, question_codes: Array) -> None:
        read = [evidence(state) for state in states]
        counts = np.array([len(state.drafts) for state in states])
        written = np.arange(max(1, counts.max())) < counts[:, None]

        def padded(values: Any, fill: Any) -> Array:
            values = np.asarray(values, np.asarray(fill).dtype)
            table = np.full((*written.shape, *values.shape[1:]), fill)
            table[written] = values
            return table

        drafts = [draft for state in states for draft in state.drafts]
        self.team = padded([d.member != EXPERT for d in drafts], False)
        self.agent = padded([d.agent for d in drafts], -1)
        self.group = padded([-1 if d.group is None else d.group for d in drafts], -1)
        self.free = padded([s.seats[d.agent].free for s in states for d in s.drafts], False)
        self.revision = padded([d.revision for d in drafts], False)
        stated = padded([np.nan if d.confidence is None else d.confidence for d in drafts], np.nan)
        self.odds = np.where(np.isnan(stated), DRAFT_ODDS, np.exp(logit(stated)))
        self.cues = padded(tabulate([c for e in read for c in e.drafts], draft_codes), np.float32(0))
        self.question = tabulate([e.question for e in read], question_codes)
        np.nan_to_num(self.cues, copy=False)
        np.nan_to_num(self.question, copy=False)


@dataclass(frozen=True, slots=True)
class Answers:
    """One row for each distinct answer of each view. A view is a state with some of its drafts in sight."""

    view: Array
    draft: Array
    """The draft that speaks for the answer."""
    prior: Array
    """The log-odds that it is right, before any history."""
    blocks: Mapping[str, Array]

    @property
    def columns(self) -> Array:
        return np.concatenate(list(self.blocks.values()), axis=1, dtype=np.float32)


def answers(panel: Panel, states: Array, seen: Array) -> Answers:
    """The answers among the drafts `seen[v]` of state `states[v]`, for each view v."""
    seen = seen & panel.team[states]
    group, agent = panel.group[states], panel.agent[states]
    answered = seen & (group >= 0)
    voting = answered | (seen & ~panel.free[states] & ~panel.revision[states])
    fellow = agent[:, :, None] == agent[:, None, :]
    own_answers = (fellow & answered[:, None, :]).sum(axis=2)
    votes = np.where(answered, 1 / np.maximum(own_answers, 1), voting & (own_answers == 0))

    agree = (group[:, :, None] == group[:, None, :]) & answered[:, None, :]
    view, draft = np.nonzero(answered & (agree.argmax(axis=2) == np.arange(group.shape[1])))
    state, backing = states[view], agree[view, draft]
    pro, contra = votes[view] * backing, votes[view] * ~backing
    ayes, noes, odds = pro.sum(axis=1), contra.sum(axis=1), panel.odds[state]
    unanimity = np.where(noes == 0, (1 + np.maximum(ayes, 1)) / 2, 1)
    prior = np.log((pro * odds).sum(axis=1) * unanimity / (1 + DISSENT * (contra * odds).sum(axis=1)))

    sides = np.stack([pro, contra], axis=1).astype(np.float32) @ panel.cues[state]
    tally = np.column_stack([prior, np.log(ayes), np.log1p(noes)])
    blocks = {
        "bias": np.ones((len(view), 1)),
        "votes": tally,
        "pro": sides[:, 0] / ayes[:, None],
        "contra": sides[:, 1] / np.maximum(noes, 1)[:, None],
        "question": panel.question[state],
    }
    return Answers(view, draft, prior, blocks)
