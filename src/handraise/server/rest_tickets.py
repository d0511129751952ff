"""The inbox's actions as JSON."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Path, Query
from pydantic import Field, JsonValue

from handraise.inbox.answering import Given
from handraise.inbox.approved_search import Suggestion
from handraise.inbox.lists import Listing
from handraise.inbox.review import Review
from handraise.inbox.view import TicketView
from handraise.server.access import Reviewer, TheService
from handraise.server.errors import refuses
from handraise.server.rest_bodies import Body
from handraise.store.ticket_lists import TicketSearch, View

router = APIRouter(prefix="/api/tickets", tags=["tickets"])
Id = Annotated[int, Field(ge=1, lt=2**53)]
Search = Annotated[str, Query(description="Words of an approved answer, or a question.")]
Revision = Annotated[
    str | None, Field(description="The ticket's `revision` as you read it, so as to overrule nothing unseen.")
]
TicketId = Annotated[str, Path(description="The ticket's `id`.")]
Limit = Annotated[int, Query(ge=1, le=500, description="The most to list.")]
Offset = Annotated[int, Query(ge=0, lt=2**31, description="How many to pass over first.")]
MISSING = refuses(404, "No ticket has this id.")


async def _review(service: TheService) -> Review:
    return service.review


TheReview = Annotated[Review, Depends(_review)]


class AnswerBody(Body):
    """A `text`, a `draft` to accept, both for an edit, or else an `approved` answer.

    `fields` and `arguments` change the `draft`, or the answer that this `replaces`, or else the best draft.
    """

    text: JsonValue = Field(None, description="Text, or an object or a list where the answer is one.")
    draft: int | str | None = Field(None, description="Its `id`, or its number from 1.")
    approved: Id | None = Field(None, description="The `id` of an approved answer, to give that.")
    approved_revision: str | None = Field(
        None, description="That answer's `revision` as you read it, so as to send no other text."
    )
    fields: dict[str, JsonValue] | None = Field(
        None, description="New values for some fields of a record or a call, by name. Null removes one."
    )
    arguments: dict[str, JsonValue] | list[dict[str, JsonValue] | None] | None = Field(
        None, description="All of a call's arguments. For several calls a list, where null changes nothing."
    )
    reject: str | None = Field(None, description="A message that the agent receives in place of its call.")
    replaces: Id | None = Field(None, description="The `id` of the standing answer, to correct it.")
    revision: Revision = None
    general: bool = Field(False, description="Approve the answer for reuse, in every scope.")
    new_label: bool = Field(False, description="A label outside the list is meant.")


class HintBody(Body):
    text: str = Field(description="What the team should know or look at again.")


class PassBody(Body):
    to: str | None = Field(description="A reviewer's name, or null for everyone else.")
    note: str = Field("", description="Shown with the ticket.")


class Undo(Body):
    review: Id | None = Field(None, description="By default, your latest answer to this ticket.")


class Keep(Body):
    keep: Id = Field(description="The `id` of the standing answer.")
    revision: Revision = None


@router.get("", responses=refuses(400, "A search is too long."))
def list_tickets(
    caller: Reviewer,
    review: TheReview,
    view: Annotated[
        View | None, Query(description="By default `waiting` or, in a search, all tickets.")
    ] = None,
    words: Annotated[str, Query(description="Words of the question, or a ticket's or a row's id.")] = "",
    answer: Annotated[str, Query(description="Words of the answer that stands.")] = "",
    reviewer: Annotated[str, Query(description="Who has answered it, or has it now.")] = "",
    limit: Limit = 50,
    offset: Offset = 0,
) -> Listing:
    """One page of a list of tickets, or of a search."""
    return review.list(caller.name, view, limit, offset, TicketSearch(words, answer, reviewer))


@router.post("/next")
def next_ticket(caller: Reviewer, review: TheReview) -> TicketView | None:
    """Lease the most pressing free ticket. Null if there is none."""
    id = review.next(caller.name)
    return review.show(id, caller.name) if id else None


@router.get("/{id}", responses=MISSING)
def get_ticket(id: TicketId, caller: Reviewer, review: TheReview) -> TicketView:
    """A ticket with its drafts and answers. Reading it takes no lease."""
    return review.show(id, caller.name)


@router.get("/{id}/approved", responses=MISSING)
def suggest_answers(
    id: TicketId,
    caller: Reviewer,
    review: TheReview,
    search: Search = "",
    limit: Limit = 5,
) -> Sequence[Suggestion]:
    """The approved answers that may be given: the likeliest first or, with a search, the best matches."""
    return review.suggest(id, search, limit, reviewer=caller.name)


@router.post(
    "/{id}/lease",
    status_code=204,
    responses=MISSING | refuses(409, "Someone else has it, or it no longer waits."),
)
def lease_ticket(id: TicketId, caller: Reviewer, review: TheReview) -> None:
    """Take or renew a lease, which keeps the ticket from other reviewers. An answer needs none."""
    if not review.lease(id, caller.name):
        raise HTTPException(409, "someone else is looking at this ticket, or it no longer waits")


@router.delete("/{id}/lease", status_code=204, responses=MISSING)
def release_ticket(id: TicketId, caller: Reviewer, review: TheReview) -> None:
    """Give up your lease."""
    review.release(id, caller.name)


@router.post(
    "/{id}/answer",
    responses=MISSING
    | refuses(400, "No answer can be read in it, or the ticket has changed since `revision`.")
    | refuses(409, "The approved answer has been edited since `approved_revision`."),
)
def answer_ticket(id: TicketId, body: AnswerBody, caller: Reviewer, review: TheReview) -> Given:
    """Answer, or correct an answer. It is on disk before the reply, and is stored once if sent twice."""
    return review.answer(id, caller.name, **body.model_dump())


@router.post(
    "/{id}/undo", responses=MISSING | refuses(400, "You gave none, it has been replaced, or it is advice.")
)
def undo_answer(id: TicketId, caller: Reviewer, review: TheReview, body: Undo | None = None) -> TicketView:
    """Take your own answer back."""
    review.undo(id, caller.name, body.review if body else None)
    return review.show(id, caller.name)


@router.post(
    "/{id}/hint",
    status_code=204,
    responses=MISSING | refuses(400, "The hint is empty, or the ticket's `takes_hint` is false."),
)
def send_hint(id: TicketId, body: HintBody, caller: Reviewer, review: TheReview) -> None:
    """Send the ticket back to the team for another try."""
    review.hint(id, caller.name, body.text)


@router.post("/{id}/skip", status_code=204, responses=MISSING)
def skip_ticket(id: TicketId, caller: Reviewer, review: TheReview) -> None:
    """Leave a ticket to the other reviewers."""
    review.skip(id, caller.name)


@router.delete("/{id}/skip", status_code=204, responses=MISSING)
def unskip_ticket(id: TicketId, caller: Reviewer, review: TheReview) -> None:
    """Take up a ticket that you skipped."""
    review.skip(id, caller.name, False)


@router.post(
    "/{id}/pass",
    status_code=204,
    responses=MISSING | refuses(400, "It no longer waits, or that person cannot review it."),
)
def pass_ticket(id: TicketId, body: PassBody, caller: Reviewer, review: TheReview) -> None:
    """Give a waiting ticket to someone else, whatever the routes say."""
    review.pass_on(id, caller.name, body.to, body.note)


@router.post(
    "/{id}/settle",
    status_code=204,
    responses=MISSING | refuses(400, "Another answer stands, or the ticket has changed since `revision`."),
)
def settle_conflict(id: TicketId, body: Keep, caller: Reviewer, review: TheReview) -> None:
    """End a conflict by keeping the standing answer. To prefer another, answer with `replaces`."""
    review.settle(id, caller.name, body.keep, body.revision)


@router.post(
    "/{id}/general", status_code=204, responses=MISSING | refuses(400, "It has no answer, or is a tool call.")
)
def make_general(id: TicketId, _: Reviewer, review: TheReview) -> None:
    """Let the ticket's answer serve every scope."""
    review.set_general(id)


@router.delete("/{id}/general", status_code=204, responses=MISSING)
def make_private(id: TicketId, _: Reviewer, review: TheReview) -> None:
    """Keep the ticket's answer to its own scope again."""
    review.set_general(id, False)
