"""The tickets that wait for a person."""

import getpass
import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from sqlalchemy import Row, select

from handraise.errors import InputError
from handraise.experts.base import Ticket
from handraise.experts.inbox import InboxExpert
from handraise.kinds.base import Kind
from handraise.kinds.open import Open
from handraise.questions.types import Question
from handraise.store import episodes, hints, leases, questions, tables, tickets
from handraise.team import answering
from handraise.team.answering import Given
from handraise.team.arguments import check_name
from handraise.team.blocking import run_blocking
from handraise.team.home import Home
from handraise.team.running.batch import reopen, terms_of
from handraise.team.running.consulting import to_ticket
from handraise.team.running.job import Job
from handraise.team.running.scheduler import Scheduler
from handraise.team.tasks import known_tasks


def describe(given: Given) -> str:
    """What became of an answer, in words for its author."""
    answer = given.answer[:80]
    if given.conflict:
        return (
            f"Another answer came first, and stands. Yours ({answer}) is kept as a conflict; "
            f"`handraise inbox answer {given.ticket} TEXT` puts it in the other's place."
        )
    return f"Stored: {answer}" if given.stands else f"Another answer came first, and agrees: {answer}"


class Inbox:
    def __init__(self, home: Home) -> None:
        self._home, self._database = home, home.database

    def list(self) -> list[Ticket]:
        """The open tickets, the most pressing first. With none left to do, the next wave is opened."""
        if all(tickets.SKIPPED in row.unreadable for row in self._open()):
            self.advance()
        return [self._ticket(row) for row in self._open()]

    def get(self, ticket: str) -> Ticket:
        """By its id or its row's. A question that the team answered is given as one, to be corrected."""
        with self._database.read() as connection:
            keys = questions.named(connection, select(tables.questions.c.key), ticket.strip(), None)
            if len(keys) > 1:
                raise InputError(
                    f"the id {ticket!r} names several questions: {', '.join(map(tickets.ticket_id, keys))}"
                )
            found = tickets.find(connection, tables.tickets.c.question.in_(keys))
            question = questions.load(connection, *keys)
            standing = answering.standing(
                connection, replace(question, kind=found[0].kind) if found else question
            )
        if found:
            return replace(self._ticket(found[0]), replaces=standing.id if standing else None)
        return Ticket(
            tickets.ticket_id(question.key),
            question,
            reason="sure",
            kind=self._task(question, question.kind or "")[0],
            replaces=standing.id if standing else None,
        )

    def answer(self, ticket: str | Ticket, text: str, author: str | None = None) -> str:
        """Store an answer, and return what was read from it. A second answer corrects the first.

        If someone else has answered since the `Ticket` was read, theirs stands and this one is kept.
        """
        if (given := self.give(ticket, text, author)).conflict:
            logging.getLogger("handraise").warning(describe(given))
        return given.answer

    def give(self, ticket: str | Ticket, text: str, author: str | None = None) -> Given:
        """As `answer`, and says whether the answer stands."""
        check_name("author", author or None)
        author, current = (
            author or getpass.getuser(),
            self.get(ticket if isinstance(ticket, str) else ticket.id),
        )
        if isinstance(ticket, Ticket):
            with self._database.read() as connection:
                standing = answering.standing(connection, current.question)
            if standing and standing.author != author:
                current = replace(current, replaces=ticket.replaces)
        return answering.give(self._home, current, text, author)

    def skip(self, ticket: str | Ticket) -> None:
        """Leave a ticket open without letting it hold back the next wave."""
        name = self.get(ticket if isinstance(ticket, str) else ticket.id).id
        with self._database.write() as connection:
            tickets.pass_over(connection, name)

    def review(self) -> Iterator[Ticket]:
        """Each open ticket in turn, wave after wave, leased so that no one else is shown it meanwhile."""
        seen: set[str] = set()
        while unseen := self._unseen(seen) or (self._unseen(seen) if self.advance() else []):
            for ticket in unseen:
                seen.add(ticket)
                with leases.worker(self._database) as worker:
                    with self._database.write() as connection:
                        row = tickets.claim(connection, ticket, worker)
                    if row is not None:
                        yield self._ticket(row)
                        self.skip(ticket)  # it matters only if it is still open

    def advance(self) -> bool:
        """Decide the held questions again on the answers so far, calling no model. False if none is held."""
        with self._database.read() as connection:
            batches = episodes.batches_with_held(connection)
        for name in batches:
            terms = terms_of(self._database, name)
            readable = all(task.kind in self._home.kinds for task in terms.tasks)
            with leases.worker(self._database) as worker:
                if (
                    readable
                    and not (terms.paper or terms.stream)
                    and (batch := reopen(self._database, worker, name))
                ):
                    run_blocking(Scheduler(Job(self._home, terms), batch, InboxExpert()).run())
        return bool(batches)

    def _open(self) -> "tuple[Row[Any], ...]":
        with self._database.read() as connection:
            return tuple(tickets.find(connection, tickets.IS_OPEN, ~hints.WITH_THE_TEAM))

    def _unseen(self, seen: set[str]) -> "tuple[str, ...]":
        return tuple(row.id for row in self._open() if row.id not in seen)

    def _ticket(self, row: Row[Any]) -> Ticket:
        return to_ticket(row, *self._task(questions.QUESTION.validate_json(row.body), row.kind))

    def _task(self, question: Question, kind: str) -> tuple[Kind, str]:
        """The kind that reads answers to this question, and its task's instructions."""
        if (task := known_tasks(self._database).get(question.task or kind)) is None:
            raise InputError("that is a request for advice; see `handraise decide`")
        if task.kind not in self._home.kinds:  # a user's own kind, which reads the text at the next run
            return Open(), task.instructions
        return self._home.knowledge(question.scope, task).current_kind(), task.instructions
