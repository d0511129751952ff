"""A file's questions, answered or not, and what their likeness to each other tells."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from sklearn.cluster import MiniBatchKMeans

from handraise.memory.features import BLOCK_ROWS, Features, Indexes, Matrix, blocks

NEIGHBOURS = 10
NEIGHBOUR_SCALE = 0.12  # a neighbour counts e times less for each such drop in similarity
LONELY_SIMILARITY = 0.55  # a text whose neighbours are no closer than this mostly keeps to itself
VECTOR_BLEND = 0.5
SCORE_BLEND = 0.55
EXACT_SEARCH = 12_000  # texts; in a larger pool each text searches this many near it


class Pool:
    """Computed once a run and shared by its students. Like texts tend to have like labels, so each
    text's vector and scores are blended with its neighbours'.

    Answered texts that are in the pool cost nothing to prepare at each refit, so include them.
    """

    def __init__(self, texts: Sequence[str], embeddings: Matrix) -> None:
        first_seen = {text: index for index, text in reversed(list(enumerate(texts)))}
        distinct = sorted(first_seen, key=first_seen.__getitem__)
        self._row_of = {text: row for row, text in enumerate(distinct)}
        self.rows: Indexes = np.array([self._row_of[text] for text in texts], np.intp)
        """The row of `vectors` for each of `texts`. Repeats share a row."""
        self._features = Features(distinct)
        plain = self._features.of(distinct, embeddings[[first_seen[text] for text in distinct]])
        links = _links_within(plain)
        self._graph = _shares(links + links.T)
        self._plain = plain
        self.vectors = _unit(self._blend(plain, VECTOR_BLEND))

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, texts: Sequence[str], embeddings: Matrix) -> Matrix:
        """Vectors comparable with the pool's own, for texts in it or not."""
        rows = np.array([self._row_of.get(text, -1) for text in texts], np.intp)
        vectors = self.vectors[rows]
        outside = np.flatnonzero(rows < 0)
        for block in blocks(len(outside)):
            new = outside[block]
            plain = self._features.of([texts[index] for index in new], embeddings[new])
            graph = _shares(2 * _links(plain @ self._plain.T, np.arange(len(self._plain)), len(self._plain)))
            vectors[new] = _unit(_step(plain, graph, self.vectors, VECTOR_BLEND))
        return vectors

    def smooth(self, scores: Matrix) -> Matrix:
        """Each row of scores blended with its neighbours'."""
        return self._blend(scores, SCORE_BLEND)

    def _blend(self, values: Matrix, share: float) -> Matrix:
        return _step(values, self._graph, _step(values, self._graph, values, share), share)


def _step(own: Matrix, graph: sparse.csr_array, others: Matrix, share: float) -> Matrix:
    blended: Matrix = (share * graph) @ others
    blended += own * (1 - share * graph.sum(axis=1))[:, None]
    return blended


def _shares(links: sparse.csr_array) -> sparse.csr_array:
    """Link weights as shares of each row. They sum to nearly 1 where the neighbours are close."""
    return sparse.csr_array(links / (links.sum(axis=1) + NEIGHBOURS)[:, None], dtype=np.float32)


def _links(similarity: Matrix, columns: Indexes, width: int) -> sparse.csr_array:
    """Weights from each row to its nearest columns."""
    count = min(NEIGHBOURS, len(columns))
    nearest = np.argpartition(similarity, -count, axis=1)[:, -count:]
    weights = np.exp((np.take_along_axis(similarity, nearest, axis=1) - LONELY_SIMILARITY) / NEIGHBOUR_SCALE)
    starts = np.arange(len(similarity) + 1) * count
    return sparse.csr_array((weights.ravel(), columns[nearest].ravel(), starts), (len(similarity), width))


def _links_within(vectors: Matrix) -> sparse.csr_array:
    parts, order = [], []
    for rows, columns in _searches(vectors):
        similarity = vectors[rows] @ vectors[columns].T
        similarity[np.arange(len(rows)), np.searchsorted(columns, rows)] = -np.inf
        parts.append(_links(similarity, columns, len(vectors)))
        order.append(rows)
    return sparse.vstack(parts, format="csr")[np.argsort(np.concatenate(order))]


def _searches(vectors: Matrix) -> Iterator[tuple[Indexes, Indexes]]:
    """Groups of rows, each with the sorted rows among which to look for their neighbours."""
    everything = np.arange(len(vectors))
    if len(vectors) <= EXACT_SEARCH:
        yield from ((everything[block], everything) for block in blocks(len(vectors)))
        return
    cells = MiniBatchKMeans(2 * len(vectors) // BLOCK_ROWS + 1, random_state=0).fit_predict(vectors)
    for cell in np.unique(cells):
        members = np.flatnonzero(cells == cell)
        for block in blocks(len(members)):
            rows = members[block]
            around = np.argpartition(vectors @ vectors[rows].mean(axis=0), -EXACT_SEARCH)[-EXACT_SEARCH:]
            yield rows, np.union1d(rows, around)


def _unit(vectors: Matrix) -> Matrix:
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
    return vectors
