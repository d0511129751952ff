"""Many states as arrays, and the rows that describe each of their distinct answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from handraise.policy.features import evidence, stated_confidence
from handraise.policy.state import EXPERT, State
from handraise.policy.vocabulary import Array, Vocabulary, one_hot, standardise, tabulate
from handraise.policy.voting import DISSENT, FieldTable, odds_by_vote

DRAFT_ODDS = 3.0
"""Before any history, a draft that states no confidence is right three times in four."""
ABSTENTION = 0.5
"""The vote against every answer of a model that found none."""
PROFILED = 4
"""The commonest members each get their own weight for every cue."""


def logit(chance: Array) -> Array:
    chance = np.clip(chance, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(chance / (1 - chance)))


class Panel:
    """Arrays by state and then draft, padded to the most drafts. An expert's draft counts as padding."""

    def __init__(self, states: Sequence[State], known: Vocabulary) -> None:
        read = [evidence(state) for state in states]
        counts = np.array([len(state.drafts) for state in states])
        self._written = np.arange(max(1, counts.max())) < counts[:, None]
        drafts = [draft for state in states for draft in state.drafts]

        self.team = self.pad([d.member != EXPERT for d in drafts], False)
        self.agent = self.pad([d.agent for d in drafts], -1)
        self.group = self.pad([-1 if d.group is None else d.group for d in drafts], -1)
        self.free = self.pad([s.seats[d.agent].free for s in states for d in s.drafts], False)
        self.revision = self.pad([d.revision for d in drafts], False)
        self.stated = logit(self.pad([stated_confidence(d) for d in drafts], np.nan))
        self.member = self.pad(one_hot([d.member for d in drafts], known.members), np.float32(0))
        cues = tabulate([cues for found in read for cues in found.drafts], known.draft_cues)
        self.cues = self.pad(standardise(cues, known.draft_scale), np.float32(0))

        proposals = [state.proposal for state in states]
        self.may_take = self.pad(
            [
                p is None or (p < len(s.drafts) and d.group == s.drafts[p].group)
                for s, p in zip(states, proposals, strict=True)
                for d in s.drafts
            ],
            False,
        )
        self.is_record = np.array([any(draft.fields for draft in state.drafts) for state in states])
        self.fields = FieldTable(states, self.team.shape[1]) if self.is_record.any() else None

        self.problem = standardise(
            tabulate([e.problem for e in read], known.problem_cues), known.problem_scale
        )
        self.topic = one_hot([state.question.topic for state in states], known.topics)
        self.embedding = known.locate([state.embedding for state in states])
        self.overlap = np.zeros((*self.team.shape, self.team.shape[1], 2), np.float32)
        if pairs := [(place, *pair) for place, found in enumerate(read) for pair in found.overlaps]:
            table = np.array(pairs)
            state, first, second = table[:, :3].T.astype(int)
            self.overlap[state, first, second] = self.overlap[state, second, first] = table[:, 3:]

    def pad(self, values: Any, fill: Any) -> Array:
        """Arranges one value for each draft, in order, by state."""
        values = np.asarray(values, np.asarray(fill).dtype)
        table = np.full((*self._written.shape, *values.shape[1:]), fill)
        table[self._written] = values
        return table


@dataclass(frozen=True, slots=True)
class Answers:
    """One row for each distinct answer of each view. A view is a state with some of its drafts in sight."""

    view: Array
    draft: Array
    """The draft that speaks for the answer."""
    prior: Array
    """The log-odds that it is right, before any history."""
    blocks: Mapping[str, Array]

    def columns(self, names: Iterable[str], rows: Array | slice = slice(None)) -> Array:
        return np.concatenate([self.blocks[name][rows] for name in names], axis=1, dtype=np.float32)


def answers(panel: Panel, states: Array, seen: Array) -> Answers:
    """The answers among the drafts `seen[v]` of the state `states[v]`, for each view v."""
    view, draft, pro, contra = _ballots(panel, states, seen & panel.team[states])
    state, ayes, noes = states[view], pro.sum(axis=1), contra.sum(axis=1)
    stated = panel.stated[state]
    odds = np.where(np.isnan(stated), DRAFT_ODDS, np.exp(stated))
    prior = np.log(odds_by_vote(pro, contra, odds))
    if panel.fields:  # a record is right if all of its fields are
        answered = panel.group[state] >= 0
        whole = panel.fields.chances(state, draft, (pro + contra) * answered).prod(axis=1)
        by_field = logit(whole) - np.log1p(DISSENT * DRAFT_ODDS * (contra * ~answered).sum(axis=1))
        prior = np.where(panel.is_record[state], by_field, prior)

    sides = np.stack([pro, contra], axis=1)
    voice = sides / np.sqrt(np.maximum(np.stack([ayes, noes], axis=1), 1))[:, :, None]
    members, cues = panel.member[state], panel.cues[state]
    profiled = min(PROFILED, members.shape[2]) if members.shape[2] > 1 else 0
    weighed = np.concatenate([voice, pro[:, None] * members[:, :, :profiled].swapaxes(1, 2)], axis=1) @ cues
    shared = voice @ np.einsum("rj,rijk->rik", voice[:, 0], panel.overlap[state])
    revised = (sides * panel.revision[state][:, None]).sum(axis=2)
    paid = ((pro + contra) * ~panel.free[state]).any(axis=1)

    def flat(block: Array) -> Array:
        return block.reshape(len(block), np.prod(block.shape[1:]))

    blocks = {
        "bias": np.ones((len(view), 1)),
        "prior": prior[:, None] - np.log(DRAFT_ODDS),
        "votes": np.column_stack([np.log(ayes), np.log1p(noes), noes > 0, revised > 0]),
        "stated": (sides * np.nan_to_num(stated)[:, None]).sum(axis=2),
        "members": flat(sides @ members),
        "cues": weighed[:, 0] - weighed[:, 1] / 2,
        "own cues": weighed[:, 0],
        "member cues": flat(weighed[:, 2:]),
        "overlap": flat(shared),
        "problem": panel.problem[state],
        "topic": panel.topic[state],
        "embedding": panel.embedding[state],
    }
    # Alone, the student's confidence is only shifted. It changes with every answer, and lessons are of its
    # hardest questions, so anything finer that they suggest does not hold for the rest.
    if not paid.all():
        blocks |= {name: blocks[name] * paid[:, None] for name in blocks.keys() - {"bias", "members"}}
    return Answers(view, draft, prior, blocks)


def _ballots(panel: Panel, states: Array, seen: Array) -> tuple[Array, Array, Array, Array]:
    """Each answer's view and speaker, and each draft's vote for and against it.

    An agent's one vote is shared among its answers, so a revision is no independent evidence.
    """
    group, agent = panel.group[states], panel.agent[states]
    answered = seen & (group >= 0)
    own_answers = ((agent[:, :, None] == agent[:, None, :]) & answered[:, None, :]).sum(axis=2)
    failed = seen & (own_answers == 0) & ~panel.free[states] & ~panel.revision[states]
    votes = np.where(answered, 1 / np.maximum(own_answers, 1), failed * ABSTENTION).astype(np.float32)
    agree = (group[:, :, None] == group[:, None, :]) & answered[:, None, :]
    speaks = answered & (agree.argmax(axis=2) == np.arange(group.shape[1]))
    view, draft = np.nonzero(speaks & panel.may_take[states])
    backing = agree[view, draft]
    return view, draft, votes[view] * backing, votes[view] * ~backing
