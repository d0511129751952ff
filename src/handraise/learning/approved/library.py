"""A home's approved answers at one moment."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Self

from handraise import clock
from handraise.clock import DAY
from handraise.learning.memory.cases import Case
from handraise.questions.types import wording_of
from handraise.store import approved
from handraise.store.approved import Reach, Status
from handraise.store.database import Connection, Stored
from handraise.store.scopes import lies_under

RECHECK_AFTER, RECHECK_USES = 30 * DAY, 100
"""An approved answer is checked again once it is this old, or has been used so often, since the last time."""


@dataclass(frozen=True, slots=True)
class Approved:
    """The table `approved` says what the fields mean."""

    id: int
    text: str
    wording: str
    scope: str
    reach: Reach
    status: Status
    ends: float | None
    created: float
    first_answer: int
    checked: float
    checked_answer: int
    failures: int
    rival: int | None
    compared: bool
    read_with: list[str]

    @classmethod
    def of(cls, row: Stored) -> Self:
        return cls(*(getattr(row, field.name) for field in fields(cls)))

    @property
    def is_live(self) -> bool:
        return self.status == "active" and (self.ends is None or clock.now() < self.ends)

    @property
    def may_go_out(self) -> bool:
        """One that a person has contradicted waits until a person gives it again, or stands by it."""
        return self.is_live and not self.failures

    def serves(self, scope: str) -> bool:
        return self.reach == "everyone" or scope == self.scope

    def may_be_picked_for(self, scope: str) -> bool:
        """A reviewer may also take it to the keys and end users under its scope."""
        return self.is_live and (self.serves(scope) or lies_under(scope, self.scope))

    def reaches_as_far_as(self, other: "Approved") -> bool:
        return self.reach == "everyone" or (other.reach == "scope" and other.scope == self.scope)


class Library:
    def __init__(self, rows: Iterable[Stored] = (), wordings: Iterable[Stored] = ()) -> None:
        self.by_id = {row.id: Approved.of(row) for row in rows}
        self._by_wording = defaultdict[str, list[tuple[bool, int]]](list)
        for row in sorted(wordings, key=lambda row: (row.outdated, row.approved)):
            self._by_wording[row.wording].append((row.outdated, row.approved))
        self.classes = (self._by_wording, {each.id: each.status for each in self.by_id.values()})
        """While this stays equal, so do the student's examples."""

    def find(self, wording: str, scope: str) -> Approved | None:
        """The one that is or was worded so, among those that serve the scope."""
        return self._find(wording, scope)[0]

    def is_outdated(self, text: str, scope: str) -> bool:
        """Whether it is an approved answer that has since been edited, retired or ended."""
        found, outdated = self._find(wording_of(text), scope)
        return found is not None and (outdated or not found.is_live)

    def as_it_stands(self, case: Case) -> Case | None:
        """With the present text of its approved answer, if it has one. None if that may not go out."""
        found = (
            self.find(wording_of(case.solution), case.question.scope)
            if case.question.kind == "open"
            else None
        )
        if found is None:
            return case
        return replace(case, solution=found.text, answer=found.text) if found.may_go_out else None

    def may_go_out(self, wording: str, scope: str) -> bool:
        """As an approved answer, in these very words."""
        found = self.find(wording, scope)
        return found is not None and found.may_go_out and found.wording == wording

    def _find(self, wording: str, scope: str) -> tuple[Approved | None, bool]:
        found = ((self.by_id[id], outdated) for outdated, id in self._by_wording.get(wording, ()))
        return next(((each, outdated) for each, outdated in found if each.serves(scope)), (None, False))


def check_is_due(connection: Connection, answer: Approved, counts_uses: bool = True) -> bool:
    """A file has audits of its own for all that it uses, so there only age counts."""
    most_uses = RECHECK_USES if counts_uses else None
    return approved.check_is_due(connection, answer.id, clock.now() - RECHECK_AFTER, most_uses)
