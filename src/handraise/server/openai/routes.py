"""/v1/chat/completions, /v1/responses and /v1/models."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from pydantic import BaseModel, Field

from handraise.run.queue.submissions import Sender
from handraise.server.access import Application, Caller, TheService
from handraise.server.errors import refuses
from handraise.server.openai.chat_format import ChatFormat
from handraise.server.openai.chat_request import ChatRequest
from handraise.server.openai.delivery import Delivery
from handraise.server.openai.options import HeaderOptions, Options, submission_id
from handraise.server.openai.reply import MODEL, Format
from handraise.server.openai.responses_format import ResponsesFormat
from handraise.server.openai.responses_request import ResponsesRequest
from handraise.server.rest import MISSING, REUSED, IdempotencyKey, owner
from handraise.server.rest_bodies import ResultOut
from handraise.team.service import Service

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"])
LISTED_MODEL = {"id": MODEL, "object": "model", "created": 0, "owned_by": "handraise"}
TEAM_SECONDS = 300
"""The team's own drafting is waited for like any model's, up to this limit."""
ReplyId = Annotated[
    str, Path(description="The `id` of the reply or of its error, or the header Handraise-Id.")
]
UNANSWERED = (
    refuses(424, "The question failed, and would fail again.")
    | refuses(425, "It waits for a person. Resume it, or retrieve it by its id.")
    | refuses(502, "The model is unavailable for now.")
)
CREATED = UNANSWERED | REUSED | refuses(400, "A parameter is wrong or unsupported. `param` names it.")


class OpenAIReply(BaseModel, extra="allow"):
    """OpenAI's own object, with one more field. With `stream` it comes as server-sent events."""

    id: str
    model: str = Field(
        description="`handraise`, or `handraise-waiting` if the content is the waiting message."
    )
    handraise: ResultOut


@dataclass(frozen=True, slots=True)
class Exchange:
    request: Request
    service: Service
    caller: Caller
    headers: Options

    async def create(
        self, body: ChatRequest | ResponsesRequest, format: Format, once: str | None
    ) -> Response:
        options, name = self.headers.overridden_by(body.handraise), owner(self.caller)
        resume = submission_id(options.resume or "") or None
        sender = Sender(name, body.end_user, once, resume, patient=False, one_party=self.caller.one_party)
        id = await body.submit(self.service, sender)
        delivery = Delivery(self.request, self.service, name, options, format, bool(body.stream))
        return await delivery.of(id, self.service.settings.wait, TEAM_SECONDS)

    async def retrieve(self, id: str, format: Format, stream: bool = False) -> Response:
        """Even an admin reads only its own here, since reading an approved call uses the approval up."""
        delivery = Delivery(
            self.request, self.service, owner(self.caller), self.headers, format, stream, is_poll=True
        )
        return await delivery.of(submission_id(id), 0)


async def _call(
    request: Request, service: TheService, caller: Application, headers: HeaderOptions
) -> Exchange:
    return Exchange(request, service, caller, headers)


TheCall = Annotated[Exchange, Depends(_call)]


@router.get("/models")
async def list_models(_: Application) -> dict[str, Any]:
    """The one model, `handraise`, for clients that ask first."""
    return {"object": "list", "data": [LISTED_MODEL]}


@router.get("/models/{name}", responses=refuses(404, "The name is another."))
async def get_model(name: Annotated[str, Path(description="`handraise`.")], _: Application) -> dict[str, Any]:
    """The same, by its name."""
    if name != MODEL:
        raise HTTPException(404, f"the only model is {MODEL!r}")
    return LISTED_MODEL


@router.post("/chat/completions", responses=CREATED, response_model=OpenAIReply)
async def create_completion(
    body: ChatRequest, call: TheCall, idempotency_key: IdempotencyKey = None
) -> Response:
    """The assistant's next message. The reply's `handraise` field has its status, confidence and ticket."""
    format = ChatFormat(streams_usage=bool(body.stream_options and body.stream_options.include_usage))
    return await call.create(body, format, idempotency_key)


@router.post("/responses", responses=CREATED, response_model=OpenAIReply)
async def create_response(
    body: ResponsesRequest, call: TheCall, idempotency_key: IdempotencyKey = None
) -> Response:
    """The same as a chat completion, in the shapes of the Responses API."""
    return await call.create(body, ResponsesFormat(body.echoed), idempotency_key)


@router.get("/chat/completions/{id}", responses=MISSING | UNANSWERED, response_model=OpenAIReply)
async def retrieve_completion(id: ReplyId, call: TheCall) -> Response:
    """An earlier completion, as it stands now."""
    return await call.retrieve(id, ChatFormat())


@router.get("/responses/{id}", responses=MISSING | UNANSWERED, response_model=OpenAIReply)
async def retrieve_response(
    id: ReplyId, call: TheCall, stream: Annotated[bool, Query(description="Send it as events.")] = False
) -> Response:
    """An earlier response, as it stands now."""
    return await call.retrieve(id, ResponsesFormat(), stream)
