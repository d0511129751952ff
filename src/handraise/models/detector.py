"""Tells one sort of text from the rest, in whatever words, by ridge regression on the encoder's vector."""

from __future__ import annotations

import threading
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources.abc import Traversable
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the kinds import this, and load no NumPy
    import numpy as np
    from numpy.typing import NDArray

Encode = Callable[[Sequence[str]], "Sequence[NDArray[np.float32]] | NDArray[np.float32]"]
"""Gives a unit vector for each text."""


@dataclass(frozen=True, slots=True)
class Examples:
    """What a detector's TOML file holds."""

    yes: list[str]
    no: list[str]
    threshold: float = 0.45
    """The score that a text must pass. The examples score about 1 and 0."""
    fewest_words: int = 1
    ridge: float = 0.3
    degree: int = 1
    """The power of the cosine in the kernel. At 1 the probe is linear; above, near examples weigh more."""


class Detector:
    """It is fitted on first use. With no encoder it detects nothing. One detector may serve many threads."""

    def __init__(self, encode: Encode | None, examples: Traversable) -> None:
        self._encode, self._file = encode, examples
        self._lock = threading.Lock()
        self._fitted: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None

    def detect(self, text: str) -> bool:
        if self._encode is None or len(text.split()) < self._examples.fewest_words:
            return False
        with self._lock:
            vectors, weights = self._fitted = self._fitted or _fit(self._encode, self._examples)
        cosines = vectors @ self._encode([text])[0]
        return bool(cosines**self._examples.degree @ weights > self._examples.threshold)

    @cached_property
    def _examples(self) -> Examples:
        return Examples(**tomllib.loads(self._file.read_text("utf-8")))


def _fit(encode: Encode, examples: Examples) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The examples' vectors and weights. With no intercept, a text unlike them all scores 0, as a no does."""
    import numpy as np

    vectors = np.array(encode([*examples.yes, *examples.no]), float)
    targets = np.r_[np.ones(len(examples.yes)), np.zeros(len(examples.no))]
    gram = (vectors @ vectors.T) ** examples.degree + examples.ridge * np.eye(len(targets))
    return vectors, np.asarray(np.linalg.solve(gram, targets), float)
