"""The approved answers as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query
from pydantic import Field

from handraise.inbox.approved import ApprovedAnswer, ApprovedAnswers, Shown
from handraise.inbox.gaps import Gap
from handraise.server.access import Reviewer, TheService
from handraise.server.errors import refuses
from handraise.server.rest_bodies import Body
from handraise.server.rest_tickets import Id, Limit, Offset, Search

router = APIRouter(prefix="/api/answers", tags=["approved answers"])
Ends = Annotated[
    str | None, Field(description="Its last day in UTC, such as 2027-01-31, or a time. Null for no end.")
]
AnswerId = Annotated[int, Path(description="The approved answer's `id`.")]
MISSING = refuses(404, "There is none, or it has been merged.")
STALE = refuses(409, "It has been edited since that `revision`.")


async def _answers(service: TheService) -> ApprovedAnswers:
    return service.review.answers


TheAnswers = Annotated[ApprovedAnswers, Depends(_answers)]


@dataclass(frozen=True, slots=True)
class AnswerListing:
    answers: Sequence[ApprovedAnswer]
    total: int
    """How many the list has, or the search has found."""
    counts: dict[Shown, int]
    """The size of each `view`, whatever was searched for."""


class NewAnswer(Body):
    text: str
    """What goes out, word for word."""
    ends: Ends = None


class EditedAnswer(Body):
    text: str
    """The whole new text."""
    revision: str | None = None
    """The answer's `revision` as you read it, so as to overwrite no edit that you have not seen."""


class Merge(Body):
    into: Id
    """The `id` of the answer that takes its place."""


class End(Body):
    ends: Ends


@router.get("")
def list_answers(
    _: Reviewer,
    answers: TheAnswers,
    search: Search = "",
    view: Annotated[Shown, Query(description="Which answers to list.")] = "current",
    limit: Limit = 50,
    offset: Offset = 0,
) -> AnswerListing:
    """The approved answers: the best matches first or, with no search, the contradicted and the most used."""
    found = answers.list(search, view)
    return AnswerListing(found[offset : offset + limit], len(found), answers.counts())


@router.post("", responses=refuses(400, "The text is empty or too long, or `ends` is no date."))
def add_answer(body: NewAnswer, caller: Reviewer, answers: TheAnswers) -> ApprovedAnswer:
    """Approve an answer for everyone. One that is there already is not added twice."""
    return answers.add(body.text, caller.name, ends=body.ends)


@router.get("/gaps")
def list_gaps(_: Reviewer, answers: TheAnswers, limit: Limit = 20) -> Sequence[Gap]:
    """Groups of questions that people keep being asked, the largest first."""
    return answers.gaps(limit)


@router.get("/{id}", responses=MISSING)
def get_answer(id: AnswerId, _: Reviewer, answers: TheAnswers) -> ApprovedAnswer:
    """An approved answer with its history, the questions that got it, and what has contradicted it."""
    return answers.get(id)


@router.post(
    "/{id}/edit", responses=MISSING | STALE | refuses(400, "The text is empty, or another answer has it.")
)
def edit_answer(id: AnswerId, body: EditedAnswer, caller: Reviewer, answers: TheAnswers) -> ApprovedAnswer:
    """Change its text. From now on only the new one goes out."""
    return answers.edit(id, body.text, caller.name, revision=body.revision)


@router.post("/{id}/approve", responses=MISSING)
def approve_answer(id: AnswerId, caller: Reviewer, answers: TheAnswers) -> ApprovedAnswer:
    """Let an answer that recurs in one scope serve everyone."""
    return answers.approve(id, caller.name)


@router.post(
    "/{id}/merge", responses=MISSING | refuses(400, "The other answer is not in use, or serves fewer people.")
)
def merge_answer(id: AnswerId, body: Merge, caller: Reviewer, answers: TheAnswers) -> ApprovedAnswer:
    """Another answer takes this one's place, with its questions, uses and history. Gives that other one."""
    return answers.merge(id, body.into, caller.name)


@router.post("/{id}/end", responses=MISSING | refuses(400, "`ends` is no date."))
def end_answer(id: AnswerId, body: End, caller: Reviewer, answers: TheAnswers) -> ApprovedAnswer:
    """Set or remove its end date."""
    return answers.set_end(id, body.ends, caller.name)


@router.post("/{id}/retire", responses=MISSING)
def retire_answer(id: AnswerId, caller: Reviewer, answers: TheAnswers) -> ApprovedAnswer:
    """Stop it from going out."""
    return answers.retire(id, caller.name)


@router.post("/{id}/keep", responses=MISSING)
def keep_answer(id: AnswerId, caller: Reviewer, answers: TheAnswers) -> ApprovedAnswer:
    """Stand by it as it is. That ends a contradiction, and brings back one that is retired or ended."""
    return answers.keep(id, caller.name)
