"""How likely the student is to be right.

The questions that were asked are the hard ones, so cross-validation on them is far too gloomy about
the rest. The weights are fixed instead: a logistic regression over simulated runs, in chosen, random
and sorted order. `benchmarks/student.py fit` derives them, and credits the data.
"""

import numpy as np

from handraise.learning.memory.features import Indexes, Matrix
from handraise.learning.memory.ranker import RankedLabels
from handraise.numerics.probability import log_softmax, sigmoid

WEIGHTS = {
    "intercept": -0.18,
    "lead": 0.32,  # the best label's, over the next
    "share": 1.04,  # its chance among the candidates, as a logarithm
    "score": 0.95,  # the ridge's
    "margin": 1.11,  # its lead in that
    "wording": 0.03,  # and in wording
    "name": 2.47,  # the likeness of its name
    "breadth": 2.75,  # a catch-all label is right for many a strange question
    "strangeness": -3.53,  # how much farther the question is from its examples than they are apart
    "explored": -0.25,  # how far its file has been
    "labels": 0.08,  # how many there are, as a logarithm
    "unanswered": -0.53,  # the share of them that have no answer yet
    "discovery": -0.88,  # the Good–Turing chance that the next answer is a label not yet answered
}


def confidence_of(ranking: RankedLabels, answers_per_label: Indexes) -> Matrix:
    signals = signals_of(ranking, answers_per_label)
    return sigmoid(np.asarray(sum(weight * signals[name] for name, weight in WEIGHTS.items()), np.float32))


def signals_of(ranking: RankedLabels, answers_per_label: Indexes) -> dict[str, Matrix]:
    _, score, nearest, usual_nearest = (field[:, 0] for field in ranking.candidates)
    answers, ones = answers_per_label.sum(), np.ones(len(score), np.float32)
    discovery = (np.sum(answers_per_label == 1) + 1) / (answers + 1) if answers else 0
    return {
        "intercept": ones,
        "lead": ranking.lead,
        "share": log_softmax(ranking.logits)[:, 0],
        "score": score,
        "margin": _lead(ranking.candidates.score),
        "wording": _lead(ranking.cues["wording"]),
        "name": ranking.cues["name"][:, 0],
        "breadth": ranking.cues["breadth"][:, 0],
        # Once a file's strangest questions have been asked, no unknown label hides among the rest.
        "strangeness": (usual_nearest - nearest).clip(min=0) * (1 - ranking.explored),
        "explored": ranking.explored,
        "labels": np.log(len(answers_per_label)) * ones,
        "unanswered": np.mean(answers_per_label == 0) * ones,
        "discovery": discovery * ones,
    }


def _lead(values: Matrix) -> Matrix:
    """The first column's, over the greatest of the others."""
    return values[:, 0] - values[:, 1:].max(axis=1) if values.shape[1] > 1 else np.zeros_like(values[:, 0])
