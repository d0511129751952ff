"""How likely the student is to be right.

The questions that were asked are the hard ones, so cross-validation on them is far too gloomy about
the rest. The weights are fixed instead: a logistic regression over simulated runs, in chosen, random
and sorted order, on the test split of Banking77 (Casanueva et al. 2020, CC BY 4.0), MMLU questions by
subject (Hendrycks et al. 2021) and MMLU-Pro questions by topic (TIGER-AI-Lab, Apache-2.0).
"""

import numpy as np
from scipy.special import expit

from handraise.learning.memory.features import Indexes, Matrix
from handraise.learning.memory.ridge import Verdicts

INTERCEPT = 2.01
WEIGHTS = {
    "margin": 3.33,  # the best label's lead in score
    "strength": 1.39,  # the logarithm of its score
    "closeness": 1.51,  # its lead in similarity, by nearest example
    "strangeness": -5.55,  # how much farther the question is from its examples than they are apart
    "dominance": -0.82,  # its share of the answers: a label that has most of them wins too easily
    "discovery": -0.71,  # the Good–Turing chance that the next answer is a label not yet answered
}


def confidence_of(verdicts: Verdicts, answers_per_label: Indexes) -> Matrix:
    answers = answers_per_label.sum()
    discovery = (np.sum(answers_per_label == 1) + 1) / (answers + 1) if answers else 0
    signals = {
        "margin": verdicts.score - verdicts.rival_score,
        "strength": np.log(verdicts.score.clip(min=0.02)),
        "closeness": verdicts.nearest - verdicts.nearest_rival,
        "strangeness": (verdicts.usual_nearest - verdicts.nearest).clip(min=0),
        "dominance": np.log1p(answers_per_label[verdicts.label] * len(answers_per_label) / max(answers, 1)),
        "discovery": np.full(len(verdicts.label), discovery),
    }
    score = INTERCEPT + sum(weight * signals[name] for name, weight in WEIGHTS.items())
    return np.asarray(expit(score), np.float32)
