"""The team member that learns `label` questions from the expert's answers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from handraise.errors import InputError
from handraise.learning.memory.confidence import confidence_of
from handraise.learning.memory.features import Features, Indexes, Matrix, blocks
from handraise.learning.memory.order import pick_wave
from handraise.learning.memory.pool import Pool
from handraise.learning.memory.ranker import Ranker

__all__ = ["Guess", "Pool", "PoolStudent", "Student", "label_text"]

MOST_LABELS = 5_000
RIVALS = 4
OUTSIDER = 0.1  # the chance that a wrong guess has the right label among none of the candidates
ANSWERS_TO_RULE_OUT, CONFIDENCE_TO_RULE_OUT = 2, 0.5
MARGIN_PER_LEAD = 0.07  # puts log-odds on the scale of every student's margin


@dataclass(frozen=True, slots=True)
class Guess:
    """`confidence` is the probability that `label` is right, and `margin` its lead in score.

    A student that knows no label at all guesses the empty label, with confidence 0.
    """

    label: str
    confidence: float
    margin: float
    shortlist: tuple[str, ...] = ()
    """The likeliest labels, the best first."""
    rivals: Sequence[float] = ()
    """If the best is wrong, the chances of the next few."""
    is_near_miss: bool = False
    """The question may only resemble those of this label, so it takes a model or a person to say."""
    has_new_words: bool = False
    """It has words that those of this label lack."""


def label_text(label: str) -> str:
    """A label's name as plain words, for the encoder: `cardNot_working` gives `card Not working`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_\-./:]+", " ", label).strip()


class PoolStudent(ABC):
    """What every student does with a file's questions."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._pool_guesses: dict[int, Guess] = {}

    @abstractmethod
    def guess(self, texts: Sequence[str], embeddings: Matrix) -> list[Guess]:
        """Guesses for any texts, in the pool or not."""

    @abstractmethod
    def place(self, texts: Sequence[str], embeddings: Matrix) -> Matrix:
        """Unit vectors that are close where one text's answer would teach the other's."""

    def ruled_out(self, text: str, embedding: Matrix) -> set[str]:
        """The labels that a model need not be shown."""
        return set()

    def guess_pool(self, indexes: Sequence[int]) -> list[Guess]:
        """Guesses for the pool's texts at these positions. Each is computed once."""
        rows: list[int] = self._pool.rows[list(indexes)].tolist()
        new = sorted(set(rows) - self._pool_guesses.keys())
        self._pool_guesses.update(zip(new, self.guess(*self._pool.at(new)), strict=True))
        return [self._pool_guesses[row] for row in rows]

    def most_instructive(self, indexes: Sequence[int], count: int) -> list[int]:
        """The `count` of `indexes` to ask next, the best first. Repeats of a text come last of all."""
        if count <= 0 or len(indexes) == 0:
            return []
        offered = np.array(indexes, np.intp)
        rows, firsts = np.unique(self._pool.rows[offered], return_index=True)
        guesses = self.guess_pool(offered[firsts].tolist())
        margins = np.array([guess.margin for guess in guesses], np.float32)

        def vectors_at(positions: Indexes) -> Matrix:
            return self.place(*self._pool.at(rows[positions].tolist()))

        picks = offered[firsts[pick_wave(margins, vectors_at, count)]]
        return [int(index) for index in np.concatenate([picks, np.delete(offered, firsts)])[:count]]


class Student(PoolStudent):
    """Fitted on construction from `texts`, their `embeddings` and the expert's `answers`.

    Each listed label's name counts as one example of it, so guessing starts before any answer.
    An answer may be a label outside the list.
    """

    def __init__(
        self,
        texts: Sequence[str],
        embeddings: Matrix,
        answers: Sequence[str],
        label_embeddings: Mapping[str, Matrix],
        pool: Pool | None = None,
        *,
        describe: Callable[[str], str] = label_text,
    ) -> None:
        self.labels = list(dict.fromkeys([*label_embeddings, *answers]))
        if len(self.labels) > MOST_LABELS:
            raise InputError(
                f"There are {len(self.labels):,} labels; at most {MOST_LABELS:,} can be learned."
            )
        super().__init__(pool or Pool([], embeddings[:0]))
        examples = [*map(describe, label_embeddings), *texts]
        blend = self._pool.represents(texts)
        self._place = self._pool.place if blend else Features([*examples, *self._pool.texts]).of

        number = {label: index for index, label in enumerate(self.labels)}
        labels = np.array([number[label] for label in [*label_embeddings, *answers]], np.intp)
        self.ranker: Ranker | None = None
        if examples:
            vectors = np.vstack([*label_embeddings.values(), *embeddings])
            self.ranker = Ranker(examples, vectors, labels, len(label_embeddings), self._pool, self._place)

    def guess(self, texts: Sequence[str], embeddings: Matrix) -> list[Guess]:
        if self.ranker is None:
            return [Guess("", 0.0, 0.0) for _ in texts]
        guesses: list[Guess] = []
        names = np.array(self.labels, object)
        for block in blocks(len(texts)):
            ranking = self.ranker.rank(texts[block], embeddings[block])
            confidences = confidence_of(ranking, self.ranker.answers_per_label).tolist()
            margins = (MARGIN_PER_LEAD * ranking.lead).tolist()
            ranked = names[ranking.candidates.labels]
            guesses += map(
                Guess,
                ranked[:, 0],
                confidences,
                margins,
                map(tuple, ranked.tolist()),
                _rivals(ranking.logits),
            )
        return guesses

    def place(self, texts: Sequence[str], embeddings: Matrix) -> Matrix:
        return self._place(texts, embeddings)

    def ruled_out(self, text: str, embedding: Matrix) -> set[str]:
        """A label's name alone may say nothing of its questions, so only one with answers is ruled out."""
        if self.ranker is None:
            return set()
        [guess] = self.guess([text], embedding[None])
        if guess.confidence < CONFIDENCE_TO_RULE_OUT:
            return set()
        known = np.flatnonzero(self.ranker.answers_per_label >= ANSWERS_TO_RULE_OUT).tolist()
        return {self.labels[label] for label in known} - {*guess.shortlist}


def _rivals(logits: Matrix) -> list[list[float]]:
    odds = np.exp(logits[:, 1:] - logits[:, 1:2])
    chances: list[list[float]] = ((1 - OUTSIDER) * odds / odds.sum(axis=1, keepdims=True))[
        :, :RIVALS
    ].tolist()
    return chances
