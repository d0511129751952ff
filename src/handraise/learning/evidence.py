"""What a team's graded lessons say of its confidence in one run."""

from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from handraise.learning.config import LearnerConfig
from handraise.learning.embeddings import Embeddings
from handraise.learning.graded import Graded
from handraise.learning.policy_trainer import Learned
from handraise.policy import trust
from handraise.policy.calibration import Calibration, Evidence, calibrate
from handraise.policy.state import Draft
from handraise.policy.tools import CallReview, ToolRecord, tool_records, tools_in
from handraise.policy.trust import Trust
from handraise.store.episodes import run_of

STREAM_PERIODS = (30, 150)
"""A stream's calibration may differ over its latest so many lessons, which is how it follows a drift."""
CHOSEN_LESSONS = 30
"""A file of labels asks what teaches its student most, which is wrong more often than its confidence says.
Under a target, where audits speak for the rest, all such lessons together count as so many."""


class Record(NamedTuple):
    calibration: Calibration
    trust: Trust


Records = tuple[Record, Record | None, dict[str, ToolRecord]]


def weigh_evidence(
    config: LearnerConfig, learned: Learned, through: int | None, embeddings: Embeddings
) -> Records:
    """Of the team's own answers and, apart, of the approved ones that it chose and of each tool.

    That it picks those well says nothing of what it makes up. A frozen team uses the answers up to `through`.
    """
    weigh = partial(_weigh, config, learned, through, embeddings)
    is_approved = np.array([each.took_approved for each in learned.graded], bool)
    own = weigh(~is_approved, of_student=config.student and not config.approves)
    approved = weigh(is_approved, of_student=True) if config.approves else None
    return own, approved, _of_tools(config, learned, through, own.calibration)


def _tools_of(graded: Graded) -> tuple[str, ...]:
    return tools_in(graded.lesson.state.question, graded.taken)


def _of_tools(
    config: LearnerConfig, learned: Learned, through: int | None, calibration: Calibration
) -> dict[str, ToolRecord]:
    """Another key's tool may have the same name, so its checks do not count."""
    graded, teachers = learned.graded, config.teachers
    calls = [
        i
        for i, each in enumerate(graded)
        if _tools_of(each) and teachers.include(each.lesson.state.question.scope)
        if through is None or each.answer <= through
    ]
    if not calls:
        return {}
    stated = learned.held_out.confidence if learned.held_out else np.array([each.estimate for each in graded])
    checks = zip(calls, calibration.apply(stated[calls])[0].tolist(), strict=True)
    return tool_records(
        CallReview(_taken(graded[i]), confidence, graded[i].took_right) for i, confidence in checks
    )


def _was_chosen_to_teach(graded: Graded) -> bool:
    """Whether a file asked it for certain, on the student's word alone."""
    return graded.lesson.probability == 1 and graded.lesson.decided_at == 1


def _taken(graded: Graded) -> Draft:
    return next(draft for draft in graded.lesson.state.drafts if draft.answer == graded.taken)


def _weigh(
    config: LearnerConfig,
    learned: Learned,
    through: int | None,
    embeddings: Embeddings,
    counted: NDArray[np.bool_],
    of_student: bool,
) -> Record:
    graded = learned.graded
    usable = counted & np.array([through is None or each.answer <= through for each in graded], bool)
    if learned.held_out is not None:
        confidence, right = learned.held_out.confidence, learned.held_out.right
    else:
        usable &= np.array([each.policy == config.policy for each in graded], bool)
        confidence = np.array([each.estimate for each in graded])
        right = np.array([each.took_right for each in graded], bool)
    lessons, confidence, right = list(compress(graded, usable)), confidence[usable], right[usable]

    age = np.arange(len(lessons))[::-1]
    if config.stream:
        recent = [age < period for period in STREAM_PERIODS]
    else:
        recent = [np.array([run_of(each.batch) == config.id for each in lessons], bool)]
    may_be_outdated = config.earns_trust and of_student and not (config.approves or recent[-1].all())
    present = recent[-1] & may_be_outdated
    overturned = trust.overturned_labels(
        (each.taken, each.estimate, bool(each.took_right)) for each in compress(lessons, present)
    )
    # An overturned label's failures are held against it alone, and earlier students speak less for this one.
    is_explained = present & np.array([each.taken in overturned for each in lessons], bool)
    weight = np.where(is_explained, 0, 1 - age / max(len(age), 1)) if of_student else 1.0
    is_labelling = of_student and not config.stream and all(task.kind == "label" for task in config.tasks)
    if is_labelling and config.earns_trust and config.aim.target_accuracy:
        is_chosen = recent[-1] & np.array([_was_chosen_to_teach(each) for each in lessons], bool)
        weight = weight * np.where(is_chosen, min(1, CHOSEN_LESSONS / max(is_chosen.sum(), 1)), 1)
    evidence, is_corrected = (
        Evidence(confidence, right, weight, recent),
        learned.model.correction_weights.size > 0,
    )
    calibration = calibrate(evidence, of_student=of_student, is_corrected=is_corrected)
    if not config.earns_trust:
        return Record(calibration, Trust.unconditional())

    # The student has learned from every check nearby, so its own confidence already holds what they say.
    has_neighbours = config.embeds and not of_student
    latest = (
        [i for i, each in enumerate(lessons) if each.taken is not None and not _tools_of(each)][
            -trust.LESSONS :
        ]
        if has_neighbours
        else []
    )
    states = [lessons[i].lesson.state for i in latest]
    vectors = embeddings.of(state.question for state in states if state.embedding is None)
    states = [s if s.embedding is not None else replace(s, embedding=vectors[s.question.key]) for s in states]
    verdicts = [(state, lessons[i].taken) for state, i in zip(states, latest, strict=True)]
    earned = Trust(
        np.array([each.estimate for each in compress(graded, counted) if not _tools_of(each)]),
        embeddings.of_verdicts(verdicts) if verdicts else None,
        calibration.apply(confidence[latest])[0],
        right[latest].astype(float),
        overturned,
        # That people approve refunds says nothing of whether they would approve dropping a table.
        by_topic=any(state.question.proposal and state.question.kind == "open" for state in states),
    )
    return Record(calibration, earned)
