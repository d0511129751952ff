"""The `local:` team member."""

import asyncio
import threading
import weakref
from dataclasses import replace
from pathlib import Path
from typing import Literal

from handraise.models.base import Reply, Request
from handraise.models.budget import Need, Reserve, most_prompt_tokens
from handraise.models.local.engine import Engine, Weights


class LocalModel:
    """A hub model or a folder, loaded by the first request. Any thread and any event loop may use it."""

    def __init__(
        self,
        source: str,
        *,
        adapter: Path | None = None,
        device: str | None = None,
        dtype: Literal["float32", "bfloat16", "float16"] | None = None,
    ) -> None:
        self.name = f"local:{source}"
        self.source = source
        self._adapter, self._device, self._dtype = adapter, device, dtype
        self._lock = threading.Lock()
        self._engines: list[Engine] = []  # the last takes requests, unless it is retired like the rest
        weakref.finalize(self, _stop, self._engines)  # also runs at exit, when PyTorch must not be mid-pass

    async def reply(self, request: Request) -> Reply:
        with self._lock:
            if not self._engines or self._engines[-1].retired:
                self._engines[:] = [engine for engine in self._engines if engine.is_alive()]
                weights = Weights(self.source, self._adapter, self._device, self._dtype)
                self._engines.append(Engine(weights, after=tuple(self._engines)))
            future = self._engines[-1].submit(request)
        return await asyncio.wrap_future(future)

    async def reply_within(self, request: Request, reserve: Reserve) -> Reply:
        """Any reply may begin with a thought, which gets as much room as the day's caps leave."""
        least = request.max_tokens
        need = Need(most_prompt_tokens(request), least, least + request.reasoning_tokens)
        async with reserve(lambda: need) as reservation:
            reply = await self.reply(replace(request, reasoning_tokens=reservation.completion - least))
            reservation.used = (reply.prompt_tokens, reply.completion_tokens)
        if reservation.refusal and reservation.completion < need.most and reply.cut_off and not reply.text:
            raise reservation.refusal
        return reply

    def use_adapter(self, folder: Path | None) -> None:
        """Answer later requests with this PEFT LoRA folder, or with none. Earlier ones finish as they began.

        The weights are read afresh, so nothing remains of another adapter or of prompts cached under it.
        """
        with self._lock:
            if self._engines and (folder or self._adapter):
                self._engines[-1].retire()
            self._adapter = folder

    def untuned(self) -> "LocalModel":
        """Another copy in this process, with no adapter."""
        other = LocalModel(self.source, device=self._device, dtype=self._dtype)
        other.name = self.name
        return other

    def close(self) -> None:
        """Fail the open requests and free the weights. A later request loads them again."""
        with self._lock:
            _stop(self._engines)


def _stop(engines: list[Engine]) -> None:
    for engine in engines:
        engine.stop()
