"""Which questions to ask next."""

import numpy as np

from handraise.memory.features import Matrix

REACH = 4  # an answer settles another question's doubt by their similarity to this power
OWN_DOUBT = 2
CANDIDATES_PER_ASK = 6
FEWEST_CANDIDATES = 1_000
MOST_CANDIDATES = 4_000


def shortlist_size(count: int) -> int:
    """How many of the most doubtful questions to weigh for a wave of `count`."""
    return min(max(CANDIDATES_PER_ASK * count, FEWEST_CANDIDATES), MOST_CANDIDATES)


def cover_doubt(vectors: Matrix, doubt: Matrix, count: int) -> list[int]:
    """Greedily pick rows that are doubtful themselves and would settle the most doubt around them.

    Each pick discounts the rows like it, so a wave spreads out and holds no near-duplicates.
    """
    settles = (vectors @ vectors.T).clip(0, 1) ** REACH
    remaining, appeal = doubt.copy(), doubt**OWN_DOUBT
    picks: list[int] = []
    for _ in range(min(count, len(vectors))):
        gain = appeal * (settles @ remaining)
        gain[picks] = -1
        picks.append(int(gain.argmax()))
        remaining *= 1 - settles[picks[-1]]
        appeal *= 1 - settles[picks[-1]]
    return picks
