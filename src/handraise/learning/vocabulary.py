"""Chooses the members, topics, cues and embedding axes that a value model reads."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from handraise.numerics.linear import principal_axes
from handraise.policy.features import evidence
from handraise.policy.solution import Cues
from handraise.policy.state import EXPERT, State
from handraise.policy.vocabulary import Array, Vocabulary, code, tabulate

MOST_MEMBERS = 16
MOST_TOPICS = 32
MOST_CUES = 80
AXES = 16
FEWEST_EMBEDDINGS = 200
MOST_EMBEDDINGS = 1500
LEAST_VARIANCE = 0.005
"""Added to each cue's variance, so that one that hardly varied so far is not magnified."""


def vocabulary_of(states: Sequence[State]) -> tuple[Vocabulary, list[str]]:
    """Also gives the names of the draft cues, which the vocabulary itself does not keep."""
    read = [evidence(state) for state in states]
    members = Counter(d.member for state in states for d in state.drafts if d.member != EXPERT)
    topics = Counter(state.question.topic for state in states if state.question.topic)
    names, draft_scale = _varying([cues for found in read for cues in found.drafts])
    problem_names, problem_scale = _varying([found.problem for found in read])
    known = Vocabulary(
        _codes(member for member, _ in members.most_common(MOST_MEMBERS)),
        _codes(topic for topic, _ in topics.most_common(MOST_TOPICS)),
        _codes(names),
        draft_scale,
        _codes(problem_names),
        problem_scale,
        *_axes([state.embedding for state in states if state.embedding is not None]),
    )
    return known, names


def _codes(names: Iterable[str]) -> Array:
    return np.array([code(name) for name in names], np.int64)


def _varying(rows: Sequence[Cues]) -> tuple[list[str], Array]:
    """The commonest cues that are not constant, with their means and spreads."""
    counts: Counter[str] = Counter()
    for together, count in Counter(map(tuple, rows)).items():
        counts.update(dict.fromkeys(together, count))
    names = [name for name, _ in counts.most_common(MOST_CUES)]
    table = tabulate(rows, _codes(names)).astype(float)
    present = ~np.isnan(table)
    sizes = np.maximum(present.sum(axis=0), 1)
    mean = np.nansum(table, axis=0) / sizes
    variance = np.nansum((table - mean) ** 2, axis=0) / sizes
    kept = np.flatnonzero(variance > 1e-9)
    return [names[i] for i in kept], np.stack([mean, np.sqrt(variance + LEAST_VARIANCE)])[:, kept]


def _axes(embeddings: Sequence[Any]) -> tuple[Array, Array]:
    """The centre and principal axes of the latest embeddings, scaled to unit variance along the first."""
    latest = [vector for vector in embeddings if len(vector) == len(embeddings[-1])][-MOST_EMBEDDINGS:]
    if len(latest) < FEWEST_EMBEDDINGS:
        return np.zeros(0, np.float32), np.zeros((0, 0), np.float32)
    vectors = np.array(latest, np.float32)
    centre = vectors.mean(axis=0)
    variances, axes = principal_axes(vectors - centre, AXES)
    return centre, axes / np.sqrt(max(variances[-1], 1e-6))
