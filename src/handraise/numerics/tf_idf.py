"""The likeness of texts by their terms, of which the rare ones count for more."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from handraise.numerics import Array
from handraise.numerics.sparse import Sparse


class TfIdf:
    """Cosine similarity, with a logarithmic term frequency and a smoothed inverse document frequency."""

    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        self._numbers: dict[str, int] = {}
        count = len(documents)
        cells = (
            self._numbers.setdefault(term, len(self._numbers)) * count + document
            for document, terms in enumerate(documents)
            for term in terms
        )
        distinct, repeats = np.unique(np.fromiter(cells, np.int64), return_counts=True)
        term, document = np.divmod(distinct, count)
        self._rarity = 1 + np.log((1 + count) / (1 + np.bincount(term)))
        weights = self._weights(term, repeats)
        weights /= np.sqrt(np.bincount(document, weights**2))[document]
        self._by_term = Sparse.of_entries(weights, term, document, (len(self._numbers), count))

    def similarities(self, terms: Sequence[str]) -> Array:
        """To each document. Terms that none has are left out."""
        repeats = Counter(self._numbers[term] for term in terms if term in self._numbers)
        known = np.array([*repeats], np.intp)
        weights = self._weights(known, np.array([*repeats.values()]))
        return self._by_term[known].scaled(weights / np.linalg.norm(weights)).column_sums()

    def _weights(self, terms: Array, repeats: Array) -> Array:
        return np.asarray((1 + np.log(repeats)) * self._rarity[terms], np.float32)
