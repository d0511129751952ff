"""Tells a reply that declines to answer from one that answers, in whatever words.

A linear classifier reads the encoder's vector. It is fitted on the model-written replies in refusals.toml.
"""

import tomllib
from functools import cached_property
from importlib.resources import files

import numpy as np

from handraise.learning.embeddings import Embeddings
from handraise.policy.calibration import Floats

RIDGE, THRESHOLD = 0.3, 0.45


class Refusals:
    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings

    def detect(self, reply: str) -> bool:
        if self._embeddings.encoder is None or " " not in reply.strip():
            return False
        [vector] = self._embeddings.of_texts([reply])
        return bool(vector @ self._weights > THRESHOLD)

    @cached_property
    def _weights(self) -> Floats:
        examples = tomllib.loads((files(__package__) / "refusals.toml").read_text("utf-8"))
        refusals, answers = examples["refusals"], examples["answers"]
        vectors = np.array(self._embeddings.of_texts([*refusals, *answers]), float)
        # With no intercept, a reply that is unlike every example scores 0, as an answer does.
        targets = np.r_[np.ones(len(refusals)), np.zeros(len(answers))]
        gram = vectors @ vectors.T + RIDGE * np.eye(len(targets))
        return np.asarray(vectors.T @ np.linalg.solve(gram, targets))
