"""/v1/chat/completions, /v1/responses and /v1/models."""

from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response

from handraise.run.queue.submissions import Sender
from handraise.server.access import Application, Caller, TheService
from handraise.server.openai.chat_format import ChatFormat
from handraise.server.openai.chat_request import ChatRequest
from handraise.server.openai.delivery import Delivery
from handraise.server.openai.options import HeaderOptions, Options, submission_id
from handraise.server.openai.reply import MODEL, Format
from handraise.server.openai.responses_format import ResponsesFormat
from handraise.server.openai.responses_request import ResponsesRequest
from handraise.server.rest import MISSING, IdempotencyKey, owner
from handraise.team.service import Service

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"])
LISTED_MODEL = {"id": MODEL, "object": "model", "created": 0, "owned_by": "handraise"}
TEAM_SECONDS = 300
"""The team's own drafting is waited for like any model's, up to this limit."""
UNANSWERED: dict[int | str, dict[str, Any]] = {
    424: {"description": "The question failed, and would fail again."},
    425: {"description": "It waits for a person. Resume it, or retrieve it by its id."},
    502: {"description": "The model is unavailable for now."},
}


@router.get("/models")
async def models(_: Application) -> dict[str, Any]:
    return {"object": "list", "data": [LISTED_MODEL]}


@router.get("/models/{name}")
async def model(name: str, _: Application) -> dict[str, Any]:
    if name != MODEL:
        raise HTTPException(404, f"the only model is {MODEL!r}")
    return LISTED_MODEL


@router.post("/chat/completions", responses=UNANSWERED)
async def create_completion(
    body: ChatRequest,
    request: Request,
    caller: Application,
    service: TheService,
    options: HeaderOptions,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """The assistant's next message. The reply's `handraise` field has its status, confidence and ticket."""
    format = ChatFormat(streams_usage=bool(body.stream_options and body.stream_options.include_usage))
    return await _create(body, request, caller, service, options, idempotency_key, format)


@router.post("/responses", responses=UNANSWERED)
async def create_response(
    body: ResponsesRequest,
    request: Request,
    caller: Application,
    service: TheService,
    options: HeaderOptions,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """The same as a chat completion, in the shapes of the Responses API."""
    format = ResponsesFormat(body.echoed)
    return await _create(body, request, caller, service, options, idempotency_key, format)


@router.get("/chat/completions/{id}", responses=MISSING | UNANSWERED)
async def retrieve_completion(
    id: str, request: Request, caller: Application, service: TheService, options: HeaderOptions
) -> Response:
    """An earlier completion, as it stands now."""
    return await Delivery(request, service, owner(caller), options, ChatFormat()).of(submission_id(id), 0)


@router.get("/responses/{id}", responses=MISSING | UNANSWERED)
async def retrieve_response(
    id: str,
    request: Request,
    caller: Application,
    service: TheService,
    options: HeaderOptions,
    stream: bool = False,
) -> Response:
    """An earlier response, as it stands now."""
    delivery = Delivery(request, service, owner(caller), options, ResponsesFormat(), stream)
    return await delivery.of(submission_id(id), 0)


async def _create(
    body: ChatRequest | ResponsesRequest,
    request: Request,
    caller: Caller,
    service: Service,
    headers: Options,
    idempotency_key: str | None,
    format: Format,
) -> Response:
    options = headers.overridden_by(body.handraise)
    resume = submission_id(options.resume or "") or None
    sender = Sender(
        owner(caller), body.end_user, idempotency_key, resume, patient=False, one_party=caller.one_party
    )
    id = await body.submit(service, sender)
    delivery = Delivery(request, service, sender.caller, options, format, bool(body.stream))
    return await delivery.of(id, service.settings.wait, TEAM_SECONDS)
