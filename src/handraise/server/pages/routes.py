"""The page of who gets which tickets. Admins can change it."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from handraise.errors import InputError
from handraise.inbox.review import Review
from handraise.inbox.routing import Route
from handraise.server.access import Admin, Reviewer
from handraise.server.rest_tickets import TheReview
from handraise.server.templating import page

router = APIRouter(prefix="/inbox/routes", include_in_schema=False)


class RouteForm(BaseModel):
    """Each field but the first has a name on each line."""

    reviewer: str = ""
    topics: str = ""
    labels: str = ""
    tools: str = ""


@router.get("")
def show(request: Request, _: Reviewer, review: TheReview) -> Response:
    return _page(request, review)


@router.post("")
def change(request: Request, _: Admin, review: TheReview, form: Annotated[RouteForm, Form()]) -> Response:
    lines = (map(str.strip, text.splitlines()) for text in (form.topics, form.labels, form.tools))
    route = Route(form.reviewer, *(tuple(filter(None, each)) for each in lines))
    try:
        review.set_route(route)
    except InputError as error:
        return _page(request, review, route, error=str(error), status_code=400)
    return RedirectResponse("/inbox/routes?saved", 303)


def _page(request: Request, review: Review, typed: Route | None = None, **context: Any) -> Response:
    routes = {name: Route(name, (), (), ()) for name in review.people()}
    routes |= {route.reviewer: route for route in (*review.routes(), typed) if route}
    return page(request, "routes.html", routes=routes.values(), **context)
