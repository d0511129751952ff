"""A message that asks for two things. One approved answer would serve only half of it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from handraise.kinds.open_prose import sentences
from handraise.learning.embeddings import Embeddings

if TYPE_CHECKING:
    from handraise.learning.memory.student import Guess, Student

SHORTEST_PART, MOST_PARTS = 3, 8
SURE = 0.8
OWN_SUBJECT = 0.3
"""Two questions that are less alike than this ask for different things."""


def checked_for_parts(student: "Student", guess: "Guess", message: str, embeddings: Embeddings) -> "Guess":
    """A near miss if its parts surely need different approved answers, or ask about unrelated things."""
    if not guess.label or guess.is_near_miss or len(parts := _parts(message)) < 2:
        return guess
    vectors = np.array(embeddings.of_texts(parts))
    alone = student.guess(parts, vectors)
    needed = {each.label for each in alone if each.label and each.confidence >= SURE}
    asking = [i for i, part in enumerate(parts) if part.endswith(("?", "？")) and len(part.split()) > 4]
    is_unrelated = len(asking) > 1 and (vectors[asking] @ vectors[asking].T).min() < OWN_SUBJECT
    is_unrelated = is_unrelated and any(
        alone[i].label != guess.label or alone[i].confidence < 0.5 for i in asking
    )
    return replace(guess, is_near_miss=True) if len(needed) > 1 or is_unrelated else guess


def _parts(message: str) -> Sequence[str]:
    """Its sentences or, of a single long one, the two halves."""
    parts = [each for each in sentences(message) if len(each.split()) >= SHORTEST_PART][:MOST_PARTS]
    if len(parts) == 1 and (half := len(words := parts[0].split()) // 2) > SHORTEST_PART:
        return [" ".join(words[:half]), " ".join(words[half:])]
    return parts
