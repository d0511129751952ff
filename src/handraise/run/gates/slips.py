"""Finds the answers to a file's questions that may be slips. Left alone, they look like the team's errors."""

from itertools import pairwise
from typing import NamedTuple

from handraise.learning.learner import Snapshot
from handraise.learning.tasks import task_of
from handraise.policy import slips
from handraise.run.batch import Batch


class Suspects(NamedTuple):
    episodes: list[str]
    """The keys of those to ask again, the likeliest slips first."""
    errors: float
    """The slips to expect among the other answers."""


def suspects(batch: Batch, snapshot: Snapshot) -> Suspects:
    learned = snapshot.learned
    own = {e.question.key: e for e in batch.at("answered") if e.asked and e.source == "expert"}
    answered, graded = [], []
    for each, chances in zip(
        learned.graded, learned.held_out.chances if learned.held_out else (), strict=False
    ):
        question, label = each.lesson.state.question, each.lesson.label
        if (
            label
            and chances
            and each.answer
            and question.kind == "label"
            and task_of(question) in snapshot.kinds
        ):
            given, count = [*each.doubted, label], len(snapshot.kind(question).allowed(question))
            odd = [slips.oddness(answer, dict(chances), count) for answer in given]
            answered.append(slips.LabelHistory(odd, [first != then for first, then in pairwise(given)]))
            graded.append(each)
    if not answered:
        return Suspects([], 0.0)
    again, errors = {}, 0.0
    for each, chance in zip(graded, slips.slip_chances(answered).tolist(), strict=True):
        if episode := own.get(each.question):
            if chance > slips.WORTH_ASKING and len(each.doubted) + 1 < slips.MOST_ANSWERS:
                again[episode.key] = chance
            else:
                errors += chance * episode.copies
    return Suspects(sorted(again, key=lambda key: -again[key]), errors)
