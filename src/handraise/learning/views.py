"""The training states in a lesson: what the team saw after each draft, and would have in another order."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from handraise.learning.lesson import Lesson
from handraise.policy.state import EXPERT, State
from handraise.policy.vocabulary import Array
from handraise.policy.worth import after, revising

PARTIAL = 0.25
"""The importance of a view other than the verdict's. Views of one lesson say much the same."""
HEAVIEST = 3.0


class Turn(NamedTuple):
    member: str
    free: bool
    revision: bool


class Step(NamedTuple):
    """Views before and after some further drafting."""

    situation: int
    before: Array
    after: Array
    first_draft: bool


@dataclass(frozen=True, slots=True)
class Views:
    lesson: Array
    seen: Array
    """Which of the lesson's drafts are in sight."""
    importance: Array
    verdict: Array
    """For each lesson, the view at which the team decided."""
    steps: list[Step]


def views_of(lessons: Sequence[Lesson], width: int) -> Views:
    dice, alike = random.Random(0), defaultdict(list)
    for place, lesson in enumerate(lessons):
        turns, decided = _turns(lesson.state), len(lesson.state.after(lesson.decided_at).drafts)
        alike[turns, _other_order(turns, len(lesson.state.seats), dice), decided].append(place)

    sighted, blind = _importance(np.array([lesson.probability for lesson in lessons]))
    owners, sights, importance, steps = [], [], [], []
    verdict, total = np.zeros(len(lessons), int), 0
    for (turns, order, decided), places in alike.items():
        decisive = frozenset(range(decided))
        links = sorted({*_links(turns, range(len(turns))), *_links(turns, order)}, key=str)
        subsets = {decisive, frozenset(range(len(turns))), *(s for link in links for s in link[1:3])}
        index = {}
        for subset in sorted(subsets, key=sorted):
            index[subset] = total + np.arange(len(places))
            total += len(places)
            owners.append(places)
            sights.append(np.tile(np.isin(np.arange(width), list(subset)), (len(places), 1)))
            share = (1 if subset == decisive else PARTIAL) * (max(subset, default=0) < len(turns))
            importance.append(share * (sighted if subset >= decisive else blind)[places])
        verdict[places] = index[decisive]
        steps += [Step(name, index[start], index[end], first) for name, start, end, first in links]
    return Views(np.concatenate(owners), np.concatenate(sights), np.concatenate(importance), verdict, steps)


def _turns(state: State) -> tuple[Turn, ...]:
    """The drafts that were written before any agent could read an expert's."""
    own = takewhile(lambda draft: draft.member != EXPERT, state.drafts)
    return tuple(Turn(draft.member, state.seats[draft.agent].free, draft.revision) for draft in own)


def _other_order(turns: Sequence[Turn], seats: int, dice: random.Random) -> tuple[int, ...]:
    """First drafts are independent, so a finished first round could have come in any order."""
    firsts = [i for i, turn in enumerate(turns) if not turn.revision]
    if len(firsts) < seats:
        return ()
    return tuple(sorted(firsts, key=lambda i: -1 if turns[i].free else dice.random()))


def _links(
    turns: Sequence[Turn], order: Sequence[int]
) -> list[tuple[int, frozenset[int], frozenset[int], bool]]:
    """For each paid draft, and the rest of the round: the situation, and the drafts seen before and after."""
    links = []
    firsts = [i for i in order if not turns[i].revision]
    for place, i in enumerate(order):
        before = frozenset(order[:place])
        drafted = [turns[j].member for j in before if not turns[j].revision]
        if turns[i].revision:
            links.append((revising(turns[i].member), before, before | {i}, False))
        elif not turns[i].free:
            links.append((after(drafted, turns[i].member), before, before | {i}, True))
            if len(firsts) - len(drafted) > 1:
                links.append((after(drafted, None), before, before.union(firsts), False))
    return links


def _importance(probability: Array) -> tuple[Array, Array]:
    """How much each lesson counts in views that see all that the verdict saw, and in those that do not.

    A lesson was chosen by what the verdict saw, so the former are unbiased and need only a mild weight.
    The latter need inverse probabilities, truncated so that no audit dominates, and scaled to the
    effective number of lessons.
    """
    inverse = 1 / np.clip(probability, 1e-6, 1)
    truncated = np.minimum(inverse, np.sqrt(len(inverse)))
    return np.minimum(np.sqrt(inverse), HEAVIEST), truncated * truncated.sum() / (truncated @ truncated)
