"""The questions of a comparison, and how an answer to each is graded."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache

from handraise.errors import InputError
from handraise.evaluation.options import Setup
from handraise.evaluation.work import KeptEncoder, Work
from handraise.kinds.base import Kind
from handraise.kinds.open import Open
from handraise.learning.tasks import assign, listed_kind, task_of
from handraise.models.encoder import DEFAULT_ENCODER
from handraise.models.judge import ModelJudge
from handraise.questions.types import Question, Row
from handraise.run.roster import chosen_kind
from handraise.settings.team import Settings
from handraise.store.tasks import Task

_FIRST_STEP = re.compile(r"(.+?(?:\.(?=\s)|\n))\s*\S", re.S)


def remembering(kind: Kind) -> Kind:
    """The kind, reading and grading each text once however many methods give it."""
    twin = copy(kind)
    for name in ("extract", "extract_trusted", "same", "grade", "signals"):
        object.__setattr__(twin, name, cache(getattr(kind, name)))
    return twin


@dataclass(frozen=True, slots=True)
class Exam:
    rows: Sequence[Row]
    tasks: Mapping[str, Task]
    kinds: Mapping[str, Kind]
    """By task."""
    settings: Settings
    """With the kind and the labels that the rows were read under."""
    own_kind: Kind | None
    judge: ModelJudge
    """Of the `open` kind."""

    @classmethod
    def of(
        cls, rows: Sequence[Row], setup: Setup, work: Work, judge: ModelJudge, labels: Sequence[str] = ()
    ) -> "Exam":
        """Label questions that come without a list take the labels that their answers use."""
        name, own = chosen_kind(setup.part("kind"))
        used = {row.gold or row.expert for row in rows if (name or row.question.kind) == "label"}
        listed = setup.settings.labels or tuple(labels) or tuple(sorted(filter(None, used))) or None
        settings = setup.settings.model_copy(update={"kind": name, "labels": listed})
        rows, tasks = assign(work.database, settings, rows, own)
        if any(row.question.chat or row.draft for row in rows):
            raise InputError(
                "`eval` compares ways to draft from a prompt, so it takes no tools and no --draft-column"
            )
        encoder = settings.encoder or DEFAULT_ENCODER
        encode = None if encoder == "none" else KeptEncoder(encoder, work).encode
        given = {"open": Open(encode=encode, model=judge), **own}
        kinds = {key: remembering(listed_kind(t, given)) for key, t in tasks.items()}
        exam = cls(rows, tasks, kinds, settings, next(iter(own.values()), None), judge)
        hinted = [replace(row, question=exam._hinted(row, setup.options.hints)) for row in rows]
        return replace(exam, rows=hinted)

    @property
    def labels(self) -> tuple[str, ...]:
        return next((task.labels for task in self.tasks.values() if task.labels), ())

    def kind(self, row: Row) -> Kind:
        return self.kinds[task_of(row.question)]

    def instructions(self, row: Row) -> str:
        return self.tasks[task_of(row.question)].instructions

    def read(self, row: Row, text: str | None) -> str | None:
        """The answer in what an expert wrote."""
        return self.kind(row).extract_trusted(text, row.question) if text else None

    def is_right(self, row: Row, answer: str | None) -> bool:
        """By the gold or, without one, by the row's `expert` answer."""
        if answer is None:
            return False
        if row.gold is not None:
            return self.kind(row).grade(answer, row.gold, row.question)
        standard = self.read(row, row.expert)
        return standard is not None and self.kind(row).same(standard, answer, row.question)

    def _hinted(self, row: Row, hints: str) -> Question:
        """An expert's hint is the first step of their solution, unless that step gives the answer away."""
        if hints == "file":
            return row.question
        step = _FIRST_STEP.match(row.expert.strip()) if hints == "expert" and row.expert else None
        usable = step and row.question.kind != "code" and not self.is_right(row, self.read(row, step[1]))
        return replace(row.question, hint=step[1].strip() if step and usable else None)
