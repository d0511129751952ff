"""Finding an episode, and its trace."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from handraise.server.access import Reviewer, TheService
from handraise.server.reports import traces
from handraise.server.templating import page

router = APIRouter(prefix="/traces", include_in_schema=False)


@router.get("")
def search(
    request: Request,
    service: TheService,
    _: Reviewer,
    q: Annotated[str, Query(max_length=300)] = "",
    stage: str = "",
    before: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
) -> Response:
    findings = traces.search(service.home.database, q.strip(), stage, before)
    return page(request, "traces.html", findings=findings, q=q, stage=stage, before=before)


@router.get("/{id}")
def show(request: Request, service: TheService, _: Reviewer, id: str) -> Response:
    return page(request, "trace.html", trace=traces.trace(service.home.database, id))
