"""The OpenAI-compatible door: /v1/chat/completions and /v1/models."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse, StreamingResponse

from handraise.errors import HandraiseError
from handraise.models.recorded import estimate_tokens
from handraise.run.queue.results import SubmissionResult
from handraise.run.queue.thread import told
from handraise.server.access import Application, TheService
from handraise.server.errors import openai_error
from handraise.server.openai_request import ChatRequest, UnsupportedError
from handraise.server.rest import IdempotencyKey, owner
from handraise.team.service import Service

router = APIRouter(prefix="/v1", tags=["OpenAI-compatible"])
MODEL = {"id": "handraise", "object": "model", "created": 0, "owned_by": "handraise"}
TEAM_SECONDS = 300
"""The team's own drafting is waited for like any model's, up to this limit."""
HEARTBEAT = 10
"""Seconds between the comments that keep a waiting stream open through proxies."""
CHUNK_CHARACTERS = 200


@router.get("/models")
async def models(_: Application) -> dict[str, Any]:
    return {"object": "list", "data": [MODEL]}


@router.get("/models/{name}")
async def model(name: str, _: Application) -> dict[str, Any]:
    if name != MODEL["id"]:
        raise HTTPException(404, f"the only model is {MODEL['id']!r}")
    return MODEL


@router.post("/chat/completions")
async def chat_completions(
    body: ChatRequest, caller: Application, service: TheService, idempotency_key: IdempotencyKey = None
) -> Response:
    """Answer the last user message. The reply's `handraise` field has its status, confidence and ticket."""
    try:
        fields = body.fields()
    except UnsupportedError as error:
        return JSONResponse(openai_error(400, str(error), error.param, error.code), 400)
    id = await asyncio.to_thread(
        service.submit,
        caller=owner(caller),
        idempotency_key=idempotency_key,
        patient=False,
        one_party=caller.one_party,
        **fields,
    )
    seconds = service.settings.wait if body.handraise.wait is None else body.handraise.wait
    head = {"id": f"chatcmpl-{id}", "created": int(time.time()), "model": MODEL["id"]}
    if body.stream:
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        events = _stream(service, id, seconds, head | {"object": "chat.completion.chunk"}, with_usage)
        return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})
    outcome = await service.wait(id, seconds, team=TEAM_SECONDS)
    if outcome.status == "failed":
        return JSONResponse(openai_error(502, outcome.error) | {"handraise": outcome.as_record()}, 502)
    message = {"role": "assistant", "content": _content(outcome), "refusal": None}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
    reply = {"object": "chat.completion", "choices": [choice], "usage": _usage(outcome)}
    return JSONResponse(head | reply | {"handraise": outcome.as_record()})


async def _stream(
    service: Service, id: str, seconds: float, head: dict[str, Any], with_usage: bool
) -> AsyncIterator[str]:
    """No text is sent before the gate has ruled, since a draft that is under way may yet be rejected."""

    def chunk(delta: dict[str, str], finish: str | None = None, **more: Any) -> str:
        return _event(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]} | more)

    waiting = asyncio.create_task(service.wait(id, seconds, team=TEAM_SECONDS))
    try:
        yield chunk({"role": "assistant", "content": ""})
        while not (await asyncio.wait([waiting], timeout=HEARTBEAT))[0]:
            yield ": waiting\n\n"
        outcome = waiting.result()
    except HandraiseError as error:
        yield _event(openai_error(502, told(error)))
        return
    finally:
        waiting.cancel()
    if outcome.status == "failed":
        yield _event(openai_error(502, outcome.error))
        return
    text = _content(outcome)
    for start in range(0, len(text), CHUNK_CHARACTERS):
        yield chunk({"content": text[start : start + CHUNK_CHARACTERS]})
    yield chunk({}, "stop", handraise=outcome.as_record())
    if with_usage:
        yield _event(head | {"choices": [], "usage": _usage(outcome), "handraise": outcome.as_record()})
    yield "data: [DONE]\n\n"


def _content(outcome: SubmissionResult) -> str:
    """A guess is never the content, or a client that ignores `handraise` would show it as right."""
    if outcome.status == "answered":
        return outcome.solution or ""
    if outcome.working:
        return f"This question is still being worked on. Its reference is {outcome.id}."
    return f"This question awaits review by a person. Its ticket is {outcome.ticket}."


def _usage(outcome: SubmissionResult) -> dict[str, int]:
    """The total is the whole team's. The delivered text is its completion, by estimate."""
    completion = min(outcome.tokens, estimate_tokens(outcome.solution or ""))
    return {
        "prompt_tokens": outcome.tokens - completion,
        "completion_tokens": completion,
        "total_tokens": outcome.tokens,
    }


def _event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"
