"""Groups of unit vectors, by their cosine similarity."""

import numpy as np

from handraise.numerics import Array

BLOCK_ROWS = 256
SAMPLE_PER_CELL, K_MEANS_STEPS = 100, 8


def nearest(vectors: Array, others: Array) -> tuple[Array, Array]:
    """For each vector, the position of the most similar of the `others`, and that similarity."""
    positions, similarities = np.empty(len(vectors), np.intp), np.empty(len(vectors), vectors.dtype)
    for start in range(0, len(vectors), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        similarity = vectors[block] @ others.T
        positions[block], similarities[block] = similarity.argmax(axis=1), similarity.max(axis=1)
    return positions, similarities


def k_means(vectors: Array, count: int) -> Array:
    """Each vector's cell, of `count` at most. The centres are fitted on a sample."""
    sample = vectors[np.random.default_rng(0).permutation(len(vectors))[: SAMPLE_PER_CELL * count]]
    centres = sample[:count]
    for _ in range(K_MEANS_STEPS):
        cells, _ = nearest(sample, centres)
        sums = np.array([sample[cells == cell].sum(axis=0) for cell in np.unique(cells)])
        centres = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(min=1e-12)
    return nearest(vectors, centres)[0]


def average_linkage(vectors: Array, alike: float) -> list[list[int]]:
    """The positions in each group, once no two groups' mean similarity is above `alike`.

    It follows a chain of nearest neighbours, and joins the last two when they are each other's nearest.
    """
    similarity = vectors @ vectors.T
    np.fill_diagonal(similarity, -np.inf)
    growing, finished = {row: [row] for row in range(len(vectors))}, []
    chain: list[int] = []
    while growing:
        last = chain.pop() if chain else next(iter(growing))
        neighbour = int(similarity[last].argmax())
        if not similarity[last, neighbour] > alike:
            finished.append(sorted(growing.pop(last)))
            similarity[:, last] = -np.inf
        elif chain and similarity[last, chain[-1]] == similarity[last, neighbour]:
            pair = [chain.pop(), last]
            sizes = [len(growing[each]) for each in pair]
            similarity[pair[0]] = similarity[:, pair[0]] = np.average(similarity[pair], 0, sizes)
            similarity[:, last] = -np.inf
            growing[pair[0]] += growing.pop(last)
        else:
            chain += [last, neighbour]
    return sorted(finished)
