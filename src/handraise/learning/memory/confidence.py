"""How likely the student is to be right.

The questions that were asked are the hard ones, so cross-validation on them is far too gloomy about
the rest. The weights are fixed instead: a logistic regression over simulated runs, in chosen, random
and sorted order. `benchmarks/student.py fit` derives them, and credits the data.
"""

import numpy as np
from scipy.special import expit, log_softmax

from handraise.learning.memory.features import Indexes, Matrix
from handraise.learning.memory.ranker import Ranking

WEIGHTS = {
    "intercept": -0.69,
    "lead": 0.34,  # the best label's, over the next
    "share": 0.67,  # its chance among the candidates, as a logarithm
    "score": 2.29,  # the ridge's
    "breadth": 5.33,  # a catch-all label is right for many a strange question
    "name": 2.75,  # the likeness of its name
    "strangeness": -6.88,  # how much farther the question is from its examples than they are apart
    "unanswered": -0.2,  # the share of the labels that have no answer yet
    "discovery": -0.52,  # the Good–Turing chance that the next answer is a label not yet answered
}


def confidence_of(ranking: Ranking, answers_per_label: Indexes) -> Matrix:
    signals = signals_of(ranking, answers_per_label)
    return np.asarray(expit(sum(weight * signals[name] for name, weight in WEIGHTS.items())), np.float32)


def signals_of(ranking: Ranking, answers_per_label: Indexes) -> dict[str, Matrix]:
    _, score, nearest, usual_nearest = (field[:, 0] for field in ranking.candidates)
    answers, ones = answers_per_label.sum(), np.ones(len(score), np.float32)
    discovery = (np.sum(answers_per_label == 1) + 1) / (answers + 1) if answers else 0
    return {
        "intercept": ones,
        "lead": ranking.lead,
        "share": log_softmax(ranking.logits, axis=1)[:, 0],
        "score": score,
        "breadth": ranking.cues["breadth"][:, 0],
        "name": ranking.cues["name"][:, 0],
        "strangeness": (usual_nearest - nearest).clip(min=0),
        "unanswered": np.mean(answers_per_label == 0) * ones,
        "discovery": discovery * ones,
    }
