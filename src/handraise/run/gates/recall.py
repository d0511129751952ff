"""Where each recall target sets its bar: by a file's own rows, or by the questions that a stream has asked."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from handraise.learning.learner import Snapshot
from handraise.policy.base import Plan
from handraise.policy.gate import share_to_verify
from handraise.policy.label_aims import RecallBar, Stakes, stated_chances
from handraise.run.batch import Batch
from handraise.run.config import RunConfig
from handraise.run.episode import Episode

Bars = Mapping[str, RecallBar]


def bars_of_file(batch: Batch, held: Sequence[Episode], snapshot: Snapshot) -> Bars:
    """Only what experts have confirmed or the team has released counts as found."""
    bars, copies = {}, np.array([episode.copies for episode in held], float)
    released = [episode for episode in batch.at("answered") if episode.source == "team"]
    for label, recall in (batch.config.aim.target_recall or {}).items():
        found: float = sum(g.batch == batch.id and g.lesson.label == label for g in snapshot.learned.graded)
        missed = 0.0
        for episode in released:
            expected = episode.copies * episode.chances.get(label, 0.0)
            if episode.taken and episode.taken.answer == label:
                found += expected
            else:
                missed += expected
        stated = stated_chances(label, [_plan(episode).chances for episode in held])
        curve = snapshot.labels.records[label].recall(stated, _given(held) == label, copies)
        bars[label] = curve.bar(recall, found, missed)
    return bars


def share_to_verify_all(bars: Iterable[RecallBar], scale: float = 1) -> float:
    """The share of sure answers to audit, where there will be `scale` times as many as the bars were set on."""
    return max((share_to_verify(bar.misses * scale) for bar in bars), default=0.0)


def stakes_of(
    held: Sequence[Episode], more: int, config: RunConfig, snapshot: Snapshot, bars: Bars
) -> Stakes:
    """Of these episodes, and of so many `more` verdicts whose labels are not at hand."""
    chances = [*(_plan(episode).chances for episode in held), *[{}] * more]
    stated = {label: stated_chances(label, chances) for label in config.aim.labels}
    is_listed = np.array([*map(bool, chances)], bool)
    return Stakes(
        np.r_[_given(held), [None] * more],
        is_listed & [*(episode.state.proposal is None for episode in held), *[False] * more],
        {label: snapshot.labels.records[label].chances(each) * is_listed for label, each in stated.items()},
        config.aim.error_cost or {},
        {label: stated[label] >= bar.chance for label, bar in bars.items()},
    )


def _plan(episode: Episode) -> Plan:
    return episode.plan or Plan()


def _given(held: Sequence[Episode]) -> NDArray[np.object_]:
    drafts = (_plan(episode).taken(episode.state) for episode in held)
    return np.array([draft.answer if draft else None for draft in drafts], object)
