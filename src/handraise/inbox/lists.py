"""Tickets as the inbox lists them."""

from dataclasses import dataclass

from handraise import clock
from handraise.inbox.answering import is_advice
from handraise.inbox.ticket import question_of
from handraise.policy.tools import tools_in
from handraise.questions.types import Reason
from handraise.store import holds
from handraise.store.database import Stored
from handraise.store.ticket_lists import VIEWS, TicketLists, View

EXCERPT = 200


@dataclass(frozen=True, slots=True)
class Line:
    """A ticket in a list. It holds no draft and no answer, so a list can unblind nobody."""

    id: str
    question: str
    """Its start."""
    kind: str
    scope: str
    reason: Reason
    worth: float
    opened: float
    closed: float | None
    due: float | None
    overdue: bool
    held_by: str | None
    answered_by: str | None
    tools: tuple[str, ...]
    """Those that its best draft calls. No audit of a call is blind."""


@dataclass(frozen=True, slots=True)
class Listing:
    tickets: list[Line]
    counts: dict[View, int]


def listing(lists: TicketLists, view: View, limit: int, offset: int) -> Listing:
    holders = {key: hold.reviewer for key, hold in holds.live(lists.connection).items()}
    lines = [_line(row, lists.deadline, holders.get(row.question)) for row in lists.page(view, limit, offset)]
    return Listing(lines, {each: lists.count(each) for each in VIEWS})


def due(ticket: Stored, deadline: float | None) -> tuple[float | None, bool]:
    """When an open ticket is due, and whether that has passed."""
    if deadline is None or ticket.closed is not None:
        return None, False
    return ticket.opened + deadline, ticket.opened + deadline < clock.now()


def _line(ticket: Stored, deadline: float | None, held_by: str | None) -> Line:
    question = question_of(ticket)
    text = " ".join(question.text[: 4 * EXCERPT].split())
    return Line(
        ticket.id,
        text if len(text) <= EXCERPT else f"{text[: EXCERPT - 1]}…",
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
    )
