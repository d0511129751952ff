"""A file's questions, answered or not, and what their likeness to each other tells."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from handraise.learning.memory.features import BLOCK_ROWS, Features, Indexes, Matrix, blocks, unit
from handraise.learning.memory.ngrams import phrases
from handraise.numerics.clustering import k_means
from handraise.numerics.sparse import Sparse

NEIGHBOURS = 10
NEIGHBOUR_SCALE = 0.12  # a neighbour counts e times less for each such drop in similarity
LONELY_SIMILARITY = 0.4  # a text whose neighbours are no closer than this mostly keeps to itself
BLEND = 0.5
FEWEST_TEXTS = 300
EXACT_SEARCH = 12_000  # texts; in a larger pool each text searches this many near it


class Pool:
    """Computed once a run and shared by its students. Like texts tend to have like labels, so each
    text's vector is blended with its neighbours'.

    Answered texts that are in the pool cost nothing to prepare at each refit, so include them.
    """

    def __init__(self, texts: Sequence[str], embeddings: Matrix) -> None:
        index_of = {text: index for index, text in enumerate(texts)}
        self.row_of = {text: row for row, text in enumerate(index_of)}
        # Repeats share a row.
        self.rows: Indexes = np.array([self.row_of[text] for text in texts], np.intp)
        self.texts = list(index_of)
        self.embeddings = embeddings[list(index_of.values())]

    def __len__(self) -> int:
        return len(self.rows)

    def at(self, rows: list[int]) -> tuple[list[str], Matrix]:
        return [self.texts[row] for row in rows], self.embeddings[rows]

    def represents(self, answered: Sequence[str]) -> bool:
        """Whether the pool is large enough, beside these texts, for its neighbourhoods to help."""
        return len(self.texts) >= max(FEWEST_TEXTS, 2 * sum(text not in self.row_of for text in answered))

    def place(self, texts: Sequence[str], embeddings: Matrix) -> Matrix:
        """Blended vectors for any texts, in the pool or not."""
        features, plain, blended = self._space
        rows = np.array([self.row_of.get(text, -1) for text in texts], np.intp)
        vectors = blended[rows]
        outside = np.flatnonzero(rows < 0)
        for block in blocks(len(outside)):
            new = outside[block]
            own = features.of([texts[index] for index in new], embeddings[new])
            links = _links(own @ plain.T, np.arange(len(plain)), len(plain))
            vectors[new] = unit(_blend(own, links + links, blended))  # links within the pool run both ways
        return vectors

    @cached_property
    def phrases(self) -> Sparse:
        return phrases(self.texts)

    @cached_property
    def _space(self) -> tuple[Features, Matrix, Matrix]:
        features = Features(self.texts)
        plain = features.of(self.texts, self.embeddings)
        links = _links_within(plain)
        links += links.T
        return features, plain, unit(_blend(plain, links, _blend(plain, links, plain)))


def _blend(own: Matrix, links: Sparse, others: Matrix) -> Matrix:
    """Each row moved towards those that it links to, by up to BLEND where the links are strong."""
    shares = links.scaled(BLEND / (links.row_sums() + NEIGHBOURS))
    blended: Matrix = shares @ others
    blended += own * (1 - shares.row_sums())[:, None]
    return blended


def _links(similarity: Matrix, columns: Indexes, width: int) -> Sparse:
    """Weights from each row to its nearest columns."""
    nearest = np.argpartition(similarity, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
    weights = np.exp((np.take_along_axis(similarity, nearest, axis=1) - LONELY_SIMILARITY) / NEIGHBOUR_SCALE)
    starts = np.arange(len(similarity) + 1) * NEIGHBOURS
    return Sparse(weights.ravel(), columns[nearest].ravel(), starts, width)


def _links_within(vectors: Matrix) -> Sparse:
    parts, order = [], []
    for rows, columns in _searches(vectors):
        similarity = vectors[rows] @ vectors[columns].T
        similarity[np.arange(len(rows)), np.searchsorted(columns, rows)] = -np.inf
        parts.append(_links(similarity, columns, len(vectors)))
        order.append(rows)
    return Sparse.stack(parts)[np.argsort(np.concatenate(order))]


def _searches(vectors: Matrix) -> Iterator[tuple[Indexes, Indexes]]:
    """Groups of rows, each with the sorted rows among which to look for their neighbours."""
    everything = np.arange(len(vectors))
    if len(vectors) <= EXACT_SEARCH:
        yield from ((everything[block], everything) for block in blocks(len(vectors)))
        return
    cells = k_means(vectors, 2 * len(vectors) // BLOCK_ROWS + 1)
    for cell in np.unique(cells):
        members = np.flatnonzero(cells == cell)
        for block in blocks(len(members)):
            rows = members[block]
            around = np.argpartition(vectors @ vectors[rows].mean(axis=0), -EXACT_SEARCH)[-EXACT_SEARCH:]
            yield rows, np.union1d(rows, around)
