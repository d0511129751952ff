"""The tickets that wait for a person."""

import getpass
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Row

from handraise.errors import InputError
from handraise.experts.base import Ticket
from handraise.experts.inbox import InboxExpert
from handraise.kinds.open import Open
from handraise.store import episodes, leases, questions, tables, tickets
from handraise.team.batch import reopen, terms_of
from handraise.team.blocking import run_blocking
from handraise.team.desk import to_ticket
from handraise.team.home import Home
from handraise.team.job import Job
from handraise.team.scheduler import Scheduler
from handraise.team.tasks import known_tasks


class Inbox:
    def __init__(self, home: Home) -> None:
        self._home, self._database = home, home.database

    def list(self) -> list[Ticket]:
        """The open tickets, the most valuable first. With none left, the next wave is opened."""
        return [self._ticket(row) for row in self._open() or (self._open() if self.advance() else ())]

    def get(self, ticket: str) -> Ticket:
        with self._database.read() as connection:
            found = tickets.find(connection, tables.tickets.c.id == ticket.strip().lower())
        if not found:
            raise InputError(f"there is no ticket {ticket!r} in {self._home.path}")
        return self._ticket(found[0])

    def answer(self, ticket: str | Ticket, text: str, author: str | None = None) -> str:
        """Store an answer, and return what was read from it. A second answer corrects the first."""
        ticket = self.get(ticket if isinstance(ticket, str) else ticket.id)
        answer = ticket.read(text)
        with self._database.write() as connection:
            questions.add_answers(connection, [(ticket.question, text)], author or getpass.getuser())
        return answer

    def review(self) -> Iterator[Ticket]:
        """Each open ticket in turn, wave after wave, leased so that no one else is shown it meanwhile."""
        seen: set[str] = set()
        while unseen := self._unseen(seen) or (self._unseen(seen) if self.advance() else []):
            for ticket in unseen:
                seen.add(ticket)
                with leases.worker(self._home.path) as worker:
                    with self._database.write() as connection:
                        row = tickets.claim(connection, self._home.path, ticket, worker)
                    if row is not None:
                        yield self._ticket(row)

    def advance(self) -> bool:
        """Decide the held questions again on the answers so far, calling no model. False if none is held."""
        with self._database.read() as connection:
            batches = episodes.batches_with_held(connection)
        for name in batches:
            terms = terms_of(self._database, name)
            readable = all(task.kind in self._home.kinds for task in terms.tasks)
            with leases.worker(self._home.path) as worker:
                if (
                    readable
                    and not (terms.paper or terms.stream)
                    and (batch := reopen(self._database, worker, name))
                ):
                    run_blocking(Scheduler(Job(self._home, terms), batch, InboxExpert()).run())
        return bool(batches)

    def _open(self) -> "tuple[Row[Any], ...]":
        with self._database.read() as connection:
            return tuple(tickets.find(connection, tickets.IS_OPEN))

    def _unseen(self, seen: set[str]) -> "tuple[str, ...]":
        return tuple(row.id for row in self._open() if row.id not in seen)

    def _ticket(self, row: Row[Any]) -> Ticket:
        question = questions.QUESTION.validate_json(row.body)
        task = known_tasks(self._database)[question.task or row.kind]
        if task.kind not in self._home.kinds:  # a user's own kind, which reads the text at the next run
            return to_ticket(row, Open(), task.instructions)
        knowledge = self._home.knowledge(question.scope, task)
        return to_ticket(
            row, knowledge.now().kind if task.kind == "label" else knowledge.kind, task.instructions
        )
