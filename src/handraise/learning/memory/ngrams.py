"""A row for each text, with a 1 for each of its n-grams. An n-gram's column is its hash."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import mmh3
import numpy as np

from handraise.models.encoder import excerpt
from handraise.numerics import Array
from handraise.numerics.sparse import Sparse

COLUMNS = 2**18
LONGEST_TEXT = 1_000  # characters
CACHED_WORDS = 4_096
COMMON_SHARE = 0.1
WORD = re.compile(r"\w+")


def character_ngrams(texts: Sequence[str], sizes: range) -> Sparse:
    """Those within each word, which has a space on each side."""

    @lru_cache(CACHED_WORDS)
    def of_word(word: str) -> set[int]:
        spaced = f" {word} "
        return _columns(spaced[i : i + size] for size in sizes for i in range(len(spaced) - size + 1))

    return Sparse.of_rows((set[int]().union(*map(of_word, _read(text).split())) for text in texts), COLUMNS)


def phrases(texts: Sequence[str]) -> Sparse:
    """Words, and pairs of words."""
    words = (WORD.findall(_read(text)) for text in texts)
    return Sparse.of_rows((_columns([*each, *map(" ".join, pairwise(each))]) for each in words), COLUMNS)


class Overlaps:
    """Counts the n-grams that texts share with each example.

    A dense product is quicker for the n-grams that many examples have, and a look-up for the rest.
    """

    def __init__(self, examples: Sparse) -> None:
        self._by_ngram = examples.T
        self._is_common = self._by_ngram.lengths > COMMON_SHARE * len(examples)
        self._common = np.flatnonzero(self._is_common)
        self._by_common = self._by_ngram[self._common].to_dense()

    def of(self, ngrams: Sparse) -> Array:
        common = np.zeros((len(ngrams), len(self._common)), np.float32)
        counts = np.zeros((len(ngrams), self._by_ngram.width), np.float32)
        for row, (own, _) in enumerate(ngrams):
            is_common = self._is_common[own]
            common[row, np.searchsorted(self._common, own[is_common])] = 1
            counts[row] = self._by_ngram[own[~is_common]].column_sums()
        counts += common @ self._by_common
        return counts


def _read(text: str) -> str:
    return excerpt(text, LONGEST_TEXT).lower()


def _columns(ngrams: Iterable[str]) -> set[int]:
    return {abs(mmh3.hash(ngram.encode(errors="replace"))) % COLUMNS for ngram in ngrams}
