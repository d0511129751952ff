"""Checks the labels that an aim names against a run's tasks."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from handraise.errors import InputError
from handraise.kinds.label import Label
from handraise.policy.gate import Aim
from handraise.store.tasks import Task

OPTIONS = "--target-recall and --error-cost"
REMEMBERED = "A home keeps its last aim until you name another."


def aim_for(aim: Aim, tasks: Sequence[Task], *, stream: bool, has_value_policy: bool) -> Aim:
    """With its labels as they are listed. A service also takes questions of other kinds, without them."""
    labelled = [task for task in tasks if task.kind == "label"]
    if not aim.labels or (stream and not labelled):
        return replace(aim, target_recall=None, error_cost=None)
    if not labelled:
        raise InputError(f"{OPTIONS} are for questions of the kind `label`. {REMEMBERED}")
    if not has_value_policy:
        raise InputError(f"{OPTIONS} need the value policy, which is the default. {REMEMBERED}")
    if not (listed := [label for task in labelled for label in task.labels]):
        raise InputError(f"{OPTIONS} need a list of labels; give one with --labels")
    kind = Label(listed)

    def as_listed(label: str) -> str:
        if known := kind.known(label):
            return known
        close = "".join(f" (close: {each})" for each in difflib.get_close_matches(label, listed, 1))
        raise InputError(f"the aim names {label!r}, which is not a listed label{close}. {REMEMBERED}")

    def renamed(values: Mapping[str, float] | None) -> dict[str, float] | None:
        return {as_listed(label): value for label, value in values.items()} if values else None

    return replace(aim, target_recall=renamed(aim.target_recall), error_cost=renamed(aim.error_cost))
