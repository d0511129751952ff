"""Who gets which tickets, as JSON."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import Field

from handraise.inbox.routing import Route
from handraise.server.access import Admin, Reviewer
from handraise.server.errors import refuses
from handraise.server.rest_bodies import Body, Texts
from handraise.server.rest_tickets import TheReview

router = APIRouter(prefix="/api/routes", tags=["tickets"])
Name = Annotated[str, Path(description="The name of the reviewer's token.")]


class RouteBody(Body):
    """Names match in any case, and `*` is a wildcard."""

    topics: Texts = Field([], description="A question's `topic`.")
    labels: Texts = Field([], description="A label or tag of the team's best draft.")
    tools: Texts = Field([], description="A tool that the team's best draft calls.")


@router.get("")
def list_routes(_: Reviewer, review: TheReview) -> Sequence[Route]:
    """Who gets which tickets. A ticket that matches no route is for everyone."""
    return review.routes()


@router.put(
    "/{reviewer}",
    status_code=204,
    responses=refuses(400, "A label is unknown, or that person cannot review."),
)
def set_route(reviewer: Name, body: RouteBody, _: Admin, review: TheReview) -> None:
    """Replace a reviewer's route, for the tickets that wait already too. An empty one removes it."""
    review.set_route(Route(reviewer, tuple(body.topics), tuple(body.labels), tuple(body.tools)))
