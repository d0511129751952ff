"""Stands in for the person who is asked what they meant. It knows the right rows, so it answers well."""

from collections.abc import Callable

import numpy as np

from handraise.advice.catalogue import Catalogue
from handraise.advice.selection import Selection
from handraise.advice.types import Advice
from handraise.evaluation.conditions import Item


def answer(advice: Advice, catalogue: Catalogue, is_right: Callable[[Item], bool]) -> int | None:
    """The number of the first option that leads most surely to a right row, or to none if none is right.

    None if no option will do. A real person could then answer in other words.
    """
    assert advice.reading and advice.reading.doubt
    doubt, right = advice.reading.doubt, np.array([is_right(row) for row in catalogue.rows])
    selection = Selection(catalogue, advice.reading.parts, np.ones(len(catalogue), bool))
    outcomes = [selection.best_if(doubt.place, option) for option in doubt.options]
    merits = [right[rows].mean() if rows.any() else float(not right.any()) for rows in outcomes]
    return int(np.argmax(merits)) + 1 if max(merits) else None
