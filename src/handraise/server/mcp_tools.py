"""The team's abilities as MCP tools. No call outlives its wait: what is unfinished comes back with an id."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from importlib.metadata import version
from typing import Annotated, Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from handraise.advice.types import Advice
from handraise.errors import HandraiseError, NotFoundError
from handraise.run.queue.submissions import Sender
from handraise.server.advising import CallerAdvice
from handraise.team.service import Service

INSTRUCTIONS = (
    "Handraise answers questions with a team of models, and passes those that it is unsure of to a person. "
    "A result whose status is `waiting` has no answer yet, and `provisional` is only a guess: go on with "
    "other work, and call `check_ticket` with its `id` later. Asking again does not make it quicker."
)
LONGEST_WAIT = 50
"""Clients commonly give up after a minute."""
ADVICE_KEPT = 256
Wait = Annotated[
    float | None, Field(ge=0, le=LONGEST_WAIT, description="Seconds to wait before giving up for now.")
]
Rows = Annotated[
    list[dict[str, Any]] | None, Field(description="The rows to choose among, if not the usual.")
]
Record = dict[str, Any]
KindName = Annotated[
    str | None, Field(description="number, math, choice, label, tags, json, text, code or open")
]
AnswerSchema = Annotated[Record | None, Field(description="The JSON Schema of the answer.")]
Messages = Annotated[list[Record] | None, Field(description="OpenAI chat messages, in place of `question`.")]
ChatTools = Annotated[list[Record] | None, Field(description="OpenAI tools. The answer may then call them.")]


class Tools:
    def __init__(self, service: Service) -> None:
        self._service, self._advising = service, CallerAdvice(service)
        self._advice: dict[str, asyncio.Task[Advice]] = {}
        """Advice that took longer than its call, under the id that the call gave for it."""

    async def ask(
        self,
        question: str | None = None,
        context: str | None = None,
        choices: list[str] | None = None,
        kind: KindName = None,
        hint: str | None = None,
        schema: AnswerSchema = None,
        messages: Messages = None,
        tools: ChatTools = None,
        wait: Wait = None,
    ) -> Record:
        """Ask a question. The answer comes with the probability that it is right, or else a ticket does."""
        asked = {"question": question, "context": context, "choices": choices, "kind": kind, "hint": hint}
        return await self._submit(asked | {"schema": schema, "messages": messages, "tools": tools}, wait)

    async def check(
        self,
        draft: Annotated[Any, Field(description="Your answer, or a call with its `name` and `arguments`.")],
        question: str | None = None,
        confidence: Annotated[float | None, Field(ge=0, le=1)] = None,
        context: str | None = None,
        kind: KindName = None,
        schema: AnswerSchema = None,
        messages: Messages = None,
        tools: ChatTools = None,
        wait: Wait = None,
    ) -> Record:
        """Have your own answer or call checked. Act only on the `answer`, which a person may have changed."""
        asked = {
            "question": question,
            "context": context,
            "kind": kind,
            "draft": draft,
            "confidence": confidence,
        }
        return await self._submit(asked | {"schema": schema, "messages": messages, "tools": tools}, wait)

    async def _submit(self, fields: dict[str, Any], wait: float | None) -> Record:
        with _told():
            id = await self._service.asubmit(fields, Sender(one_party=True))
            return (await self._service.wait(id, self._seconds(wait), is_poll=False)).as_record()

    async def check_ticket(
        self,
        ticket: Annotated[str, Field(description="The `id` or `ticket` of a result that was waiting.")],
        wait: Wait = 0,
    ) -> Record:
        """See whether a question or a request for advice that was waiting has its answer."""
        with _told():
            if ticket in self._advice:
                first = await self._bounded(ticket, wait)
                if first["id"] == ticket or first["status"] != "waiting":
                    return first
                ticket = first["id"]
            with suppress(NotFoundError):
                return (await self._service.wait(ticket, self._seconds(wait), caller="")).as_record()
            try:
                return await self._start(self._advising.current(ticket), None)
            except NotFoundError:
                raise NotFoundError(f"no question, ticket or advice has the id {ticket[:64]!r}") from None

    async def advise(
        self,
        request: str,
        require: Annotated[list[str] | None, Field(description="Hard constraints: `price <= 100`.")] = None,
        prefer: Annotated[list[str] | None, Field(description="Soft constraints.")] = None,
        catalog: Rows = None,
        wait: Wait = None,
    ) -> Record:
        """Recommend something for a person, with each of their constraints checked.

        If the status is `unsure`, put the question in `clarify` to the person, and call `clarify`.
        """
        work = self._advising.advise(request, require=require or (), prefer=prefer or (), catalog=catalog)
        with _told():
            return await self._start(work, wait)

    async def clarify(
        self,
        id: str,
        answer: Annotated[
            str | int, Field(description="An option, its number from 1, or the person's words.")
        ],
        wait: Wait = None,
    ) -> Record:
        """Give the person's answer to advice that was `unsure`. It brings new advice."""
        with _told():
            return await self._start(self._advising.clarify(id, answer), wait)

    async def decide(self, id: str, accepted: bool, reason: str = "", wait: Wait = None) -> Record:
        """Report that the person accepted advice, or why they rejected it. A rejection brings new advice."""
        with _told():
            return await self._start(self._advising.decide(id, accepted, reason), wait)

    async def _start(self, work: Coroutine[Any, Any, Advice], wait: float | None) -> Record:
        name = f"advising-{uuid.uuid4().hex[:12]}"
        self._advice[name] = asyncio.create_task(work)
        for old in [name for name, task in self._advice.items() if task.done()][:-ADVICE_KEPT]:
            del self._advice[old]
        return await self._bounded(name, wait)

    async def _bounded(self, name: str, wait: float | None) -> Record:
        done, _ = await asyncio.wait([task := self._advice[name]], timeout=self._seconds(wait))
        return task.result().as_record() if done else {"id": name, "status": "waiting", "working": True}

    def _seconds(self, wait: float | None) -> float:
        return min(self._service.settings.wait, LONGEST_WAIT) if wait is None else wait


def create_server(service: Service) -> MCPServer[None]:
    """The service runs for as long as the server does."""

    @asynccontextmanager
    async def lifespan(_: MCPServer[None]) -> AsyncIterator[None]:
        async with service.running():
            yield

    server = MCPServer(
        "handraise",
        instructions=INSTRUCTIONS,
        version=version("handraise"),
        lifespan=lifespan,
        log_level="WARNING",
    )
    tools = Tools(service)
    for tool in (tools.ask, tools.check, tools.check_ticket, tools.advise, tools.clarify, tools.decide):
        hints = ToolAnnotations(read_only_hint=tool == tools.check_ticket, destructive_hint=False)
        server.add_tool(tool, annotations=hints)
    return server


@contextmanager
def _told() -> Iterator[None]:
    """The SDK withholds the message of any other error."""
    try:
        yield
    except HandraiseError as error:
        raise ToolError(str(error)) from None
