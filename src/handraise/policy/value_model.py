"""The value policy's numbers: the chance that each answer is right, and that the expert is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from handraise.errors import InputError
from handraise.numerics.probability import sigmoid
from handraise.policy.base import Plan
from handraise.policy.correction import ListedAnswers, best_of, likeliest, rescaled
from handraise.policy.panel import Answers, Panel, answers
from handraise.policy.state import Draft, State
from handraise.policy.vocabulary import Array, Vocabulary, empty

FORMAT = 1
"""Saved with a model. It changes whenever the meaning or the order of the columns does."""
TEAM_BLOCKS = (
    *("bias", "prior", "votes", "stated", "members", "cues", "member cues"),
    *("overlap", "problem", "topic", "embedding"),
)
EXPERT_BLOCKS = ("bias", "prior", "own cues", "overlap", "problem", "topic", "embedding")
BLIND = 0.015
"""The errors that a correction is taken to leave however sure it is, since few lessons come from there."""
EXPERT_PRIOR = np.array([1.5, 3.5])
"""The log-odds that an expert is right where the team is wrong, and where it is right."""


class Estimates(NamedTuple):
    """The team's chances, by view."""

    chances: Array
    """For each draft that speaks for an answer, the chance that it is right; 0 for the others."""
    take: Array
    """The best draft, or -1."""
    confidence: Array


def estimates(rows: Answers, scores: Array, shape: tuple[int, ...]) -> Estimates:
    chances = np.zeros(shape)
    chances[rows.view, rows.draft] = np.maximum(sigmoid(scores), 1e-9)
    confidence = chances.max(axis=1)
    return Estimates(chances, np.where(confidence > 0, chances.argmax(axis=1), -1), confidence)


def can_correct(state: State, drafts: Sequence[Draft]) -> bool:
    """Alone, the student is left as it is: it changes with every answer, and so do its leanings."""
    return any(draft.probabilities and not state.seats[draft.agent].free for draft in drafts)


def verdict(
    state: State, judged: Sequence[float], correction: Mapping[int, float], expert: float = 1
) -> Plan:
    """`judged` holds the chance of each draft, as in `Estimates`."""
    confidence = max(judged, default=0.0)
    if not confidence:
        return Plan(gain=expert, expert=expert)
    take, drafts = judged.index(confidence), state.drafts
    if not drafts[take].probabilities:
        return Plan((), take, confidence, expert - confidence, expert)
    if len(drafts) == 1 and state.seats[0].free:  # the commonest case by far, so it takes a short way
        chances = rescaled(drafts[0].probabilities, drafts[0].answer or "", confidence)
        return Plan((), 0, confidence, expert - confidence, expert, chances=chances)
    candidates = ListedAnswers.of(drafts, judged[: len(drafts)])
    chances, answer = candidates.chances, drafts[take].answer or ""
    if correction and can_correct(state, drafts):
        chances = candidates.corrected(correction)
        answer = best_of(chances) if state.proposal is None else answer
        confidence = chances[answer] * (1 - BLIND)
    given = next((i for i, draft in enumerate(drafts) if draft.answer == answer and judged[i]), None)
    take, instead = (take, answer) if given is None else (given, None)
    return Plan((), take, confidence, expert - confidence, expert, 0, instead, likeliest(chances))


@dataclass(frozen=True, eq=False)
class ValueModel:
    """Logistic corrections to the prior of `panel.answers`, and the worth of further drafts."""

    by_gold: bool = False
    """Confidence is the chance of being right by gold, not of agreeing with the expert."""
    known: Vocabulary = field(default_factory=Vocabulary)
    weights: Array = field(default_factory=empty)
    expert_weights: Array = field(default_factory=empty)
    """Two columns, as in `EXPERT_PRIOR`. Empty where the expert is taken to be right."""
    situations: Array = field(default_factory=empty)
    worth: Array = field(default_factory=empty)
    """One table for each situation."""
    correction_features: Array = field(default_factory=empty)
    correction_weights: Array = field(default_factory=empty)

    def __post_init__(self) -> None:
        for array in self._arrays().values():
            array.flags.writeable = False

    @classmethod
    def prior(cls) -> "ValueModel":
        return cls()

    def _arrays(self) -> dict[str, Array]:
        parts = {f.name: getattr(owner, f.name) for owner in (self, self.known) for f in fields(owner)}
        return {name: np.asarray(part) for name, part in parts.items() if name != "known"}

    def to_bytes(self) -> bytes:
        arrays = {name: array.copy(order="C") for name, array in self._arrays().items()}
        return safetensors.numpy.save(arrays | {"format": np.array(FORMAT)})

    @classmethod
    def from_bytes(cls, saved: bytes) -> "ValueModel":
        try:
            arrays = safetensors.numpy.load(saved)
            if arrays.pop("format", None) != FORMAT:
                raise InputError("the saved value policy is of another version; `handraise train` fits anew")
            known = Vocabulary(**{f.name: arrays.pop(f.name) for f in fields(Vocabulary)})
            return cls(bool(arrays.pop("by_gold")), known, **arrays)
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise InputError(f"the saved value policy cannot be read: {error}") from None

    @cached_property
    def _correction(self) -> dict[int, float]:
        return dict(zip(self.correction_features.tolist(), self.correction_weights.tolist(), strict=True))

    def verdicts(self, states: Sequence[State]) -> list[Plan]:
        """What the team would answer in each state, if it drafted no more."""
        team, expert = self.assess(states)
        assessed = zip(states, team.chances.tolist(), expert.tolist(), strict=True)
        return [verdict(state, judged, self._correction, chance) for state, judged, chance in assessed]

    def assess(self, states: Sequence[State]) -> tuple[Estimates, Array]:
        """The team's chances in each state, and the expert's."""
        panel = Panel(states, self.known)
        rows = answers(panel, np.arange(len(states)), panel.team)
        correction = rows.columns(TEAM_BLOCKS) @ self.weights if self.weights.size else 0
        team = estimates(rows, rows.prior + correction, panel.team.shape)
        if not self.expert_weights.size:
            return team, np.ones(len(states))
        scores = np.tile(EXPERT_PRIOR + self.expert_weights[0], (len(states), 1))
        taken = rows.draft == team.take[rows.view]
        scores[rows.view[taken]] = EXPERT_PRIOR + rows.columns(EXPERT_BLOCKS, taken) @ self.expert_weights
        if_wrong, if_right = sigmoid(scores).T
        return team, if_wrong + team.confidence * (if_right - if_wrong)

    def table(self, situation: int, otherwise: Array) -> Array:
        """What history says that a draft is worth in this situation, if it says anything."""
        places = np.flatnonzero(self.situations == situation)
        return np.asarray(self.worth[places[0]]) if places.size else otherwise
