"""Stored work. Every reply is kept under its request, so methods share drafts and runs resume."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray
from pydantic import TypeAdapter

from handraise.errors import UnavailableError
from handraise.models.base import Model, Reply, Request
from handraise.models.encoder import Encoder
from handraise.questions.types import digest
from handraise.store.cache import FileCache
from handraise.store.database import Database

_TIMED_REPLY = TypeAdapter(tuple[Reply, float])


@dataclass(slots=True)
class ModelUsage:
    prompt_tokens: int = 0
    completion_tokens: int = 0
    calls: int = 0
    seconds: float = 0.0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


_COUNTING: ContextVar[ModelUsage | None] = ContextVar("usage", default=None)


@contextmanager
def counted() -> Iterator[ModelUsage]:
    """Counts the replies given inside. A stored reply counts as it did when it was written."""
    token = _COUNTING.set(usage := ModelUsage())
    try:
        yield usage
    finally:
        _COUNTING.reset(token)


def count(reply: Reply, seconds: float = 0.0) -> Reply:
    if usage := _COUNTING.get():
        usage.prompt_tokens += reply.prompt_tokens
        usage.completion_tokens += reply.completion_tokens
        usage.calls += 1
        usage.seconds += seconds
    return reply


class Work:
    """A folder that one evaluation at a time may use."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.database = Database(self.folder)
        """Counts the day's spending, for the caps."""
        self._owner = FileLock(self.folder / "evaluation.lock", blocking=False, thread_local=False)
        try:
            self._owner.acquire()
        except Timeout:
            raise UnavailableError(f"another evaluation is using {folder}") from None
        self.homes = self.folder / ".handraise-homes"
        shutil.rmtree(self.homes, ignore_errors=True)  # those of a run that was killed
        self.homes.mkdir()
        self._kept = FileCache(self.folder / "work.db")
        self.get, self.keep = self._kept.get, self._kept.keep
        self._calls, self._clock, self._ticked = 0, 0.0, 0.0

    def close(self) -> None:
        self._kept.close()
        self.database.close()
        self._owner.release()

    async def reply(self, model: Model, version: str, request: Request) -> Reply:
        sampling = (request.max_tokens, request.temperature, request.seed, request.allowed, request.score)
        forms = filter(None, (request.schema, request.tools, request.options))
        key = digest(model.name, version, request.messages, sampling, *forms)
        if (kept := self.get(key)) is None:
            began = self._tick(+1)
            try:
                reply = await model.reply(request)
            finally:
                seconds = self._tick(-1) - began
            kept = self.keep(key, _TIMED_REPLY.dump_json((_encodable(reply), seconds)))
        return count(*_TIMED_REPLY.validate_json(kept))

    def _tick(self, change: int) -> float:
        """A clock that runs slower the more calls are under way, so that their times add up to the wall's."""
        now = time.monotonic()
        self._clock += (now - self._ticked) / self._calls if self._calls else 0
        self._calls, self._ticked = self._calls + change, now
        return self._clock


def _encodable(reply: Reply) -> Reply:
    """JSON holds neither half of a character nor an infinite number."""
    logprobs = tuple(max(logprob, -1e4) for logprob in reply.logprobs)
    return replace(reply, text=reply.text.encode(errors="replace").decode(), logprobs=logprobs)


@dataclass(slots=True)
class KeptModel:
    name: str
    model: Model
    work: Work
    version: str = ""
    """Tells apart the weights that go by one name."""

    async def reply(self, request: Request) -> Reply:
        return await self.work.reply(self.model, self.version, request)


class KeptEncoder(Encoder):
    def __init__(self, source: str, work: Work) -> None:
        super().__init__(source)
        self._work = work

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        keys = {text: digest("embedding", self.key, text) for text in texts}
        vectors = {text: kept for text, key in keys.items() if (kept := self._work.get(key))}
        if missing := [text for text in keys if text not in vectors]:
            for text, vector in zip(missing, super().encode(missing), strict=True):
                vectors[text] = self._work.keep(keys[text], vector.tobytes())
        return (
            np.array([np.frombuffer(vectors[text], np.float32) for text in texts])
            if texts
            else super().encode([])
        )
