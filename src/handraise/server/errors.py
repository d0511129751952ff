"""One refusal in three shapes: OpenAI's under /v1, a page for a browser, and `detail` for the rest."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.exceptions import HTTPException

from handraise.errors import (
    BacklogError,
    ConflictError,
    HandraiseError,
    InputError,
    NotFoundError,
    QuestionError,
    RefusedError,
)
from handraise.run.queue.thread import told
from handraise.server.templating import page
from handraise.store.backends.base import DatabaseFailedError

Responses = dict[int | str, dict[str, Any]]
STATUSES = {NotFoundError: 404, ConflictError: 409, InputError: 400, BacklogError: 429, QuestionError: 502}
HEADINGS = {400: "That did not work", 403: "Not allowed", 404: "Not found", 413: "Too large"}
OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
OPENAI_CODES = {
    401: "invalid_api_key",
    424: "question_failed",
    425: "awaiting_review",
    429: "rate_limit_exceeded",
}
FAILED_FOR_GOOD = 424
"""Under /v1. Some clients retry every 5xx, whatever the headers say."""


def refuses(status: int, cause: str) -> Responses:
    """For a route's `responses`. The API's reference adds the errors that all routes share."""
    return {status: {"description": cause}}


class ParameterError(InputError):
    """One parameter of a request under /v1 cannot be used."""

    def __init__(self, param: str, message: str, code: str = "unsupported_value") -> None:
        super().__init__(message)
        self.param, self.code = param.encode(errors="replace").decode(), code


def openai_error(
    status: int, message: str | None, param: str | None = None, code: str | None = None
) -> dict[str, Any]:
    kind = OPENAI_TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    return {"message": message, "type": kind, "param": param, "code": code or OPENAI_CODES.get(status)}


def retry_header(status: int) -> dict[str, str]:
    return {"x-should-retry": "true" if status in (408, 429) or status >= 500 else "false"}


def refusal(
    request: Request,
    status: int,
    message: str,
    headers: Mapping[str, str] | None = None,
    param: str | None = None,
    code: str | None = None,
) -> Response:
    path, message = request.scope["path"], message.encode(errors="replace").decode()
    if path.startswith("/v1/"):
        error = openai_error(status, message, param, code)
        return JSONResponse({"error": error}, status, {**retry_header(status), **(headers or {})})
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"detail": message}, status, headers)
    if status == 401:
        back = request.method == "GET" and path != "/"
        return RedirectResponse("/sign-in" + f"?{urlencode({'next': path})}" * back, 303)
    heading = HEADINGS.get(status) or HTTPStatus(status).phrase
    response = page(request, "error.html", status_code=status, heading=heading, message=message)
    response.headers.update(headers or {})
    return response


def status_of(error: HandraiseError) -> int:
    return next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 503)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        return refusal(request, error.status_code, str(error.detail), error.headers)

    @app.exception_handler(HandraiseError)
    async def failed(request: Request, error: HandraiseError) -> Response:
        if isinstance(error, ParameterError):
            return refusal(request, 400, str(error), param=error.param, code=error.code)
        is_final = request.scope["path"].startswith("/v1/") and isinstance(
            error, QuestionError | RefusedError
        )
        status = FAILED_FOR_GOOD if is_final else status_of(error)
        message = told(error) if isinstance(error, DatabaseFailedError) else str(error)
        return refusal(request, status, message, {"Retry-After": "10"} if status == 429 else None)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        problem = error.errors()[0]
        is_json = problem["type"] != "json_invalid"
        field = ".".join(map(str, problem["loc"][1:])) if is_json else ""
        message = f"{field or 'the body'}: {problem['msg']}"
        status = 400 if request.scope["path"].startswith("/v1/") else 422
        return refusal(request, status, message, param=field or None)
