"""The answers that came with the file. Each is seen only by paying for a deferral."""

from collections.abc import Iterable

from handraise.inbox.ticket import Ticket
from handraise.questions.types import Row


class StoredExpert:
    name = "stored"
    automatic = True

    def __init__(self, rows: Iterable[Row]) -> None:
        self._answers = {row.question.key: row.expert for row in rows if row.expert is not None}

    async def answer(self, ticket: Ticket) -> str | None:
        return self._answers.get(ticket.question.key)
