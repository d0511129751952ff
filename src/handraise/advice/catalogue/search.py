"""Ranks a catalogue's rows by their words, and the first few of them by meaning."""

import re
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from handraise.advice.catalogue.attribute import NO, Mask
from handraise.advice.catalogue.table import Catalogue
from handraise.advice.words import words
from handraise.learning.memory.cases import Vector
from handraise.models.encoder import Encoder
from handraise.numerics.tf_idf import TfIdf

SHORTLIST = 24
"""Only so many rows are embedded for one request."""
STEM = 5


class Search:
    def __init__(self, catalogue: Catalogue, encoder: Encoder | None) -> None:
        self.catalogue, self.encoder = catalogue, encoder
        self._row_vector = lru_cache(maxsize=4096)(self._embed_row)

    @cached_property
    def everything(self) -> Mask:
        return np.ones(len(self.catalogue), bool)

    def best(self, text: str, among: Mask, count: int) -> list[int]:
        """The rows most like the text, the likest first."""
        if len(rows := np.flatnonzero(among)) < 2:
            return [int(row) for row in rows]
        score: NDArray[np.float32] = self._index.similarities(_stems(text))[rows]
        kept = np.argsort(-score, kind="stable")[: max(SHORTLIST, count)]
        rows, score = rows[kept], score[kept]
        if self.encoder:
            score += np.array([self._row_vector(int(row)) for row in rows]) @ self.encoder.encode([text])[0]
        return [int(row) for row in rows[np.argsort(-score, kind="stable")[:count]]]

    @cached_property
    def _index(self) -> TfIdf:
        said: list[list[str]] = [[""] for _ in self.catalogue.rows]
        for attribute in self.catalogue.attributes.values():
            if attribute.kind == "flag":
                name = _stems(attribute.name)
                cells = [name if cell and cell[0].casefold() not in NO else [] for cell in attribute.cells]
            else:
                cells = [_stems(" ".join(cell)) for cell in attribute.cells]
            for stems, code in zip(said, attribute.codes.tolist(), strict=True):
                stems += cells[code]
        return TfIdf(said)

    def _embed_row(self, row: int) -> Vector:
        assert self.encoder
        facts = [text for text in self.catalogue.facts(row).values() if re.search(r"[^\W\d]{3}", text)]
        vector: Vector = self.encoder.encode([". ".join([self.catalogue.name(row), *facts])[:400]])[0]
        return vector


def _stems(text: str) -> list[str]:
    return [word[:STEM] if word.isalpha() else word for word in words(text)]
