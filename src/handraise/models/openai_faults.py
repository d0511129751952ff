"""Sorts what goes wrong in a call by what can be done about it."""

import json
import math
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from enum import Enum, auto

MAX_RETRY_AFTER = 60.0

_NO_CREDIT = re.compile(
    r"insufficient.(quota|balance|credit)|credit balance|billing.(hard|not)", re.IGNORECASE
)
_TOO_LONG = re.compile(
    r"context.(length|size|window|limit)|maximum model length|too long|too many (input )?tokens"
    r"|input token count|max(_\w+)?_tokens.{0,60}(too large|less than|at most|range|exceed|<=)",
    re.IGNORECASE,
)
_ABOUT_A_TOOL = re.compile(r"Invalid '[^']*tool")
"""OpenAI also says "too long" of a tool's name, a call's id and the list of tools."""


class Cause(Enum):
    UNREACHABLE = auto()
    SILENT = auto()
    BUSY = auto()
    BROKEN = auto()
    """A server error, or a reply that is not a completion."""
    REFUSED = auto()
    """The same request would be refused again."""
    NO_KEY = auto()
    NO_CREDIT = auto()


@dataclass(eq=False)
class Fault(Exception):
    cause: Cause
    detail: str
    """May hold the server's own words, so it is quoted before anyone sees it."""
    retry_after: float = 0.0

    @property
    def too_long(self) -> bool:
        """The server says that the prompt or the token limit is."""
        if self.cause not in (Cause.REFUSED, Cause.BROKEN) or _ABOUT_A_TOOL.search(self.detail):
            return False
        return self.detail.startswith("HTTP 413") or _TOO_LONG.search(self.detail) is not None


def status_fault(status: int, reply: bytes, wait: str) -> Fault:
    body: object = reply.decode(errors="replace").strip()
    with suppress(ValueError, RecursionError):
        body = json.loads(reply)
    body = body.get("error", body) if isinstance(body, dict) else body
    words = (
        [body.get(key) for key in ("message", "detail", "param", "code")] if isinstance(body, dict) else []
    )
    said = " ".join(str(word) for word in words if word and word != status) or str(body or "")
    if status == 401:
        cause = Cause.NO_KEY
    elif status == 402 or _NO_CREDIT.search(said):
        cause = Cause.NO_CREDIT
    elif status in (408, 409, 429, 502, 503, 504, 529):
        cause = Cause.BUSY
    else:
        cause = Cause.BROKEN if status >= 500 else Cause.REFUSED
    return Fault(cause, f"HTTP {status} {said}", retry_after(wait))


def retry_after(header: str) -> float:
    """The wait that a Retry-After header asks for, as seconds or as a date, within bounds."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
    return 0.0 if math.isnan(seconds) else min(max(seconds, 0.0), MAX_RETRY_AFTER)
