"""Questions' vectors, each computed once and kept in the store."""

import math
import threading
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from importlib.resources import files

import numpy as np

from handraise.learning.memory.cases import Vector
from handraise.models.detector import Detector
from handraise.models.encoder import Encoder
from handraise.policy.state import State
from handraise.questions.chat import describe
from handraise.questions.conversation import brief
from handraise.questions.json_values import parse
from handraise.questions.types import Question
from handraise.store import questions
from handraise.store.database import Database

TEXTS_KEPT = 30_000
WORDED_KINDS = ("open", "text", "label", "tags", "tool")
"""Their answers say what they are about, as a number or a letter does not."""


class Embeddings:
    def __init__(self, database: Database, encoder: Encoder | None) -> None:
        self._database, self.encoder = database, encoder
        self._texts, self._lock = OrderedDict[str, Vector](), threading.Lock()
        negations = Detector(self.of_texts if encoder else None, files(__package__) / "negations.toml")
        self.is_negation = lru_cache(TEXTS_KEPT)(negations.detect)

    def stored(self, keys: Iterable[str]) -> dict[str, Vector]:
        """Those that have been computed, by their questions' keys."""
        if self.encoder is None:
            return {}
        with self._database.read() as connection:
            found = questions.embeddings(connection, keys, self.encoder.key)
        return {key: np.frombuffer(vector, np.float32) for key, vector in found.items()}

    def of(self, asked: Iterable[Question]) -> dict[str, Vector]:
        """By key. Choices are left out, for speed."""
        if self.encoder is None:
            return {}
        texts = {question.key: brief(replace(question, choices=())).full_text for question in asked}
        vectors = self.stored(texts)
        if missing := [key for key in texts if key not in vectors]:
            new = dict(zip(missing, self.encoder.encode([texts[key] for key in missing]), strict=True))
            with self._database.write(locks=missing, durable=False) as connection:
                packed = {key: vector.tobytes() for key, vector in new.items()}
                questions.add_embeddings(connection, packed, self.encoder.key)
            vectors |= new
        return vectors

    def of_texts(self, texts: Sequence[str]) -> list[Vector]:
        """Of labels, answers and the like. The latest are kept in memory, and none is stored."""
        assert self.encoder
        with self._lock:
            found = {text: self._texts[text] for text in texts if text in self._texts}
        if missing := [text for text in dict.fromkeys(texts) if text not in found]:
            found.update(zip(missing, self.encoder.encode(missing), strict=True))
        with self._lock:
            for text, vector in found.items():
                self._texts[text] = vector
                self._texts.move_to_end(text)
            while len(self._texts) > TEXTS_KEPT:
                self._texts.popitem(last=False)
        return [found[text] for text in texts]

    def of_labels(self, labels: Sequence[str]) -> dict[str, Vector]:
        from handraise.learning.memory.student import label_text

        return dict(zip(labels, self.of_texts([*map(label_text, labels)]), strict=True))

    def of_verdicts(self, verdicts: Sequence[tuple[State, str | None]]) -> Vector:
        """A unit vector for each embedded state with its answer. Two are close if both parts are."""
        vectors = np.array([state.embedding for state, _ in verdicts], np.float32)
        answers = {
            i: describe(parse(answer)) if s.question.chat else answer
            for i, (s, answer) in enumerate(verdicts)
            if answer and s.question.kind in WORDED_KINDS
        }

        second = vectors.copy()
        if answers:
            second[list(answers)] = self.of_texts(list(answers.values()))
        return np.hstack([vectors, second]) / np.float32(math.sqrt(2))
