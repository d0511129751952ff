"""The inbox. The pages, the JSON routes, the terminal and Python all act through it.

Every method is safe to call twice, from any thread or process.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, replace
from typing import Any

from handraise import clock
from handraise.errors import ConflictError, InputError, NotFoundError
from handraise.home import Home
from handraise.inbox import answering, drafts, routing
from handraise.inbox.answering import Given
from handraise.inbox.approved import ApprovedAnswers
from handraise.inbox.approved_search import Suggestion, suggestions
from handraise.inbox.editor import Editor
from handraise.inbox.figures import Agreement, agreement
from handraise.inbox.lists import Listing, listing
from handraise.inbox.routing import Route
from handraise.inbox.similar import similar_cases
from handraise.inbox.starting import open_editor
from handraise.inbox.ticket import (
    ShownDraft,
    Ticket,
    as_text,
    check_may_be_general,
    checked_words,
    objection_to,
    question_of,
    to_ticket,
)
from handraise.inbox.view import TicketView, view_of
from handraise.learning.approved.following import follow_some
from handraise.learning.tasks import retired_label_reader
from handraise.questions.types import Question
from handraise.settings.service import ServiceSettings
from handraise.store import general, hints, holds, reviews, tickets
from handraise.store.database import COMMON, Connection, Stored
from handraise.store.routing import people
from handraise.store.ticket_lists import NO_SEARCH, TicketLists, TicketSearch, View

CANDIDATES = 32
MAX_HINT_CHARACTERS, MAX_SEARCH_CHARACTERS = 4_000, 500
RESENT_SECONDS = 120
"""The same hint within this time is stored once."""
CHANGED = "its answers have changed since you opened it; look at the ticket again"


class Review:
    def __init__(
        self, home: Home, settings: ServiceSettings, wake: Callable[[], None] = lambda: None
    ) -> None:
        """`wake` is called once an answer, a skip or a hint is stored."""
        self._home, self._database, self.settings, self._wake = home, home.database, settings, wake
        self.answers = ApprovedAnswers(home, wake)

    def list(
        self,
        reviewer: str,
        view: View | None = None,
        limit: int = 50,
        offset: int = 0,
        search: TicketSearch = NO_SEARCH,
    ) -> Listing:
        """With no `view`, the waiting tickets or, in a search, all: the open ones, then the latest closed."""
        for text in astuple(search):
            if text.strip():
                checked_words("search", text, MAX_SEARCH_CHARACTERS)
        view = view or (None if search else "waiting")
        return listing(self._home, reviewer, self.settings.deadline, view, search, limit, offset)

    def people(self) -> Sequence[str]:
        """The reviewers who have a token or a route."""
        with self._database.read() as connection:
            return people(connection)

    def routes(self) -> Sequence[Route]:
        with self._database.read() as connection:
            return routing.routes(connection)

    def set_route(self, route: Route) -> None:
        """It replaces the reviewer's earlier one. An empty one removes it."""
        with self._database.write() as connection:
            routing.set_route(connection, route)

    def pass_on(self, id: str, reviewer: str, to: str | None, note: str = "") -> None:
        """Give a ticket to another reviewer, to oneself or, with None, to everyone else."""
        with self._database.write(locks=[id, COMMON]) as connection:
            routing.pass_on(connection, _stored(connection, id), reviewer, to, note)
        self._wake()

    def agreement(self) -> Agreement | None:
        with self._database.read() as connection:
            return agreement(connection)

    def left(self, reviewer: str) -> int:
        with self._database.read() as connection:
            lists = self._lists(connection, reviewer)
            return lists.count("waiting") + lists.count("second")

    def peek(self, reviewer: str) -> Sequence[str]:
        """The ids of the most pressing tickets that nobody else is looking at."""
        with self._database.read() as connection:
            return [*map(tickets.ticket_id, self._lists(connection, reviewer).candidates(CANDIDATES))]

    def next(self, reviewer: str) -> str | None:
        """Lease the first of them, and give its id."""
        return next((id for id in self.peek(reviewer) if self.lease(id, reviewer)), None)

    def lease(self, id: str, reviewer: str, worker: str | None = None) -> bool:
        """Take or renew a lease. False if someone else has it, or it needs no answer from this reviewer.

        It is timed, unless a `worker` is named, with whom it then ends.
        """
        with self._database.write(locks=[id, COMMON]) as connection:
            key = (stored := _stored(connection, id)).question
            waits = stored.closed is None and not hints.is_with_the_team(connection, key)
            if not (waits or answering.awaits_second(reviews.of(connection, key), reviewer)):
                return False
            seconds = holds.NEVER if worker else self.settings.lease_seconds
            return holds.take(connection, key, reviewer, seconds=seconds, worker=worker)

    def release(self, id: str, reviewer: str) -> None:
        with self._database.write(locks=[id, COMMON]) as connection:
            holds.release(connection, _stored(connection, id).question, reviewer)

    def ticket(self, id: str) -> Ticket:
        with self._database.read() as connection:
            stored = _stored(connection, id)
        task, kind = self._home.task_and_kind(question_of(stored))
        return to_ticket(stored, kind, task.instructions)

    def show(self, id: str, reviewer: str, start: Any = None) -> TicketView:
        """With `start`, its form begins from that answer."""
        ticket, library = self.ticket(id), self._home.learner.librarian.stored()
        # The nearest cases are what the team's own guess is made of, so they would give it away.
        similar = [] if drafts.is_blind(ticket) else similar_cases(self._home, ticket.question, reviewer)
        suggested = suggestions(self._home, ticket.question)
        with self._database.read() as connection:
            stored, deadline = _stored(connection, id), self.settings.deadline
            return view_of(connection, stored, ticket, reviewer, deadline, similar, suggested, library, start)

    def editor(self, ticket: Ticket, draft: int | str | None = None) -> Editor:
        return open_editor(self._database, ticket, draft)

    def suggest(
        self, id: str, search: str = "", count: int = 5, *, reviewer: str | None = None
    ) -> Sequence[Suggestion]:
        """The approved answers that may be picked for a ticket: the likeliest, or those that match.

        The `reviewer` of a second review gets none, since their order would give the first answer away.
        """
        question = self.ticket(id).question
        with self._database.read() as connection:
            if reviewer and answering.awaits_second(reviews.of(connection, question.key), reviewer):
                return []
        return suggestions(self._home, question, search, count)

    def answer(
        self,
        id: str,
        reviewer: str,
        text: Any = None,
        *,
        draft: int | str | None = None,
        approved: int | None = None,
        approved_revision: str | None = None,
        fields: Mapping[str, Any] | None = None,
        arguments: Any = None,
        reject: str | None = None,
        replaces: int | None = None,
        revision: str | None = None,
        general: bool = False,
        new_label: bool = False,
    ) -> Given:
        """Accept a `draft`, by its number or id; write a `text`; or, with both, edit the one into the other.

        `approved` picks an approved answer by its id instead, and `general` approves this one for reuse.
        `fields` changes some of a record's fields or a call's arguments, `arguments` replaces all of a
        call's, and `reject` sends the agent a message in place of the call.
        An answer takes the place of another's only if it names that in `replaces`, and if the ticket's
        `revision`, where one is given, is still the same.
        """
        ticket = replace(self.ticket(id), replaces=replaces, revision=revision)
        action: answering.Action = "write" if draft is None else "accept" if text is None else "edit"
        if (fields, arguments, reject) != (None, None, None):
            if sum(each is not None for each in (text, approved, fields, arguments, reject)) > 1:
                raise InputError("give only one of text, approved, fields, arguments and reject")
            if reject is not None:
                return self.give(ticket, reviewer, ticket.rejection(reject), general=general)
            editor = self.editor(ticket, draft)
            if fields is None:
                text = editor.with_arguments(arguments if isinstance(arguments, list) else [arguments])
            else:
                text = editor.filled(editor.typed(fields))
            return self.give(ticket, reviewer, text, drafts.action_behind(ticket, text), general=general)
        if approved is not None:
            if (text, draft) != (None, None):
                raise InputError("give an approved answer alone, without a text or a draft")
            return self.pick(ticket, reviewer, approved, approved_revision, general=general)
        if text is None:
            if draft is None:
                raise InputError("give the answer's text, or the draft to accept")
            text, new_label = drafts.accepted(ticket, draft), True
        return self.give(ticket, reviewer, as_text(text), action, general=general, new_label=new_label)

    def pick(
        self, ticket: Ticket, reviewer: str, id: int, revision: str | None = None, *, general: bool = False
    ) -> Given:
        """Give an approved answer. With its `revision`, only if its text is still the one that was read."""
        found = self._home.learner.librarian.now().by_id.get(id)
        if not (ticket.takes_approved and found and found.may_be_picked_for(ticket.question.scope)):
            raise InputError(
                f"no approved answer with the id {id} serves this ticket; it may have been retired"
            )
        if revision not in (None, found.wording):
            raise ConflictError(
                f"the approved answer {id} has been edited since you read it; look at it again"
            )
        general = general or found.reach == "everyone" or not found.serves(ticket.question.scope)
        return self.give(ticket, reviewer, found.text, "accept", general=general)

    def give(
        self,
        ticket: Ticket,
        reviewer: str,
        text: str,
        action: answering.Action = "write",
        *,
        general: bool = False,
        new_label: bool = False,
    ) -> Given:
        """As `answer`, for a ticket in hand. It may stand for a question that the team answered."""
        if general:
            check_may_be_general(ticket.question)
        ticket.check_is_explicit(text, "give the `draft` to accept", "give your words as `reject`")
        if objection := objection_to(ticket, answer := ticket.read(text)):
            if retired_label_reader(self._home.task_and_kind(ticket.question)[0])(text, ticket.question):
                raise InputError(f"{answer!r} was taken off the list; pick another, or list it in --labels")
            if not new_label:
                raise InputError(f"{objection}; pick one, or add it as a new label")
        with self._database.write(locks=[*tickets.locks_of(ticket.question), COMMON]) as connection:
            share = self.settings.second_review
            review = answering.record(
                connection, ticket, text, reviewer, action, as_general=general, second_review=share
            )
            _take_up(connection, ticket.question)
        self._wake()
        return answering.conclude(self._database, ticket, review)

    def undo(self, id: str, reviewer: str, review: int | None = None) -> str | None:
        """Take back an answer of one's own, and give what was typed. The ticket returns to this reviewer."""
        with self._database.write() as connection:
            text = answering.undo(
                connection, question := question_of(_stored(connection, id)), reviewer, review
            )
            _take_up(connection, question)
        self.skip(id, reviewer, False)
        return text

    def hint(self, id: str, reviewer: str, text: str) -> None:
        """Send the ticket back to the team for another try."""
        text = checked_words("hint", text, MAX_HINT_CHARACTERS)
        with self._database.write(locks=[id, COMMON]) as connection:
            key = (stored := _stored(connection, id)).question
            same = [
                hint for hint in hints.of(connection, key) if (hint.text, hint.author) == (text, reviewer)
            ]
            sent = next(
                (h for h in same if h.outcome is None or h.created > clock.now() - RESENT_SECONDS), None
            )
            if sent is None:
                _check_takes_hint(connection, stored)
                shown = [drafts.id_of(ShownDraft(**draft)) for draft in stored.drafts]
                hints.add(connection, key, text, reviewer, shown)
            elif sent.outcome is not None and stored.closed is None:  # it has not resolved the ticket
                _check_takes_hint(connection, stored)
                hints.try_again(connection, sent)
            holds.release(connection, key, reviewer)
        self._wake()

    def skip(self, id: str, reviewer: str, skipped: bool = True) -> None:
        """Leave a ticket to the others, so that it holds no wave back. With False, take it up again."""
        with self._database.write(locks=[id, COMMON]) as connection:
            key = _stored(connection, id).question
            reviews.set_skipped(connection, key, reviewer, skipped)
            if skipped:
                holds.release(connection, key, reviewer)
        if not skipped:
            self.lease(id, reviewer)
        self._wake()

    def settle(self, id: str, reviewer: str, keep: int, revision: str | None = None) -> None:
        """End a conflict in favour of the standing answer, which `keep` names."""
        with self._database.write(locks=[id, COMMON]) as connection:
            question = question_of(_stored(connection, id))
            standing = answering.standing(connection, question)
            if standing is None or standing.id != keep:
                raise InputError("another answer stands by now; look at the ticket again")
            earlier = reviews.of(connection, question.key)
            is_stale = revision not in (None, answering.revision(standing, earlier))
            if is_stale and any(review.disputed for review in earlier):
                raise InputError(CHANGED)
            answering.settle(connection, earlier, reviewer, clock.now())

    def set_general(self, id: str, is_general: bool = True) -> None:
        """Whether a ticket's answer serves every scope."""
        with self._database.write() as connection:
            question = question_of(_stored(connection, id))
            if not is_general:
                general.make_private(connection, question.key)
            elif answering.standing(connection, question):
                check_may_be_general(question)
                general.make_general(connection, question.key)
            else:
                raise InputError("only an answered ticket can be marked as general")
            _take_up(connection, question)
        self._wake()

    def _lists(self, connection: Connection, reviewer: str) -> TicketLists:
        return TicketLists(connection, reviewer, self.settings.deadline)


def _take_up(connection: Connection, question: Question) -> None:
    """So that the very next question, and the next ticket, find the approved answers up to date."""
    if question.kind == "open":
        follow_some(connection)


def _stored(connection: Connection, id: str) -> Stored:
    if (stored := tickets.get(connection, id)) is None:
        raise NotFoundError(f"no ticket has the id {id[:40]!r}")
    return stored


def _check_takes_hint(connection: Connection, stored: Stored) -> None:
    if answering.is_advice(question_of(stored)):
        raise InputError("a request for advice takes no hint; write the recommendation")
    if question_of(stored).has_own_draft:
        raise InputError("this answer is the caller's own, so the team cannot write it again; give yours")
    if stored.closed is not None:
        raise InputError(f"no open ticket has the id {stored.id!r}")
    if stored.reason == "audit":
        raise InputError("an audit checks the team, so it needs your own answer and takes no hint")
    if hints.is_with_the_team(connection, stored.question):
        raise InputError("the team is still working on an earlier hint for this ticket")
