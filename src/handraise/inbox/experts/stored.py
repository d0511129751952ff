"""The answers that came with the file. Each is seen only by paying for a deferral."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass

from handraise.errors import log
from handraise.inbox.ticket import Ticket
from handraise.kinds.base import Kind
from handraise.questions.types import Row
from handraise.store.questions import STORED
from handraise.store.tasks import Task

ROWS_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Unlisted:
    """An answer in a file that is outside the list of labels. No one is there to confirm it as new."""

    answer: str
    rows: tuple[str, ...]
    """Their ids."""
    close: tuple[str, ...]
    """The labels that may have been meant."""

    def __str__(self) -> str:
        close = f" (close: {', '.join(self.close)})" if self.close else ""
        more = f" and {len(self.rows) - ROWS_SHOWN:,} more" if len(self.rows) > ROWS_SHOWN else ""
        rows = f"row{'s' * (len(self.rows) > 1)} {', '.join(self.rows[:ROWS_SHOWN])}{more}"
        return f"{self.answer!r} is not a known label{close}: {rows}"


def unlisted_answers(rows: Iterable[Row], kind: Kind) -> list[Unlisted]:
    """The commonest first."""
    ids: dict[str, list[str]] = {}
    labels: dict[str, str] = {}
    for row in rows:
        allowed = kind.allowed(row.question)
        labels = labels or {label.casefold(): label for label in allowed}
        if (
            row.expert
            and (answer := kind.extract_trusted(row.expert, row.question))
            and answer not in allowed
        ):
            ids.setdefault(answer, []).append(row.id)
    return [
        Unlisted(
            answer,
            tuple(ids[answer]),
            tuple(labels[each] for each in difflib.get_close_matches(answer.casefold(), labels)),
        )
        for answer in sorted(ids, key=lambda answer: -len(ids[answer]))
    ]


class StoredExpert:
    name = STORED
    automatic = repeats = True

    def __init__(self, rows: Iterable[Row], tasks: Iterable[Task] = ()) -> None:
        self._rows = [row for row in rows if row.expert is not None]
        self._answers = {row.question.key: row for row in self._rows}
        self._with_list = {task.name for task in tasks if task.kind == "label" and task.labels}
        self._reported: set[str | None] = set()

    async def answer(self, ticket: Ticket) -> str | None:
        if (row := self._answers.get(ticket.question.key)) is None:
            return None
        if (
            row.expert
            and ticket.kind.structured
            and not ticket.kind.extract_trusted(row.expert, row.question)
        ):
            cause = ticket.kind.explain(row.expert, row.question)
            log.warning("The stored answer of row %s is not used, so its ticket waits: %s", row.id, cause)
        if row.question.task not in self._with_list or not unlisted_answers([row], ticket.kind):
            return row.expert
        if row.expert not in self._reported:
            self._reported.add(row.expert)
            for unlisted in unlisted_answers((r for r in self._rows if r.expert == row.expert), ticket.kind):
                log.warning(
                    "The stored answer %s. Where it is needed, the ticket waits in the inbox.", unlisted
                )
        return None
