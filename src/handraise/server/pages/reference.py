"""The API's OpenAPI document, and a page made from it that needs nothing from another site."""

import json

from fastapi import APIRouter, Request, Response

from handraise.server import openapi
from handraise.server.access import Anyone, TheService
from handraise.server.api_routes import routes_of
from handraise.server.templating import page

router = APIRouter(include_in_schema=False)


@router.get("/api/openapi.json")
@router.get("/openapi.json")
def document(request: Request, _: Anyone) -> openapi.Json:
    described: openapi.Json = request.app.state.reference()
    return described


@router.get("/api/docs")
def reference(request: Request, caller: Anyone, service: TheService) -> Response:
    api = document(request, caller)
    return page(
        request,
        "reference.html",
        api=api,
        routes=routes_of(api),
        address=service.settings.address,
        shared_errors=openapi.SHARED_ERRORS,
        as_json=lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    )
