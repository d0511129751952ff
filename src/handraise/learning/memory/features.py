"""What the student sees of a text: its embedding for meaning, and character n-grams for wording."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from handraise.learning.memory.ngrams import COLUMNS, character_ngrams
from handraise.numerics.sparse import Sparse

Matrix = NDArray[np.float32]
Indexes = NDArray[np.intp]

WORDING_SHARE = 0.2  # of the similarity between two texts
WORDING_WIDTH = 640
NGRAM_SIZES = range(1, 4)
BLOCK_ROWS = 1_024
RARITY_SAMPLE = 4_000  # texts


class Features:
    """Maps texts to unit vectors. An n-gram that is rare in `corpus` weighs more."""

    def __init__(self, corpus: Sequence[str]) -> None:
        sample = corpus[:: len(corpus) // RARITY_SAMPLE + 1]
        texts_with = np.bincount(character_ngrams(sample, NGRAM_SIZES).columns, minlength=COLUMNS)
        rarity = 1 + np.log((1 + len(sample)) / (1 + texts_with))
        # A count sketch: adding n-grams into few columns with random signs keeps inner products.
        self._weights = (rarity * np.random.default_rng(0).choice([-1, 1], COLUMNS)).astype(np.float32)

    def of(self, texts: Sequence[str], embeddings: Matrix) -> Matrix:
        vectors = np.empty((len(texts), embeddings.shape[1] + WORDING_WIDTH), np.float32)
        for rows in blocks(len(texts)):
            wording = unit(self._sketch(character_ngrams(texts[rows], NGRAM_SIZES)))
            vectors[rows] = np.hstack(
                [embeddings[rows] * (1 - WORDING_SHARE) ** 0.5, wording * WORDING_SHARE**0.5]
            )
        return vectors

    def _sketch(self, ngrams: Sparse) -> Matrix:
        weights, columns = self._weights[ngrams.columns], ngrams.columns % WORDING_WIDTH
        return Sparse(weights, columns, ngrams.starts, WORDING_WIDTH).to_dense()


def unit(vectors: Matrix) -> Matrix:
    """Scales the rows to length 1, in place."""
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    return vectors


def blocks(length: int) -> Iterator[slice]:
    """Slices that cover `length` rows, short enough for a dense product with thousands of others."""
    return (slice(start, start + BLOCK_ROWS) for start in range(0, length, BLOCK_ROWS))
