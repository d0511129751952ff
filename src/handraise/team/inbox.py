"""The inbox as Python and the terminal use it: whole tickets, and an author who is by default the user."""

import getpass
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from handraise.errors import InputError, log
from handraise.home import Home
from handraise.inbox import answering, drafts
from handraise.inbox.answer_text import answer_line
from handraise.inbox.answering import Given
from handraise.inbox.approved_search import Suggestion, suggestions
from handraise.inbox.lists import Line
from handraise.inbox.review import Review
from handraise.inbox.routing import Route
from handraise.inbox.ticket import Ticket, as_text, kinds_of, question_of, to_ticket
from handraise.kinds.calls import tools_called
from handraise.questions.chat import TOOL
from handraise.questions.names import check_name
from handraise.run.answers import apply_news
from handraise.run.waves import due_batches, next_wave
from handraise.settings.service import ServiceSettings
from handraise.store import leases, questions, routing, ticket_lists, tickets
from handraise.store.backends.base import DatabaseFailedError
from handraise.store.database import Stored
from handraise.store.ticket_lists import TicketSearch
from handraise.store.tickets import ticket_id
from handraise.team.blocking import run_blocking


def describe(given: Given, kind: str | None = None) -> str:
    """What became of an answer, in words for its author."""
    answer = answer_line(given.answer, kind)[:80]
    if given.conflict:
        return (
            f"Another answer came first, and stands. Yours ({answer}) is kept as a conflict; "
            f"`handraise inbox answer {given.ticket} TEXT` puts it in the other's place."
        )
    if given.stands and kind == TOOL and not tools_called(given.answer):
        return f"Stored, as a reply that calls no tool: {answer}"
    return f"Stored: {answer}" if given.stands else f"Another answer came first, and agrees: {answer}"


