"""Finding a catalogue's rows by their words, and ranking a few of them by meaning."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from handraise.advice.catalogue import NO, Catalogue, Mask
from handraise.advice.constraints import Condition, Wording
from handraise.advice.reading.english import FILLERS
from handraise.advice.words import stem, stems
from handraise.learning.memory.cases import Vector
from handraise.models.encoder import Encoder

SHORTLIST = 24
"""Only so many rows are embedded for one request."""
_DENIED = re.compile(
    r"\b(?:no|not|non|never|without)[ -](?:[\w']+[ -]?){1,3}|\b\w+[ -]free\b"
    r"|\b\w+ (?:is |are )?(?:not (?:allowed|permitted|available|included)|forbidden)"
)


class Search:
    def __init__(self, catalogue: Catalogue, encoder: Encoder | None) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer

        self.catalogue, self.encoder = catalogue, encoder
        self._row_vector = lru_cache(maxsize=4096)(self._embed_row)
        self._words = TfidfVectorizer(analyzer=list, sublinear_tf=True, dtype=np.float32)
        said: list[list[str]] = [[""] for _ in catalogue.rows]
        for attribute in catalogue.attributes.values():
            if attribute.is_flag:
                cells = [attribute.words if cell and cell[0] not in NO else [] for cell in attribute.cells]
            else:
                cells = [_terms(", ".join(cell)) for cell in attribute.cells]
            for words, code in zip(said, attribute.codes.tolist(), strict=True):
                words += cells[code]
        self._weights = self._words.fit_transform(said).tocsc()

    @cached_property
    def everything(self) -> Mask:
        return np.ones(len(self.catalogue), bool)

    def saying(self, word: str) -> Mask:
        found = ~self.everything
        denied = re.fullmatch(r"no (.+)|(.+)-free", word)
        term = f"no {stem(denied[1] or denied[2])}" if denied else stem(word)
        if (column := self._words.vocabulary_.get(term)) is not None:
            found[self._weights[:, column].indices] = True
        return found

    def judge(self, conditions: Sequence[Condition | Wording]) -> tuple[Mask, Mask]:
        """The rows that meet all the conditions, and the rows that are known to break one."""
        met, broken = self.everything.copy(), ~self.everything
        for condition in conditions:
            if isinstance(condition, Condition):
                meets, known = condition.judge(self.catalogue)
            else:
                known = np.logical_and.reduce([self.saying(word) for word in condition.words])
                meets = known == condition.wanted
            met &= meets
            broken |= known & ~meets
        return met, broken

    def best(self, text: str, among: Mask, count: int) -> list[int]:
        """The rows most like the text, the likest first."""
        rows = np.flatnonzero(among)
        query = self._words.transform([[word for word in stems(text) if word not in FILLERS]])
        score: NDArray[np.float32] = (self._weights @ query.T).toarray()[rows, 0]
        kept = np.argsort(-score, kind="stable")[: max(SHORTLIST, count)]
        rows, score = rows[kept], score[kept]
        if self.encoder and len(rows) > 1:
            score += np.array([self._row_vector(int(row)) for row in rows]) @ self.encoder.encode([text])[0]
        return [int(row) for row in rows[np.argsort(-score, kind="stable")[:count]]]

    def _embed_row(self, row: int) -> Vector:
        assert self.encoder
        facts = [text for text in self.catalogue.facts(row).values() if re.search(r"[^\W\d]{3}", text)]
        vector: Vector = self.encoder.encode([". ".join([self.catalogue.name(row), *facts])[:400]])[0]
        return vector


def _terms(text: str) -> list[str]:
    """A text that says "no dogs" is found by "no dog", and not by "dog"."""
    denied = [f"no {word}" for phrase in _DENIED.findall(text) for word in stems(phrase)]
    return stems(_DENIED.sub(" ", text) if denied else text) + denied
