"""Errors whose message is one line that a user can act on."""

import logging
from typing import Any

log = logging.getLogger("handraise")


class HandraiseError(Exception):
    """The base of every error that Handraise raises on purpose."""


class InputError(HandraiseError):
    """A file, a setting or an answer cannot be used as it is."""


class NotFoundError(InputError):
    """There is no such thing, or it is someone else's."""


class ConflictError(InputError):
    """An idempotency key came again with another question, or a text has been edited since it was read."""


class QuestionError(HandraiseError):
    """One question failed. The others go on, and the next run tries this one again."""


class TooLongError(QuestionError):
    """A prompt does not fit the model's context. The team may try a shorter one."""


class UnavailableError(HandraiseError):
    """Something that every question needs is missing, so the run stops: a key, a server, an extra."""


class RefusedError(UnavailableError):
    """No outage, so trying again soon cannot help: a wrong key or model name, or no credit."""


class BacklogError(UnavailableError):
    """Too many of a caller's requests wait for the team."""


class NotRunError(HandraiseError):
    """A function under `@team.approval` has not run. `result` has the ticket."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class WaitingError(NotRunError):
    """The call awaits a person. The same call, made again, takes their answer up."""


class RejectedError(NotRunError):
    """A person rejected the call. The message has their words."""