class Inbox:
    def __init__(self, home: Home) -> None:
        self._home, self._database = home, home.database
        self._review = Review(home, ServiceSettings.model_construct())

    def list(self) -> list[Ticket]:
        """The open tickets, the most pressing first. With none left to do, the next wave is opened."""
        if all(stored.skipped for stored in self._open()):
            self.advance()
        task_and_kind, assigned, found = kinds_of(self._home), self._assigned(rows := self._open()), []
        for stored in rows:
            task, kind = task_and_kind(question_of(stored))
            ticket = to_ticket(stored, kind, task.instructions)
            found.append(replace(ticket, assigned_to=assigned.get(stored.question, ())))
        return found

    def search(
        self,
        words: str = "",
        *,
        answer: str = "",
        reviewer: str = "",
        limit: int = 50,
        author: str | None = None,
    ) -> Sequence[Line]:
        """Tickets by their question's words, their answer's, and who answered or has them. Open ones first.

        With nothing to search for, the latest closed ones. An answer that the `author` is to give a second
        review is neither shown nor found.
        """
        if limit < 1:
            raise InputError("the limit must be 1 or more")
        search = TicketSearch(words, answer, reviewer)
        return self._review.list(_author(author), None if search else "answered", limit, 0, search).tickets

    def routes(self) -> Sequence[Route]:
        """Who gets which tickets."""
        return self._review.routes()

    def route(
        self,
        reviewer: str,
        *,
        topics: str | Iterable[str] = (),
        labels: str | Iterable[str] = (),
        tools: str | Iterable[str] = (),
    ) -> None:
        """Send this reviewer the tickets with these topics, or whose best draft has these labels or tools.

        It replaces their earlier route, so with none of the three it removes it. `*` is a wildcard.
        """
        lists = ((each,) if isinstance(each, str) else tuple(each) for each in (topics, labels, tools))
        self._review.set_route(Route(reviewer, *lists))

    def pass_on(
        self, ticket: str | Ticket, to: str | None, author: str | None = None, *, note: str = ""
    ) -> None:
        """Give a waiting ticket to another reviewer or, with None, to everyone else."""
        self._review.pass_on(self._id(ticket), _author(author), to, note)

    def get(self, ticket: str) -> Ticket:
        """By its id or its row's. A question that the team answered is given as one, to be corrected."""
        with self._database.read() as connection:
            key, *others = sorted(questions.named(connection, ticket.strip()))
            if others:
                ids = ", ".join(map(ticket_id, (key, *others)))
                raise InputError(f"the id {ticket!r} names several questions: {ids}")
            stored = tickets.get(connection, ticket_id(key))
            question = question_of(stored) if stored else questions.load(connection, key)
            standing = answering.standing(connection, question)
        people = self._assigned([stored]).get(key, ()) if stored and stored.closed is None else ()
        if stored is None and answering.is_advice(question):
            raise InputError("that is a request for advice; see `handraise decide`")
        task, kind = self._home.task_and_kind(question)
        found = (
            to_ticket(stored, kind, task.instructions)
            if stored
            else Ticket(ticket_id(key), question, kind, "sure")
        )
        return replace(found, replaces=standing.id if standing else None, assigned_to=people)

    def suggest(self, ticket: str | Ticket, search: str = "", count: int = 5) -> Sequence[Suggestion]:
        """The approved answers that may be picked for a ticket: the likeliest, or those that match."""
        self._home.learner.librarian.now()
        question = (self.get(ticket) if isinstance(ticket, str) else ticket).question
        return suggestions(self._home, question, search, count)

    def answer(
        self,
        ticket: str | Ticket,
        text: Any = None,
        author: str | None = None,
        *,
        new_label: bool = False,
        general: bool = False,
        approved: int | Suggestion | None = None,
        draft: int | None = None,
        reject: str | None = None,
    ) -> str:
        """Store an answer, and return what was read from it. A second answer corrects the first.

        If someone else has answered since the `Ticket` was read, theirs stands and this one is kept.
        A label outside the list is refused, unless `new_label` says that it is meant.
        `general` approves the answer for reuse, for anyone who asks.
        `approved` gives an approved answer in place of a text. A `Suggestion` is refused once it is edited.
        `draft` accepts a draft by its number from 1, which approves a call. `reject` gives the agent a
        message in place of its call. Plain words as the `text` do neither, and are refused.
        """
        given = self.give(
            ticket,
            text,
            author,
            new_label=new_label,
            general=general,
            approved=approved,
            draft=draft,
            reject=reject,
        )
        if given.conflict:
            log.warning(describe(given))
        return given.answer

    def give(
        self,
        ticket: str | Ticket,
        text: Any = None,
        author: str | None = None,
        *,
        new_label: bool = False,
        general: bool = False,
        approved: int | Suggestion | None = None,
        draft: int | None = None,
        reject: str | None = None,
    ) -> Given:
        """As `answer`, and says whether the answer stands."""
        author, current = _author(author), self.get(ticket if isinstance(ticket, str) else ticket.id)
        if isinstance(ticket, Ticket):
            with self._database.read() as connection:
                standing = answering.standing(connection, current.question)
            if standing and standing.author != author:
                current = replace(current, replaces=ticket.replaces)
        if sum(each is not None for each in (text, approved, draft, reject)) != 1:
            raise InputError("give either the answer's text, an approved answer's id, a draft or a rejection")
        if draft is not None:
            shown = ticket if isinstance(ticket, Ticket) else current
            return self._review.give(
                current, author, drafts.accepted(shown, draft), "accept", new_label=True, general=general
            )
        if approved is None:
            text = as_text(text) if reject is None else current.rejection(reject)
            return self._review.give(current, author, text, new_label=new_label, general=general)
        id, revision = (approved, None) if isinstance(approved, int) else (approved.id, approved.revision)
        return self._review.pick(current, author, id, revision, general=general)

    def skip(self, ticket: str | Ticket, author: str | None = None) -> None:
        """Leave a ticket open without letting it hold back the next wave."""
        self._review.skip(self._id(ticket), _author(author))

    def review(self, author: str | None = None, *, others: bool = False) -> Iterator[Ticket]:
        """Each open ticket in turn, wave after wave, leased so that no one else is shown it meanwhile.

        Those that are assigned to someone else come only with `others`.
        """
        author, seen = _author(author), set[str]()

        def to_do() -> Sequence[str]:
            rows = [row for row in self._open() if row.id not in seen]
            assigned = {} if others else self._assigned(rows)
            return [row.id for row in rows if author in assigned.get(row.question, [author])]

        while unseen := to_do() or (to_do() if self.advance() else ()):
            for id in unseen:
                seen.add(id)
                with leases.worker(self._database) as worker:
                    if self._is_open(id) and self._review.lease(id, author, worker):
                        yield self._review.ticket(id)
                        if self._is_open(id):
                            self._review.skip(id, author)

    def advance(self) -> bool:
        """Open the waves that are due, calling no model. False if there is none."""
        apply_news(self._home)
        for config, batch in (due := due_batches(self._home, someone_is_idle=True)):
            run_blocking(next_wave(self._home, config, batch))
        return bool(due)

    def _open(self) -> Sequence[Stored]:
        with suppress(DatabaseFailedError):  # on a full disk, tickets can still be read
            apply_news(self._home)
        with self._database.read() as connection:
            return ticket_lists.all_open(connection)

    def _assigned(self, rows: Sequence[Stored]) -> dict[str, tuple[str, ...]]:
        with self._database.read() as connection:
            return routing.assigned(connection, (row.question for row in rows), None)

    def _id(self, ticket: str | Ticket) -> str:
        return self.get(ticket if isinstance(ticket, str) else ticket.id).id

    def _is_open(self, id: str) -> bool:
        with self._database.read() as connection:
            return (stored := tickets.get(connection, id)) is not None and stored.closed is None


def _author(name: str | None) -> str:
    check_name("author", name or None)
    return name or getpass.getuser()
