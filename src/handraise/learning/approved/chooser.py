"""The student of free-text questions. Its labels are the approved answers, and one for "none fits"."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from handraise.kinds.open import Open
from handraise.learning.approved.library import Library
from handraise.learning.approved.near_misses import Precedent, common_words
from handraise.learning.embeddings import Embeddings
from handraise.learning.memory.cases import Case
from handraise.learning.memory.features import Matrix
from handraise.learning.memory.student import MOST_LABELS, Guess, Pool, Student
from handraise.questions.types import wording_of

NONE_FITS = ""
SHORTLIST = 8
HIDDEN_ONE_OFFS = 0.25
"""Where people give many one-off answers, some hide among each approved answer's questions, and are seldom
seen there. Until checks say otherwise, their share there is taken to be this part of their share in all."""


class Chooser(Student):
    """A label is an approved answer's id, and that answer's text counts as one example of it."""

    def __init__(
        self,
        cases: Sequence[Case],
        labels: Sequence[str],
        answers: dict[str, str],
        kind: Open,
        embeddings: Embeddings,
        pool: Pool | None,
    ) -> None:
        self._kind = kind
        names = dict(zip(answers, embeddings.of_texts([*answers.values()]), strict=True))
        width = len(next(iter(names.values())))
        vectors = np.array([case.embedding for case in cases], np.float32).reshape(-1, width)
        texts = [case.question.full_text for case in cases]
        super().__init__(texts, vectors, labels, names, pool, describe=answers.__getitem__)
        asked = defaultdict[str, list[str]](list)
        for case, label in zip(cases, labels, strict=True):
            asked[label].append(case.question.full_text)
        self._ceiling = 1 - HIDDEN_ONE_OFFS * len(asked[NONE_FITS]) / max(len(cases), 1)
        common = common_words(asked.values())
        self._precedents = {
            label: Precedent(text, asked[label], common, embeddings.is_negation)
            for label, text in answers.items()
        }

    def guess(self, texts: Sequence[str], embeddings: Matrix) -> list[Guess]:
        return list(map(self._doubted, super().guess(texts, embeddings), texts))

    def _doubted(self, guess: Guess, question: str) -> Guess:
        guess = replace(
            guess, confidence=guess.confidence * self._ceiling, shortlist=guess.shortlist[:SHORTLIST]
        )
        if guess.label == NONE_FITS:
            return guess
        precedent = self._precedents[guess.label]
        # A greeting makes no near miss. Finding one costs the encoder's time, so that comes second.
        if precedent.is_near_miss(question) and precedent.is_near_miss(" ".join(self._kind.claims(question))):
            return replace(guess, is_near_miss=True, margin=0.0)
        return replace(guess, has_new_words=precedent.has_new_words(question))


def teach_chooser(
    cases: Iterable[Case],
    library: Library,
    scopes: Sequence[str],
    kind: Open,
    embeddings: Embeddings,
    pool: Pool | None,
) -> Chooser | None:
    """Of the approved answers that serve any of these scopes. None if there is none.

    The questions of a retired answer teach that none fits. Those of a replaced one teach nothing.
    """
    active = [
        each for each in library.by_id.values() if each.status == "active" and any(map(each.serves, scopes))
    ]
    latest = sorted(active, key=lambda each: -each.checked_answer)[: MOST_LABELS - 1]
    answers = {str(each.id): each.text for each in sorted(latest, key=lambda each: each.id)}
    if not answers:
        return None
    taught, labels = [], []
    for case in cases:
        found = library.find(wording_of(case.solution), case.question.scope)
        if not (found and found.status == "replaced"):
            taught.append(case)
            labels.append(str(found.id) if found and str(found.id) in answers else NONE_FITS)
    return Chooser(taught, labels, answers, kind, embeddings, pool)
