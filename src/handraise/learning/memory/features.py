"""What the student sees of a text: its embedding for meaning, and character n-grams for wording."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from handraise.models.encoder import excerpt

Matrix = NDArray[np.float32]
Indexes = NDArray[np.intp]

WORDING_SHARE = 0.2  # of the similarity between two texts
WORDING_WIDTH = 640
LONGEST_TEXT = 1_000  # characters
BLOCK_ROWS = 1_024
RARITY_SAMPLE = 4_000  # texts

_NGRAMS = HashingVectorizer(
    analyzer="char_wb", ngram_range=(1, 3), n_features=2**18, binary=True, norm=None, dtype=np.float32
)
_PHRASES = HashingVectorizer(
    token_pattern=r"\w+", ngram_range=(1, 2), n_features=2**18, binary=True, norm=None, dtype=np.float32
)


class Features:
    """Maps texts to unit vectors. An n-gram that is rare in `corpus` weighs more."""

    def __init__(self, corpus: Sequence[str]) -> None:
        sample = corpus[:: len(corpus) // RARITY_SAMPLE + 1]
        ngrams = _NGRAMS.n_features
        texts_with = np.bincount(_ngrams(sample).indices, minlength=ngrams)
        rarity = 1 + np.log((1 + len(sample)) / (1 + texts_with))
        # A count sketch: adding n-grams into few columns with random signs keeps inner products.
        signs = np.random.default_rng(0).choice([-1, 1], ngrams)
        rows = np.arange(ngrams, dtype=np.int32)
        self._sketch = sparse.csr_array((rarity * signs, (rows, rows % WORDING_WIDTH)), dtype=np.float32)

    def of(self, texts: Sequence[str], embeddings: Matrix) -> Matrix:
        vectors = np.empty((len(texts), embeddings.shape[1] + WORDING_WIDTH), np.float32)
        for rows in blocks(len(texts)):
            wording = unit((_ngrams(texts[rows]) @ self._sketch).toarray())
            vectors[rows] = np.hstack(
                [embeddings[rows] * (1 - WORDING_SHARE) ** 0.5, wording * WORDING_SHARE**0.5]
            )
        return vectors


def phrases(texts: Sequence[str]) -> sparse.csr_array:
    """A row for each text, with a 1 for each of its words and pairs of words."""
    found = _PHRASES.transform([excerpt(text, LONGEST_TEXT) for text in texts] or [""])
    return sparse.csr_array(found)[: len(texts)]


def unit(vectors: Matrix) -> Matrix:
    """Scales the rows to length 1, in place."""
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    return vectors


def blocks(length: int) -> Iterator[slice]:
    """Slices that cover `length` rows, short enough for a dense product with thousands of others."""
    return (slice(start, start + BLOCK_ROWS) for start in range(0, length, BLOCK_ROWS))


def _ngrams(texts: Sequence[str]) -> sparse.csr_matrix:
    return _NGRAMS.transform([excerpt(text, LONGEST_TEXT) for text in texts] or [""])
