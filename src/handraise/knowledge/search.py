"""Finds the passages that matter for a question, in the articles and in the caller's system prompt."""

import threading
import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handraise.errors import InputError, log
from handraise.kinds.open_prose import sentences
from handraise.models.detector import Encode
from handraise.models.encoder import Encoder
from handraise.questions.conversation import unfold
from handraise.questions.types import Passage, Question, digest
from handraise.store import passages
from handraise.store.database import COMMON, Database

Vectors = NDArray[np.float32]

SYSTEM_PROMPT = "system prompt"
MAX_PASSAGES, MOST_OF_A_PROMPT = 50_000, 200
MOST_SHOWN = 3
LEAST_SIMILARITY, BEHIND_THE_BEST = 0.25, 0.15
SCAN_SHARE = 0.05
"""At most this share of the time goes into looking for changed articles."""


class Index(NamedTuple):
    passages: Sequence[Passage]
    vectors: Vectors


class Articles:
    """The folder as it is now. An article that changes is read again."""

    def __init__(self, path: Path, database: Database, encoder: Encoder) -> None:
        self._path, self._database, self._encoder = path, database, encoder
        self._lock, self._next_scan = threading.Lock(), 0.0
        self._read: dict[tuple[str, int, int], list[Passage]] = {}
        self._index: Index | None = None

    def now(self) -> Index:
        """A folder that cannot be used is refused at first. Later, what was last read stays in use."""
        with self._lock:
            if self._index is None:
                self._index = self._scan()
            elif time.monotonic() >= self._next_scan:
                try:
                    self._index = self._scan()
                except (InputError, OSError) as error:
                    log.error("%s. The articles stay as they were last read.", error)
                    self._next_scan = time.monotonic() + 5
            return self._index

    def _scan(self) -> Index:
        # Its parsers are slow to import.
        from handraise.knowledge.articles import SUFFIXES, list_articles, read_article

        began = time.monotonic()
        listed = ((name, file, file.stat()) for name, file in list_articles(self._path).items())
        files = {(name, stat.st_mtime_ns, stat.st_size): file for name, file, stat in listed}
        self._next_scan = began + (time.monotonic() - began) / SCAN_SHARE
        if self._index is not None and files.keys() == self._read.keys():
            return self._index
        read = {key: self._read.get(key) or read_article(key[0], file) for key, file in files.items()}
        found = [passage for article in read.values() for passage in article]
        if not found and self._index is None:
            raise InputError(
                f"--knowledge {self._path}: found no text in a file that ends in {', '.join(SUFFIXES)}"
            )
        if len(found) > MAX_PASSAGES:
            raise InputError(f"--knowledge {self._path}: has more than {MAX_PASSAGES:,} passages")
        index, self._read = Index(found, self._vectors(found)), read
        return index

    def _vectors(self, found: Sequence[Passage]) -> Vectors:
        folder, texts = digest(str(self._path.resolve())), [_searched_text(passage) for passage in found]
        keys = [digest(self._encoder.key, text) for text in texts]
        with self._database.read() as connection:
            stored = passages.vectors(connection, folder)
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in stored}
        new = dict(
            zip(missing, map(np.ndarray.tobytes, self._encoder.encode([*missing.values()])), strict=True)
        )
        if (gone := stored.keys() - keys) or new:
            with self._database.write(locks=[COMMON], durable=False) as connection:
                passages.replace(connection, folder, gone, new)
        stored |= new
        return np.array([np.frombuffer(stored[key], np.float32) for key in keys], np.float32)


class Knowledge:
    def __init__(self, articles: Articles | None, encode: Encode) -> None:
        self.articles, self._encode = articles, encode

    def check(self) -> None:
        """Read the articles, so that a folder that cannot be used is refused before any question."""
        if self.articles:
            self.articles.now()

    def search(self, question: Question, vector: Vectors) -> tuple[Passage, ...]:
        """The most relevant first. `vector` is the question's."""
        indexes = [self.articles.now()] if self.articles else []
        if question.kind == "open" and (system := unfold(question)[0]):
            own = _passages_of_prompt(system)
            indexes.append(Index(own, np.array(self._encode([*map(_searched_text, own)]))))
        scored = []
        for each in indexes:
            scores = each.vectors @ vector if each.passages else np.zeros(0)
            best = np.argsort(-scores, kind="stable")[:MOST_SHOWN]
            least = max(LEAST_SIMILARITY, scores.max(initial=0) - BEHIND_THE_BEST)
            scored += [(float(scores[i]), each.passages[i]) for i in best if scores[i] >= least]
        return tuple(passage for _, passage in sorted(scored, key=lambda pair: -pair[0]))


@lru_cache(64)
def _passages_of_prompt(system: str) -> list[Passage]:
    """A prompt packs its facts densely, so each sentence is a passage of its own."""
    parts = [part for sentence in sentences(system) if (part := sentence.strip())]
    size = len(parts) // MOST_OF_A_PROMPT + 1
    return [Passage(SYSTEM_PROMPT, "", " ".join(parts[i : i + size])) for i in range(0, len(parts), size)]


def _searched_text(passage: Passage) -> str:
    title = passage.heading or ("" if passage.source == SYSTEM_PROMPT else Path(passage.source).stem)
    return f"{title}\n{passage.text}".strip()
