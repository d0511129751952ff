"""What a team's graded lessons say of the labels that have aims of their own."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from handraise.learning.policy_trainer import Learned
from handraise.policy.gate import Aim
from handraise.policy.label_aims import LabelRecord, RecallBar, stated_chances


class LabelEvidence(NamedTuple):
    records: Mapping[str, LabelRecord]
    bars: Mapping[str, RecallBar]
    """For questions that come one at a time, and resemble those from which the lessons were drawn."""
    population: float
    """How many questions the lessons stand for."""


def weigh_labels(aim: Aim, learned: Learned, through: int | None) -> LabelEvidence:
    """A frozen team uses the answers up to `through`."""
    forecasts = (
        zip(learned.graded, learned.held_out.chances, strict=True) if aim.labels and learned.held_out else ()
    )
    usable = [
        (graded.lesson, chances)
        for graded, chances in forecasts
        if chances and graded.lesson.label and (through is None or graded.answer <= through)
    ]
    chances = [chances for _, chances in usable]
    right, given = (
        np.array([lesson.label for lesson, _ in usable], object),
        [next(iter(each)) for each in chances],
    )
    stands_for = np.array([1 / lesson.probability for lesson, _ in usable], float)
    stated = {label: stated_chances(label, chances) for label in aim.labels}
    records = {label: LabelRecord.of(stated[label], right == label) for label in aim.labels}
    bars = {}
    for label, recall in (aim.target_recall or {}).items():
        is_given = np.array([answer == label for answer in given], bool)
        bar = records[label].recall(stated[label], is_given, stands_for).bar(recall, endless=True)
        is_known = (right == label).sum() * (1 - recall) >= 1  # or else nothing shows where it hides
        bars[label] = bar if is_known else RecallBar(0.0, 0.0)
    return LabelEvidence(records, bars, float(stands_for.sum()))
