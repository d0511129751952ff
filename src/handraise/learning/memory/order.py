"""Which questions to ask next."""

from collections.abc import Callable

import numpy as np

from handraise.learning.memory.features import Indexes, Matrix
from handraise.numerics.probability import sigmoid

DOUBTFUL_MARGIN = 0.07
REACH = 4  # an answer settles another question's doubt by their similarity to this power
CANDIDATES_PER_ASK = 6
FEWEST_CANDIDATES = 1_000
MOST_CANDIDATES = 3_000


def pick_wave(margins: Matrix, vectors_at: Callable[[Indexes], Matrix], count: int) -> Indexes:
    """The positions of the `count` most instructive questions, the best first."""
    doubt = sigmoid(-margins / DOUBTFUL_MARGIN)
    shuffled = np.random.default_rng(0).permutation(len(margins))  # ties must not favour a file's start
    ranked = shuffled[np.argsort(margins[shuffled], kind="stable")]
    size = min(max(CANDIDATES_PER_ASK * count, FEWEST_CANDIDATES), MOST_CANDIDATES)
    candidates, others = ranked[:size], ranked[size:]
    picks = candidates[_cover(vectors_at(candidates), doubt[candidates], count)]
    return np.concatenate([picks, others])[:count]


def _cover(vectors: Matrix, doubt: Matrix, count: int) -> list[int]:
    """Greedily picks rows that are doubtful themselves and would settle the most doubt around them.

    Each pick discounts the rows like it, so a wave spreads out and near-duplicates come last.
    """
    settles = (vectors @ vectors.T).clip(0, 1) ** REACH
    remaining, appeal = doubt.copy(), doubt**2
    picks: list[int] = []
    for _ in range(min(count, len(vectors))):
        gain = appeal * (settles @ remaining)
        gain[picks] = -1
        picks.append(int(gain.argmax()))
        remaining *= 1 - settles[picks[-1]]
        appeal *= 1 - settles[picks[-1]]
    return picks
