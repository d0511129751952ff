"""Whether the student has shown that a text tells its label. Until then a model has a say on each question.

Where labels hang on what the student cannot see, such as an order's number, it is sure of every near-copy of
an answered question. Audits would take hundreds of questions to show that.
"""

import math
from collections.abc import Iterable

from handraise.learning.lesson import Lesson

ODDS = 20
"""A blind guesser gets so far ahead of chance once in so many tasks at most, by Ville's inequality."""
MOST_SURE = 0.9
"""So that a reviewer's slip costs the record no more than a few right guesses mend."""


def beats_chance(lessons: Iterable[Lesson]) -> bool:
    """Whether its confidence foretold which of its guesses were right far better than chance would."""
    tests = [
        (min(guess.confidence, MOST_SURE), lesson.right[0], lesson.label)
        for lesson in lessons
        for guess in lesson.state.drafts[:1]
        if lesson.state.question.kind == "label" and lesson.state.seats[0].free and guess.confidence
    ]
    blind = 1 / max(2, len({label for *_, label in tests}))
    lead = sum(
        math.log(sure / blind if right else (1 - sure) / (1 - blind))
        for sure, right, _ in tests
        if sure > blind
    )
    return lead >= math.log(ODDS)
