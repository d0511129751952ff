"""Finding approved answers: by a reviewer's words, or for a ticket's question."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from handraise.home import Home
from handraise.learning.approved.library import Approved
from handraise.learning.memory.cases import Vector
from handraise.questions.types import Question
from handraise.store import givings

LEAST_SIMILARITY = 0.35
EXAMPLES = 3_000
"""So many of the latest questions that had an approved answer are searched, besides the answers' texts."""
LONGEST_SEARCH = 500
DOUBT = 0.2
"""Off the similarity of a contradicted answer, so that its rival comes first."""


@dataclass(frozen=True, slots=True)
class Suggestion:
    """An approved answer that a reviewer can pick for a ticket."""

    id: int
    text: str
    revision: str
    contradicted: bool
    widens: bool = False
    """It recurs in a scope above the ticket's, such as that of past tickets. A pick approves it for all."""

    @classmethod
    def of(cls, answer: Approved, scope: str | None = None) -> Self:
        widens = scope is not None and not answer.serves(scope)
        return cls(answer.id, answer.text, answer.wording, bool(answer.failures), widens)


def suggestions(home: Home, question: Question, search: str = "", count: int = 5) -> list[Suggestion]:
    """Those that may serve the question: the likeliest first or, with a search, the best matches."""
    if question.kind != "open" or question.task:
        return []
    library = home.learner.librarian.stored()
    serving = [each for each in library.by_id.values() if each.may_be_picked_for(question.scope)]
    if search.strip():
        serving = matching(home, serving, search)
    elif serving and home.embeddings.encoder:
        scores = _similarity(home, serving, home.embeddings.of([question])[question.key])
        scores -= [DOUBT * bool(each.failures) for each in serving]
        serving = [serving[i] for i in np.argsort(-scores, kind="stable")]
    return [Suggestion.of(each, question.scope) for each in serving[:count]]


def alike(home: Home, answers: Sequence[Approved], text: str) -> list[Approved]:
    """All of them, the nearest to the text first."""
    if not (answers and home.embeddings.encoder):
        return list(answers)
    scores = _similarity(home, answers, home.embeddings.of_texts([text])[0])
    return [answers[i] for i in np.argsort(-scores, kind="stable")]


def matching(home: Home, answers: Sequence[Approved], search: str) -> list[Approved]:
    """Those that hold every word come first, and then those that mean something like it."""
    words, scores = search[:LONGEST_SEARCH].casefold().split(), np.zeros(len(answers))
    if answers and home.embeddings.encoder:
        scores = _similarity(home, answers, home.embeddings.of_texts([" ".join(words)])[0])
    scores += [2 * all(word in each.text.casefold() for word in words) for each in answers]
    return [answers[i] for i in np.argsort(-scores, kind="stable") if scores[i] >= LEAST_SIMILARITY]


def _similarity(home: Home, answers: Sequence[Approved], vector: Vector) -> np.ndarray:
    """Of each answer's text, or of the nearest question that it was given for."""
    scores = np.array(home.embeddings.of_texts([each.text for each in answers]), float) @ vector
    place = {each.id: i for i, each in enumerate(answers)}
    with home.database.read() as connection:
        examples = [row for row in givings.examples(connection, EXAMPLES) if row.approved in place]
    stored = home.embeddings.stored(row.question for row in examples)
    if known := [row for row in examples if row.question in stored]:
        near = np.array([stored[row.question] for row in known]) @ vector
        np.maximum.at(scores, [place[row.approved] for row in known], near)
    return np.asarray(scores)
