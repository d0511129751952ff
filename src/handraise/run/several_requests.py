"""A message that asks for two things. One approved answer would serve only half of it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from handraise.kinds.open_prose import sentences
from handraise.learning.embeddings import Embeddings
from handraise.learning.memory.cases import Vector
from handraise.learning.memory.student import PoolStudent

if TYPE_CHECKING:
    from handraise.learning.memory.student import Guess

SHORTEST_PART, MOST_PARTS = 3, 8
SURE = 0.8
OWN_SUBJECT = 0.3
"""Two questions that are less alike than this ask for different things."""


class _Part(NamedTuple):
    text: str
    vector: Vector
    guess: "Guess"


def checked_for_parts(
    student: "PoolStudent", guesses: "Sequence[Guess]", messages: Sequence[str], embeddings: Embeddings
) -> "list[Guess]":
    """A guess becomes a near miss if its message holds several requests. All parts are read at once."""
    split = [
        _parts(text) if g.label and not g.is_near_miss else []
        for g, text in zip(guesses, messages, strict=True)
    ]
    parts = [part for each in split if len(each) > 1 for part in each]
    vectors = np.array(embeddings.of_texts(parts))
    read = map(_Part, parts, vectors, student.guess(parts, vectors))
    return [
        replace(guess, is_near_miss=True)
        if len(own) > 1 and _are_several(list(islice(read, len(own))), guess.label)
        else guess
        for guess, own in zip(guesses, split, strict=True)
    ]


def _are_several(parts: Sequence[_Part], label: str) -> bool:
    """Whether they surely need different approved answers, or ask about unrelated things."""
    if len({each.guess.label for each in parts if each.guess.label and each.guess.confidence >= SURE}) > 1:
        return True
    asking = [each for each in parts if each.text.endswith(("?", "？")) and len(each.text.split()) > 4]
    is_unrelated = any(a.vector @ b.vector < OWN_SUBJECT for a, b in combinations(asking, 2))
    return is_unrelated and any(each.guess.label != label or each.guess.confidence < 0.5 for each in asking)


def _parts(message: str) -> Sequence[str]:
    """Its sentences or, of a single long one, the two halves."""
    parts = [each for each in sentences(message) if len(each.split()) >= SHORTEST_PART][:MOST_PARTS]
    if len(parts) == 1 and (half := len(words := parts[0].split()) // 2) > SHORTEST_PART:
        return [" ".join(words[:half]), " ".join(words[half:])]
    return parts
