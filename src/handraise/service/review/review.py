"""What a reviewer can do. Every method is safe to call twice, from any thread or process."""

import difflib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, Row

from handraise.errors import InputError
from handraise.experts.base import Ticket
from handraise.kinds.label import Label
from handraise.kinds.open import Open
from handraise.service.asking.outcomes import NotFoundError
from handraise.service.review import drafts, figures
from handraise.service.review.queue import VIEWS, Line, Queue, View
from handraise.service.review.solved import Solved
from handraise.service.review.view import TicketView, view_of
from handraise.service.settings import ServiceSettings
from handraise.store import general, hints, leases, questions, reviews, tables, tickets
from handraise.team import answering
from handraise.team.answering import Given
from handraise.team.home import Home
from handraise.team.running.consulting import to_ticket
from handraise.team.tasks import Task, known_tasks

TERMINAL = "someone in the terminal inbox"
RESENT_SECONDS = 120
"""The same hint within this time is taken for a double submit."""


@dataclass(frozen=True, slots=True)
class Listing:
    tickets: list[Line]
    counts: dict[View, int]


class Review:
    def __init__(
        self, home: Home, settings: ServiceSettings, wake: Callable[[], None] = lambda: None
    ) -> None:
        """`wake` is called once an answer or a hint is stored."""
        self._home, self._database, self.settings, self._wake = home, home.database, settings, wake
        self._solved = Solved(home)

    def warm_up(self) -> None:
        """Load the solved cases that the first ticket will need."""
        with self._database.read() as connection:
            keys = Queue(connection, "", self.settings.deadline).candidates()
        if keys:
            self.show(tickets.ticket_id(keys[0]), "")

    def list(self, reviewer: str, view: View = "waiting", limit: int = 50, offset: int = 0) -> Listing:
        with self._database.read() as connection:
            queue = Queue(connection, reviewer, self.settings.deadline)
            return Listing(queue.lines(view, limit, offset), {each: queue.count(each) for each in VIEWS})

    def agreement(self) -> figures.Agreement | None:
        with self._database.read() as connection:
            return figures.agreement(connection)

    def left(self, reviewer: str) -> int:
        with self._database.read() as connection:
            queue = Queue(connection, reviewer, self.settings.deadline)
            return queue.count("waiting") + queue.count("second")

    def next(self, reviewer: str) -> str | None:
        """Lease the most pressing ticket that nobody else is looking at, and give its id."""
        with self._database.read() as connection:
            keys = Queue(connection, reviewer, self.settings.deadline).candidates()
        if keys:
            with self._database.write() as connection:
                for key in keys:
                    if self._hold(connection, key, reviewer):
                        return tickets.ticket_id(key)
        return None

    def lease(self, id: str, reviewer: str) -> bool:
        """Take or renew a lease. False if someone else has it, or it needs no answer from this reviewer."""
        with self._database.write() as connection:
            return self._hold(connection, _row(connection, id).question, reviewer)

    def release(self, id: str, reviewer: str) -> None:
        with self._database.write() as connection:
            reviews.release(connection, _row(connection, id).question, reviewer)

    def show(self, id: str, reviewer: str) -> TicketView:
        ticket, task = self._ticket(id)
        # The nearest cases are what the team's own guess is made of, so they would give it away.
        similar = [] if drafts.is_blind(ticket) else self._solved.similar(ticket.question, task, reviewer)
        with self._database.read() as connection:
            row = _row(connection, id)
            held = reviews.holder(connection, row.question)
            other = held.reviewer if held and held.reviewer != reviewer else None
            other = TERMINAL if row.closed is None and leases.is_held(connection, row.lease) else other
            return view_of(connection, row, ticket, reviewer, self.settings.deadline, other, similar)

    def answer(
        self,
        id: str,
        reviewer: str,
        text: str | None = None,
        *,
        draft: int | str | None = None,
        replaces: int | None = None,
        general: bool = False,
        new_label: bool = False,
    ) -> Given:
        """Accept a `draft`, by its number or id; write a `text`; or, with both, edit the one into the other.

        Only an answer that names the standing one in `replaces` takes its place.
        """
        ticket, _ = self._ticket(id, replaces)
        action: answering.Action = "write" if draft is None else "accept" if text is None else "edit"
        if text is None and draft is None:
            raise InputError("give the answer's text, or the draft to accept")
        if text is None:
            assert draft is not None
            text = drafts.accepted(ticket, draft)
        elif not new_label:
            _check_listed(ticket, text)
        share = self.settings.second_review
        given = answering.give(
            self._home, ticket, text, reviewer, action, as_general=general, second_review=share
        )
        self._wake()
        return given

    def undo(self, id: str, reviewer: str, review: int | None = None) -> str | None:
        """Take back an answer of one's own, and give what was typed. The ticket returns to this reviewer."""
        text = answering.undo(self._home, self._ticket(id)[0], reviewer, review)
        self.skip(id, reviewer, False)
        self._wake()
        return text

    def hint(self, id: str, reviewer: str, text: str) -> None:
        """Send the ticket back to the team for another try."""
        with self._database.write() as connection:
            row = _row(connection, id)
            if answering.is_advice(questions.QUESTION.validate_json(row.body)):
                raise InputError("a request for advice takes no hint; write the recommendation")
            last = [h for h in hints.of(connection, row.question) if h.created > time.time() - RESENT_SECONDS]
            if not any((hint.text, hint.author) == (text.strip(), reviewer) for hint in last):
                hints.send_hint(connection, id, text, reviewer)
            reviews.release(connection, row.question, reviewer)
        self._wake()

    def skip(self, id: str, reviewer: str, skipped: bool = True) -> None:
        """Leave a ticket to the others or, with False, take it up again."""
        with self._database.write() as connection:
            key = _row(connection, id).question
            reviews.set_skipped(connection, key, reviewer, skipped)
            if skipped:
                reviews.release(connection, key, reviewer)
                tickets.pass_over(connection, id)
            else:
                self._hold(connection, key, reviewer)

    def settle(self, id: str, reviewer: str, keep: int) -> None:
        """End a conflict in favour of the standing answer, which `keep` names."""
        ticket, _ = self._ticket(id)
        with self._database.write() as connection:
            standing = answering.standing(connection, ticket.question)
            if standing is None or standing.id != keep:
                raise InputError("another answer stands by now; look at the ticket again")
            reviews.settle(connection, ticket.question.key, reviewer, time.time())

    def set_general(self, id: str, is_general: bool = True) -> None:
        """Whether a ticket's answer serves every scope."""
        question = self._ticket(id)[0].question
        with self._database.write() as connection:
            if is_general and answering.standing(connection, question) is None:
                raise InputError("only an answered ticket can be marked as general")
            if is_general:
                general.make_general(connection, question.key)
            else:
                answering.make_private(connection, self._home, question.key)
        self._wake()

    def _hold(self, connection: Connection, key: str, reviewer: str) -> bool:
        is_open = tickets.count(
            connection, tables.tickets.c.question == key, tickets.IS_OPEN, ~hints.WITH_THE_TEAM
        )
        wanted = is_open or answering.awaits_second(reviews.of(connection, key), reviewer)
        return bool(wanted) and tickets.hold(connection, key, reviewer, self.settings.lease_seconds)

    def _ticket(self, id: str, replaces: int | None = None) -> tuple[Ticket, Task]:
        tasks = known_tasks(self._database)
        with self._database.read() as connection:
            row = _row(connection, id)
            question = questions.QUESTION.validate_json(row.body)
            task = tasks.get(name := question.task or row.kind, Task(name, row.kind))
            kind = (
                self._home.kinds.get(task.kind) or Open()
            )  # a user's own kind reads the text at the next run
            if isinstance(kind, Label):
                kind = Label(self._solved.labels(connection, question.scope, task))
        return replace(to_ticket(row, kind, task.instructions), replaces=replaces), task


def _row(connection: Connection, id: str) -> Row[Any]:
    if not (rows := tickets.find(connection, tables.tickets.c.id == id)):
        raise NotFoundError(f"no ticket has the id {id[:40]!r}")
    return rows[0]


def _check_listed(ticket: Ticket, text: str) -> None:
    """A label outside the list is more often a slip than a new one."""
    answer, listed = ticket.read(text), ticket.kind.allowed(ticket.question)
    if listed and answer not in listed:
        close = ", ".join(difflib.get_close_matches(answer, listed, cutoff=0.5))
        hint = f" (close: {close})" if close else ""
        raise InputError(f"{answer!r} is not a known label{hint}; pick one, or add it as a new label")
