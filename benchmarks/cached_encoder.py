"""Lets a benchmark's many homes share one computation of each embedding."""

import atexit

import numpy as np

from handraise.models.encoder import Encoder
from handraise.questions.types import digest


def cache_embeddings(folder):
    """Make every `Encoder` look in `folder` first. Returns the default encoder's `encode`."""
    folder.mkdir(parents=True, exist_ok=True)
    known, new, compute = {}, {}, Encoder.encode
    for path in folder.glob("*.npz"):
        with np.load(path) as stored:
            known.update(zip(stored["keys"].tolist(), stored["vectors"], strict=True))

    def encode(self, texts):
        keys = [digest(self.key, text) for text in texts]
        if missing := {key: text for key, text in zip(keys, texts, strict=True) if key not in known}:
            new.update(zip(missing, compute(self, list(missing.values())), strict=True))
            known.update(new)
        return np.array([known[key] for key in keys])

    @atexit.register
    def save():
        if new:
            np.savez(
                folder / f"{digest(list(new))}.npz", keys=list(new), vectors=np.array(list(new.values()))
            )

    Encoder.encode = encode
    return Encoder().encode
