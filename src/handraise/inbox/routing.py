"""Sending tickets to the right people: by a route, or by passing one on."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

from handraise.errors import InputError
from handraise.inbox import answering
from handraise.inbox.ticket import checked_words
from handraise.questions.names import check_name, matches
from handraise.store import holds, reviews, routing, tasks
from handraise.store.database import Connection, Stored
from handraise.store.routing import EVERYONE, Subject

MAX_NOTE_CHARACTERS, MAX_PATTERNS = 1_000, 200
ADMIN = "admin"
"""Whoever holds HANDRAISE_TOKEN. It has no stored token."""


@dataclass(frozen=True, slots=True)
class Route:
    """The tickets that go to one reviewer. Names match in any case, and `*` is a wildcard."""

    reviewer: str
    topics: tuple[str, ...]
    labels: tuple[str, ...]
    """Or tags, of the team's best draft."""
    tools: tuple[str, ...]
    """That the team's best draft calls."""


@dataclass(frozen=True, slots=True)
class Passed:
    by: str
    to: str | None
    """Null for everyone."""
    note: str
    created: float


def routes(connection: Connection) -> list[Route]:
    rows = routing.all_routes(connection)

    def patterns(reviewer: str, subject: Subject) -> tuple[str, ...]:
        return tuple(row.pattern for row in rows if (row.reviewer, row.subject) == (reviewer, subject))

    return [
        Route(name, patterns(name, "topic"), patterns(name, "label"), patterns(name, "tool"))
        for name in dict.fromkeys(row.reviewer for row in rows)
    ]


def set_route(connection: Connection, route: Route) -> None:
    check_name("reviewer", route.reviewer)
    by_subject: dict[Subject, Sequence[str]] = {
        "topic": route.topics,
        "label": route.labels,
        "tool": route.tools,
    }
    wanted = [(subject, text.strip()) for subject, texts in by_subject.items() for text in texts]
    if len(wanted) > MAX_PATTERNS:
        raise InputError(
            f"a reviewer may have {MAX_PATTERNS} topics, labels and tools at most; * is a wildcard"
        )
    if wanted:
        _check_may_review(connection, route.reviewer)
    known = [label for task in tasks.known(connection).values() for label in (*task.labels, *task.retired)]
    for subject, text in wanted:
        check_name(subject, text)
        if subject == "label" and known and not any(matches(label, [text]) for label in known):
            raise InputError(f"no label matches {text!r}{_close(text, known)}")
    routing.set_routes(connection, route.reviewer, wanted)


def pass_on(connection: Connection, ticket: Stored, by: str, to: str | None, note: str) -> None:
    """With `to` None it goes to everyone but the one who passes it, for whom it counts as skipped."""
    key, earlier = ticket.question, reviews.of(connection, ticket.question)
    note = checked_words("note", note, MAX_NOTE_CHARACTERS) if note.strip() else ""
    if ticket.closed is not None and not any(review.wants_second for review in earlier):
        raise InputError("this ticket no longer waits, so there is nothing to pass on")
    if to is None:
        reviews.set_skipped(connection, key, by, True)
    else:
        check_name("reviewer", to)
        _check_may_review(connection, to)
        known = [*routing.people(connection), by, ADMIN]
        if to not in known and not reviews.has_reviewed(connection, to):
            raise InputError(f"nobody named {to!r} has a token, a route or an answer here{_close(to, known)}")
        if ticket.closed is not None and not answering.awaits_second(earlier, to):
            raise InputError(f"{to} gave the first answer, so the second review needs someone else")
        reviews.set_skipped(connection, key, to, False)
    routing.pass_on(connection, key, to or EVERYONE, by, note)
    if to != by:
        holds.release(connection, key, by)


def last_pass(connection: Connection, ticket: Stored, is_second: bool) -> Passed | None:
    """A second reviewer is shown no note from before the first answer, which it may hold."""
    row = routing.last_pass(connection, ticket.question)
    if row is None or (is_second and row.since <= (ticket.closed or row.since)):
        return None
    return Passed(row.passed_by, row.reviewer or None, row.note, row.since)


def _check_may_review(connection: Connection, name: str) -> None:
    if routing.is_shut_out(connection, name):
        raise InputError(f"the token of {name!r} is revoked, or is an application's, so it cannot review")


def _close(text: str, known: Sequence[str]) -> str:
    close = ", ".join(difflib.get_close_matches(text, sorted(set(known)), cutoff=0.5))
    return f" (close: {close})" if close else ""
