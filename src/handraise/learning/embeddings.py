"""Questions' vectors, each computed once and kept in the store."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from handraise.learning.memory.cases import Vector
from handraise.models.conversation import brief
from handraise.models.encoder import Encoder
from handraise.questions.types import Question
from handraise.store import questions
from handraise.store.database import Database


class Embeddings:
    def __init__(self, database: Database, encoder: Encoder | None) -> None:
        self._database, self.encoder = database, encoder
        self._labels: dict[str, Vector] = {}

    def stored(self, keys: Iterable[str]) -> dict[str, Vector]:
        """Those that have been computed, by their questions' keys."""
        if self.encoder is None:
            return {}
        with self._database.read() as connection:
            found = questions.embeddings(connection, keys, self.encoder.name)
        return {key: np.frombuffer(vector, np.float32) for key, vector in found.items()}

    def of(self, asked: Iterable[Question]) -> dict[str, Vector]:
        """By key. Choices are left out, for speed."""
        if self.encoder is None:
            return {}
        texts = {question.key: brief(replace(question, choices=())).full_text for question in asked}
        vectors = self.stored(texts)
        if missing := [key for key in texts if key not in vectors]:
            new = dict(zip(missing, self.encoder.encode([texts[key] for key in missing]), strict=True))
            with self._database.write(durable=False) as connection:
                packed = {key: vector.tobytes() for key, vector in new.items()}
                questions.add_embeddings(connection, packed, self.encoder.name)
            vectors |= new
        return vectors

    def of_labels(self, labels: Sequence[str]) -> dict[str, Vector]:
        from handraise.learning.memory.student import label_text

        if self.encoder and (missing := [label for label in labels if label not in self._labels]):
            self._labels.update(zip(missing, self.encoder.encode([*map(label_text, missing)]), strict=True))
        return {label: self._labels[label] for label in labels}
