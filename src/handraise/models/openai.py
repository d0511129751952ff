"""A team member behind a chat API. It works in OpenAI's shapes, which a provider may translate."""

import asyncio
import json
import random
from collections import Counter
from collections.abc import AsyncIterator, Set
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from handraise.errors import (
    HandraiseError,
    InputError,
    QuestionError,
    RefusedError,
    TooLongError,
    UnavailableError,
)
from handraise.models.base import FILTERED, Reply, Request
from handraise.models.budget import Need, Reserve, most_prompt_tokens, unlimited
from handraise.models.openai_cuts import CutDetector, padded
from handraise.models.openai_endpoint import Endpoint
from handraise.models.openai_faults import Cause, Fault, fault_inside
from handraise.models.openai_quirks import (
    KnownQuirks,
    Quirk,
    explain,
    limit_field,
    request_body,
)
from handraise.models.openai_replies import Completion
from handraise.models.providers import PROVIDERS
from handraise.models.providers.base import MALFORMED
from handraise.models.recorded import estimate_tokens
from handraise.models.thinking import REASONING_ROOM, closes_a_thought
from handraise.models.vllm import NoReplyError, ServedAdapter, Vllm
from handraise.questions.types import Question

if TYPE_CHECKING:
    from aiohttp import ClientSession

FIRST_BACKOFF = 0.25
"""Seconds. It doubles with each failure of a call."""

_TRIES = {Cause.UNREACHABLE: 5, Cause.SILENT: 5, Cause.BUSY: 8, Cause.BROKEN: 8}
_REFUSALS = (Cause.REFUSED, Cause.FILTERED)
_TIMEOUTS_BEFORE_FIRST_REPLY = 3
_BROKEN_CALLS_IN_A_ROW = 8
_LOADS_IN_A_ROW = 3
_PROBE = Request(({"role": "user", "content": "Say OK."},), Question("Say OK."), max_tokens=16)
_PROBE_WITH_ROOM = replace(_PROBE, max_tokens=1024)


@dataclass
class _Session:
    """What belongs to one event loop."""

    client: "ClientSession"
    slots: asyncio.Semaphore
    users: int = 0
    closing: bool = False


@dataclass
class _Calls:
    """The calls that one reply takes, and their tokens."""

    client: "ClientSession"
    reserve: Reserve
    prompt_tokens: int = 0
    completion_tokens: int = 0


