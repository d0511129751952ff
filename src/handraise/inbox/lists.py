"""Tickets as the inbox lists them."""

from dataclasses import dataclass

from handraise import clock
from handraise.home import Home
from handraise.inbox.answer_text import answer_line
from handraise.inbox.answering import is_advice
from handraise.inbox.ticket import kinds_of, question_of
from handraise.kinds.base import Kind
from handraise.policy.tools import tools_in
from handraise.questions.types import Question, Reason
from handraise.store import holds, routing
from handraise.store.database import Stored
from handraise.store.ticket_lists import VIEWS, TicketLists, TicketSearch, View

EXCERPT = 200


@dataclass(frozen=True, slots=True)
class Line:
    """A ticket in a list. It holds no draft, and no answer that its reader may have to give unaided."""

    id: str
    question: str
    """Its start."""
    kind: str
    scope: str
    reason: Reason
    worth: float
    """What asking is expected to save, by which the list is ordered."""
    opened: float
    closed: float | None
    due: float | None
    """When it passes the service's deadline."""
    overdue: bool
    held_by: str | None
    """Who is looking at it."""
    answered_by: str | None
    tools: tuple[str, ...]
    """Those that its best draft calls. No audit of a call is blind."""
    answer: str | None
    """The start of a closed ticket's. It is the team's own if `answered_by` is null."""
    assigned_to: tuple[str, ...]
    """Empty if it is for everyone."""

    @property
    def outcome(self) -> str:
        """Of a closed ticket."""
        author = self.answered_by or (self.answer and "the team")
        return f"Answered by {author}" if author else "Withdrawn"


@dataclass(frozen=True, slots=True)
class Listing:
    tickets: list[Line]
    counts: dict[View, int]
    """Of each whole list, whatever was searched for."""
    total: int
    """The tickets on all pages of this one."""


def listing(
    home: Home,
    reviewer: str,
    deadline: float | None,
    view: View | None,
    search: TicketSearch,
    limit: int,
    offset: int,
) -> Listing:
    with home.database.read() as connection:
        lists = TicketLists(connection, reviewer, deadline)
        counts = {each: lists.count(each) for each in VIEWS}
        if search:
            keys, total = lists.found(view, search, limit, offset)
        else:
            keys, total = lists.page(view, limit, offset), counts[view] if view else lists.count(None)
        rows = lists.rows(keys)
        holders = {key: hold.reviewer for key, hold in holds.live(connection).items()}
        waiting = [row.question for row in rows if row.closed is None or row.wants_second]
        assigned = routing.assigned(connection, waiting, deadline)
    kind_of, lines = kinds_of(home), []
    for row in rows:
        question, people = question_of(row), assigned.get(row.question, ())
        answer = row.answer and _in_brief(row.answer, question, kind_of(question)[1])
        lines.append(_line(row, question, deadline, holders.get(row.question), answer, people))
    return Listing(lines, counts, total)


def due(ticket: Stored, deadline: float | None) -> tuple[float | None, bool]:
    """When an open ticket is due, and whether that has passed."""
    if deadline is None or ticket.closed is not None:
        return None, False
    return ticket.opened + deadline, ticket.opened + deadline < clock.now()


def excerpt(text: str, length: int = EXCERPT) -> str:
    """Its start, on one line."""
    text = " ".join(text[: 4 * length].split())
    return text if len(text) <= length else f"{text[: length - 1]}…"


def _in_brief(text: str, question: Question, kind: Kind) -> str:
    """What was read from an answer, without the working around it."""
    answer = (None if kind.slow else kind.extract_trusted(text, question)) or text
    if question.kind == "choice" and answer in (letters := kind.allowed(question)):
        answer = f"{answer}. {question.choices[letters.index(answer)]}"
    return excerpt(answer_line(answer, question.kind))


def _line(
    ticket: Stored,
    question: Question,
    deadline: float | None,
    held_by: str | None,
    answer: str | None,
    assigned_to: tuple[str, ...],
) -> Line:
    return Line(
        ticket.id,
        excerpt(question.text),
        "advice" if is_advice(question) else ticket.kind,
        question.scope,
        ticket.reason,
        ticket.worth,
        ticket.opened,
        ticket.closed,
        *due(ticket, deadline),
        held_by,
        ticket.author if ticket.closed else None,
        tools_in(question, ticket.drafts[0]["answer"]) if ticket.drafts else (),
        answer,
        assigned_to,
    )
