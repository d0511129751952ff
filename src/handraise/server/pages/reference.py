"""The API's OpenAPI document, and a page made from it that needs nothing from another site."""

from typing import Any

from fastapi import APIRouter, Request, Response

from handraise.server.access import Anyone
from handraise.server.templating import page

router = APIRouter(include_in_schema=False)


@router.get("/api/openapi.json")
@router.get("/openapi.json")
def document(request: Request, _: Anyone) -> dict[str, Any]:
    described: dict[str, Any] = request.app.openapi()
    return described


@router.get("/api/docs")
def reference(request: Request, caller: Anyone) -> Response:
    return page(request, "reference.html", api=document(request, caller))
