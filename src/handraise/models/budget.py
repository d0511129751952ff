"""How a model that makes several calls for one reply keeps each of them under a cap."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from handraise.models.base import Reply, Request
from handraise.models.messages import json_size, size_of


class Need(NamedTuple):
    """The tokens of one call."""

    prompt: int
    least: int
    """With less room for its completion, the call is not made."""
    most: int


@dataclass(slots=True)
class Reservation:
    completion: int
    """The tokens that the call may write."""
    used: tuple[int, int] = (0, 0)
    """Of the prompt and the completion. The caller sets it."""
    refusal: Exception | None = None
    """To raise if the call got less than it wanted, and that was too little."""


Reserve = Callable[[Callable[[], Need]], AbstractAsyncContextManager[Reservation]]
"""Holds tokens during one call. It asks for the need again after a wait, since other calls may change it."""


@runtime_checkable
class ReservingModel(Protocol):
    async def reply_within(self, request: Request, reserve: Reserve) -> Reply: ...


@asynccontextmanager
async def unlimited(need: Callable[[], Need]) -> AsyncIterator[Reservation]:
    yield Reservation(need().most)


def most_prompt_tokens(request: Request) -> int:
    """Of its text, tools and schema. Images and audio are not counted."""
    described = json_size(dict(request.tools)) + json_size(dict(request.schema or {}))
    return sum(size_of(message) // 2 + 16 for message in request.messages) + described // 2