class OpenAIModel:
    def __init__(
        self,
        model: str,
        base_url: str | None = None,
        *,
        provider: str = "openai",
        api_key: str | None = None,
        concurrency: int = 16,
        timeout: float = 120,
        adapter_dir: str | None = None,
    ) -> None:
        if not model.strip():
            raise InputError(f"the model has no name; write {provider}:NAME or {provider}:NAME@URL")
        if concurrency < 1 or timeout <= 0:
            raise InputError("a model's concurrency and timeout must be above 0")
        self._endpoint = Endpoint(base_url, api_key, PROVIDERS[provider]())
        self.name = f"{provider}:{model}@{self._endpoint.url}" if base_url else f"{provider}:{model}"
        self.concurrency = concurrency
        self.timeout = timeout
        may_be_vllm = base_url and provider == "openai"
        self.server = Vllm(model, self._endpoint, timeout, adapter_dir) if may_be_vllm else None
        """For adapters. Whether it really is vLLM shows when one is needed."""
        self.adapter: ServedAdapter | None = None
        """Answers later requests. It is loaded whenever the server turns out to lack it."""
        self._model = model
        self._sessions: dict[asyncio.AbstractEventLoop, _Session] = {}
        self._quirks = KnownQuirks(self._endpoint.provider.quirks)
        self._cuts = CutDetector()
        self._template_known = False
        self._longest_reasoning = 0
        """The most tokens in a completion with reasoning, which some servers do not hold to the limit."""
        self._replies = 0
        self._timeouts = 0
        self._failed_in_a_row = 0

    async def reply(self, request: Request) -> Reply:
        return await self.reply_within(request, unlimited)

    async def reply_within(self, request: Request, reserve: Reserve) -> Reply:
        async with self._slot() as client:
            calls = _Calls(client, reserve)
            try:
                reply = await self._sample(calls, request)
            except Fault as fault:
                if not await self._is_filtered(calls, fault):
                    raise await self._verdict(calls, request, fault) from None
                reply = Reply("", signals={FILTERED: 1.0})
        return replace(reply, prompt_tokens=calls.prompt_tokens, completion_tokens=calls.completion_tokens)

    async def aclose(self) -> None:
        """Close this loop's connections once the calls in progress end. A later call opens new ones."""
        loop = asyncio.get_running_loop()
        if session := self._sessions.get(loop):
            session.closing = True
            if not session.users:
                await self._sessions.pop(loop).client.close()

    @asynccontextmanager
    async def _slot(self) -> AsyncIterator["ClientSession"]:
        """A call keeps its slot while it backs off, so that a struggling server gets less traffic."""
        loop = asyncio.get_running_loop()
        if loop not in self._sessions:
            for ended in filter(lambda each: each.is_closed(), list(self._sessions)):
                self._sessions.pop(ended, None)
            self._sessions[loop] = _Session(self._endpoint.connect(), asyncio.Semaphore(self.concurrency))
        session = self._sessions[loop]
        session.users += 1
        try:
            async with session.slots:
                yield session.client
        finally:
            session.users -= 1
            if session.closing:
                await self.aclose()

    async def _sample(self, calls: _Calls, request: Request) -> Reply:
        """One reply, asked for again if it is of no use and shows how to ask better.

        The model may have spent its limit on reasoning, or the server may be able to restrict its replies.
        """
        completion, quirks = await self._retrying(calls, request)
        checks = _Calls(calls.client, calls.reserve)  # which reply needs one is chance, so none pays for it
        await self._check_read_whole(checks, request, completion.tokens[0])
        if completion.may_be_thought and not self._template_known:
            await self._learn_template(checks)
        known = self._quirks.of(request)
        reply = completion.reply(request, known)
        if known <= quirks:
            return reply
        sent, better = request_body(request, quirks), request_body(request, quirks | known)
        strayed = better.keys() & {"structured_outputs", "grammar"} and reply.text not in request.allowed
        if sent == better or not (reply.cut_off or strayed):
            return reply
        completion, _ = await self._retrying(calls, request)
        return completion.reply(request, self._quirks.of(request))

    async def _check_read_whole(self, calls: _Calls, request: Request, tokens: int) -> None:
        if not self._cuts.doubts(request, tokens):
            return
        try:
            longer, _ = await self._retrying(calls, padded(request))
        except Fault as fault:
            if fault.too_long:  # a server that says so cuts nothing
                return
            raise
        if longer.tokens[0] == tokens:
            raise TooLongError(f"{self.name}: the prompt is too long; the server read only {tokens} tokens")
        self._cuts.read_whole(request, tokens)

    async def _learn_template(self, calls: _Calls) -> None:
        """If the chat template opens a thought, even the simplest reply closes one, or does not end."""
        if Quirk.TEMPLATE_OPENS_THOUGHT not in self._quirks.general:
            probe, _ = await self._retrying(calls, _PROBE_WITH_ROOM)
            if probe.may_be_thought or closes_a_thought(probe.content):
                self._quirks.general |= {Quirk.REASONS, Quirk.TEMPLATE_OPENS_THOUGHT}
        self._template_known = True

    async def _retrying(self, calls: _Calls, request: Request) -> tuple[Completion, set[Quirk]]:
        failures: Counter[Cause] = Counter()
        replies = self._replies
        while True:
            try:
                return await self._negotiate(calls, request)
            except Fault as fault:
                if fault.status == 429 and fault.retry_after and replies < self._replies:
                    failures[fault.cause] = 0  # others get through, so it only waits its turn
                replies = self._replies
                failures[fault.cause] += 1
                self._timeouts += fault.cause is Cause.SILENT
                is_final = self._never_up(fault) or fault.too_long
                if is_final or failures[fault.cause] >= _TRIES.get(fault.cause, 1):
                    raise
                backoff = FIRST_BACKOFF * 2 ** min(failures.total() - 1, 6)
                await asyncio.sleep(max(fault.retry_after, backoff * random.uniform(0.5, 1)))

    async def _negotiate(self, calls: _Calls, request: Request) -> tuple[Completion, set[Quirk]]:
        """Change the request until it is accepted. A supposed quirk is kept only once it has worked."""
        quirks = self._quirks.of(request)
        while True:
            try:
                completion = await self._reserving(calls, request, quirks)
                break
            except Fault as fault:
                quirk = explain(fault, request, quirks)
                if (
                    quirk is None
                    and not self._replies
                    and (fault.cause, fault.status) == (Cause.REFUSED, 403)
                ):
                    quirk = Quirk.NO_LOGPROBS  # some forbid them without saying so
                if quirk is None or quirk in quirks:
                    raise
                quirks.add(quirk)
        self._quirks.general |= completion.quirks()
        self._quirks.accepted(request, quirks)
        self._replies, self._failed_in_a_row = self._replies + 1, 0
        return completion, quirks

    async def _reserving(self, calls: _Calls, request: Request, quirks: Set[Quirk]) -> Completion:
        """One call, whose limit is lowered to what the day's caps leave."""
        body, field = request_body(request, quirks), limit_field(request, quirks)
        prompt, limit = most_prompt_tokens(request), body[field]

        def need() -> Need:
            least = max(request.max_tokens, self._longest_reasoning)
            may_reason = Quirk.REASONS in self._quirks.of(request) or not self._replies
            return Need(prompt, least, max(least, limit, request.max_tokens + may_reason * REASONING_ROOM))

        async with calls.reserve(need) as reservation:
            completion = await self._complete(
                calls.client, body | {field: min(limit, reservation.completion)}
            )
            read, written = completion.tokens
            reservation.used = (
                (read, written) if read or written else (prompt, estimate_tokens(completion.content))
            )
            calls.prompt_tokens += read
            calls.completion_tokens += written
            if Quirk.REASONS in completion.quirks():
                self._longest_reasoning = max(self._longest_reasoning, written)
        if completion.broke_off:
            raise fault_inside(completion.model_dump_json().encode(), "the server broke off its reply")
        if completion.cut_off and reservation.completion < limit and reservation.refusal:
            raise reservation.refusal
        return completion

    async def _complete(self, client: "ClientSession", body: dict[str, Any]) -> Completion:
        if not (self.server and (adapter := self.adapter)):
            return await self._post(client, self._model, body)
        for _ in range(_LOADS_IN_A_ROW):
            loads = adapter.loads
            try:
                return await self._post(client, adapter.name, body)
            except Fault as fault:
                if fault.status != 404:
                    raise
            try:
                await asyncio.to_thread(self.server.load, adapter, loads)
            except NoReplyError:
                raise Fault(Cause.BUSY, "the server did not answer the call to load the adapter") from None
        raise Fault(Cause.BUSY, "the server keeps losing the adapter")

    async def _post(self, client: "ClientSession", model: str, body: dict[str, Any]) -> Completion:
        provider, sent = self._endpoint.provider, self._encoded({**body, "model": model})
        try:
            async with asyncio.timeout(self.timeout):
                raw = await self._endpoint.post(client, provider.chat_url(self._endpoint.url, model), sent)
        except TimeoutError:
            raise Fault(Cause.SILENT, f"no reply within {self.timeout:g} s") from None
        try:
            return provider.completion(raw)
        except MALFORMED:
            raise fault_inside(raw, "the reply is not a chat completion") from None

    def _encoded(self, body: dict[str, Any]) -> bytes:
        try:
            return json.dumps(self._endpoint.provider.request(body), ensure_ascii=False).encode()
        except UnicodeEncodeError:
            problem = "the prompt holds half of a character"
        except QuestionError as error:
            problem = str(error)
        except MALFORMED as error:
            problem = f"the messages, tools or options are not in OpenAI's shapes ({error!r:.80})"
        raise QuestionError(f"{self.name}: {problem}")

    def _never_up(self, fault: Fault) -> bool:
        keeps_silent = fault.cause is Cause.SILENT and self._timeouts >= _TIMEOUTS_BEFORE_FIRST_REPLY
        return not self._replies and (fault.cause is Cause.UNREACHABLE or keeps_silent)

    async def _verdict(self, calls: _Calls, request: Request, fault: Fault) -> HandraiseError:
        """Whether a call that is given up fails its own question or stops the run."""
        detail = self._endpoint.quote(fault.detail)
        key_advice = f"set its key in {self._endpoint.key_source}"
        if fault.cause is Cause.NO_KEY:
            return RefusedError(f"{self.name}: the key is missing or wrong (HTTP 401); {key_advice}")
        may_quote = request.verbatim or request.tools  # a refusal can quote a caller's "insufficient balance"
        if fault.cause is Cause.NO_CREDIT and (not may_quote or await self._fails_anything(calls, fault)):
            return RefusedError(f"{self.name}: the quota or credit is used up ({detail})")
        if fault.too_long:
            return TooLongError(f"{self.name}: the prompt or the token limit is too long ({detail})")
        self._failed_in_a_row += 1
        may_be_outage = fault.cause is not Cause.BROKEN or self._failed_in_a_row >= _BROKEN_CALLS_IN_A_ROW
        if self._never_up(fault) or (may_be_outage and await self._fails_anything(calls, fault)):
            if fault.cause in _REFUSALS:
                return RefusedError(
                    f"{self.name}: {detail}; check the model's name and URL, and {key_advice}"
                )
            return UnavailableError(f"{self.name}: {detail}")
        return QuestionError(f"{self.name}: {detail}")

    async def _is_filtered(self, calls: _Calls, fault: Fault) -> bool:
        """A filter that stops even a harmless prompt would send every question to a person."""
        return fault.cause is Cause.FILTERED and bool(
            self._replies or not await self._fails_anything(calls, fault)
        )

    async def _fails_anything(self, calls: _Calls, fault: Fault) -> bool:
        """Servers word their faults in too many ways to tell whose they are, so try a harmless prompt."""
        try:
            await self._negotiate(calls, _PROBE)
        except Fault as again:
            return (again.cause in _REFUSALS) == (fault.cause in _REFUSALS)
        return False
