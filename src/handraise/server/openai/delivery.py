"""Waits for a submission, and sends what came of it: an answer, a wait or a failure."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from handraise.errors import HandraiseError
from handraise.questions.chat import TOOL
from handraise.run.queue.results import SubmissionResult
from handraise.run.queue.thread import told
from handraise.server.errors import FAILED_FOR_GOOD, openai_error, retry_header
from handraise.server.openai.options import Options
from handraise.server.openai.reply import Format, Outcome
from handraise.team.service import Service

READ_BY_PROGRAMS = ("label", "tags", "json", TOOL)
"""The kinds whose waits are errors by default, since a program would act on the waiting message."""
AWAITING_REVIEW, OUTAGE, CLIENT_LEFT = 425, 502, 499
HOLD_SECONDS = 25
"""For so long a stream holds its status back: more than the default wait, less than a proxy's patience."""
HEARTBEAT = 10
"""Seconds between the comments that keep it open after that."""


@dataclass(frozen=True, slots=True)
class Delivery:
    request: Request
    service: Service
    caller: str
    options: Options
    format: Format
    stream: bool = False
    is_poll: bool = False

    async def of(self, id: str, seconds: float, team: float = 0) -> Response:
        """No text is sent before the gate has ruled, since a draft that is under way may yet be rejected."""
        seconds = seconds if self.options.wait is None else self.options.wait
        waiting = self._waiting(id, seconds, team)
        leaving = asyncio.create_task(self._until_client_leaves())
        try:
            done, _ = await asyncio.wait(
                [waiting, leaving],
                timeout=HOLD_SECONDS if self.stream else None,
                return_when=asyncio.FIRST_COMPLETED,
            )
        finally:
            leaving.cancel()
            waiting.cancel()  # or it could use up an approval that nobody then receives
        if waiting in done:
            return self._response(waiting.result())
        if leaving in done:
            return Response(status_code=CLIENT_LEFT)
        rest = self._late_events(id, max(0, seconds - HOLD_SECONDS), max(0, team - HOLD_SECONDS))
        headers = {"Handraise-Id": id, "X-Accel-Buffering": "no"}
        return StreamingResponse(rest, headers=headers, media_type="text/event-stream")

    def _waiting(self, id: str, seconds: float, team: float) -> asyncio.Task[SubmissionResult]:
        return asyncio.create_task(
            self.service.wait(id, seconds, caller=self.caller, team=team, is_poll=self.is_poll)
        )

    async def _until_client_leaves(self) -> None:
        while (await self.request.receive())["type"] != "http.disconnect":
            pass

    def _response(self, result: SubmissionResult) -> Response:
        reply = Outcome(result, self.service.settings.waiting_message)
        headers = {"Handraise-Id": result.id, "Handraise-Status": result.status}
        headers |= {"Handraise-Ticket": result.ticket} if result.ticket else {}
        headers |= {"x-request-id": reply.id(self.format.id_prefix)}
        if status := self._error_status(result):
            body = {"error": _error(status, reply), "handraise": result.as_record()}
            return JSONResponse(body, status, headers | retry_header(status))
        if self.stream:
            events = "".join(self.format.events(reply))
            return Response(events, headers=headers, media_type="text/event-stream")
        return JSONResponse(self.format.whole(reply), headers=headers)

    async def _late_events(self, id: str, seconds: float, team: float) -> AsyncIterator[str]:
        """The status has gone out, so an error is an event."""
        waiting = self._waiting(id, seconds, team)
        try:
            while not waiting.done():
                yield ": waiting\n\n"
                await asyncio.wait([waiting], timeout=HEARTBEAT)
            reply = Outcome(waiting.result(), self.service.settings.waiting_message)
        except HandraiseError as error:
            yield self.format.error_event(openai_error(OUTAGE, told(error)))
            return
        finally:
            waiting.cancel()
        if status := self._error_status(reply.result):
            yield self.format.error_event(_error(status, reply))
        else:
            yield "".join(self.format.events(reply))

    def _error_status(self, result: SubmissionResult) -> int | None:
        if result.status == "failed":
            return OUTAGE if result.in_outage else FAILED_FOR_GOOD
        on_wait = self.options.on_wait or ("error" if result.kind in READ_BY_PROGRAMS else "message")
        return AWAITING_REVIEW if result.status == "waiting" and on_wait == "error" else None


def _error(status: int, reply: Outcome) -> dict[str, Any]:
    """A wait's message begins with the customer's words, since chat interfaces show it."""
    result = reply.result
    ticket = f", ticket {result.ticket}" if result.ticket else ""
    message = (
        f"{reply.content} (awaiting_review: id {result.id}{ticket})" if reply.is_waiting else result.error
    )
    return openai_error(status, message) | {"id": result.id, "ticket": result.ticket}
