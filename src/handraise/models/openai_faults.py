"""Sorts what goes wrong in a call by what can be done about it."""

import json
import math
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from enum import Enum, auto
from typing import Any

MAX_RETRY_AFTER = 60.0
_MOST_READ = 100_000
"""Characters of an error."""

_NO_CREDIT = re.compile(
    r"insufficient.(quota|balance|credit)|credit.balance|billing.(hard|not)"
    r"|(spend|usage)_limit|API usage limit",
    re.IGNORECASE,
)
_DAILY_QUOTA = re.compile(r'"quotaId": ?"\w*PerDay')
"""Nothing else in Gemini's error tells a day's quota from a minute's."""
_FILTERED = re.compile(
    r"content.(filter|management.policy|exists.risk)|policy.?violation|(bio|cyber)_policy|was flagged"
    r"|data_inspection_failed",
    re.IGNORECASE,
)
_TOO_LARGE = re.compile("request.too.large", re.IGNORECASE)
"""Than a whole minute's allowance of tokens, so that no wait would help."""
_TOO_LONG = re.compile(
    r"context.(length|size|window|limit)|maximum model length|too long|too many (input )?tokens"
    r"|input token(s exceeded| count)"
    r"|max(_\w+|imum)?.tokens.{0,60}(too large|less than|at most|range|exceed|<=|maximum allowed)",
    re.IGNORECASE,
)
_ABOUT_A_TOOL = re.compile(r"Invalid '[^']*tool")
"""OpenAI also says "too long" of a tool's name, a call's id and the list of tools."""
_WAIT = re.compile(r"(?:retry|try again)[^\d.]{0,20}((?:\d{1,9}(?:\.\d+)? ?[a-z]* ?){1,3})", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "mil": 0.001, "": 1, "m": 60, "h": 3600}


class Cause(Enum):
    UNREACHABLE = auto()
    SILENT = auto()
    BUSY = auto()
    BROKEN = auto()
    """A server error, or a reply that is not a completion."""
    REFUSED = auto()
    """The same request would be refused again."""
    FILTERED = auto()
    """By a content filter."""
    NO_KEY = auto()
    NO_CREDIT = auto()


@dataclass(eq=False)
class Fault(Exception):
    cause: Cause
    detail: str
    """May hold the server's own words, so it is quoted before anyone sees it."""
    retry_after: float = 0.0
    status: int | None = None

    @property
    def too_large(self) -> bool:
        """For what the server or the account takes at once, though the context may hold it."""
        return self.cause is Cause.REFUSED and (self.status == 413 or bool(_TOO_LARGE.search(self.detail)))

    @property
    def too_long(self) -> bool:
        """The server says that the prompt or the token limit is."""
        if self.cause not in (Cause.REFUSED, Cause.BROKEN) or _ABOUT_A_TOOL.search(self.detail):
            return False
        return self.too_large or bool(_TOO_LONG.search(self.detail))


def status_fault(status: int, reply: bytes, wait: str = "") -> Fault:
    """`wait` is the Retry-After header."""
    text = reply.decode(errors="replace").strip()
    return _fault(status, _error_in(text), text[:_MOST_READ], wait)


def fault_inside(reply: bytes, otherwise: str) -> Fault:
    """Of a 200 that is no whole completion. A gateway sends its status before its provider has answered."""
    text = reply.decode(errors="replace")
    error = _error_in(text)
    if not (isinstance(error, dict) and _words(error)):
        return Fault(Cause.BROKEN, otherwise)
    code = str(error.get("code"))
    return _fault(int(code) if re.fullmatch(r"[45]\d\d", code) else None, error, text[:_MOST_READ], "")


def _fault(status: int | None, error: object, text: str, wait: str) -> Fault:
    said = (_words(error, but=status) or str(error or ""))[:_MOST_READ]
    coded = f"{said} {error.get('type')}" if isinstance(error, dict) else said
    if status == 401:
        cause = Cause.NO_KEY
    elif status == 402 and wait:  # OpenRouter holds credit for the calls in progress
        cause = Cause.BUSY
    elif status == 402 or _NO_CREDIT.search(coded) or _DAILY_QUOTA.search(text):
        cause = Cause.NO_CREDIT
    elif status in (None, 400, 403, 422, 451) and _FILTERED.search(coded):
        cause = Cause.FILTERED
    elif status in (408, 409, 429, 502, 503, 504, 529) and not _TOO_LARGE.search(said):
        cause = Cause.BUSY
    else:
        cause = Cause.BROKEN if status is None or status >= 500 else Cause.REFUSED
    detail = f"HTTP {status} {said}" if status else f"the reply is an error: {said}"
    return Fault(cause, detail, retry_after(wait) or wait_in(text), status)


def _error_in(text: str) -> object:
    """The error in a body, or else all of it."""
    body: Any = text
    with suppress(ValueError, RecursionError):
        body = json.loads(text)
    match body:
        case {"error": error} | [{"error": error}, *_] | {"choices": [{"error": error}, *_]} if error:
            return error if isinstance(error, dict) else {"message": error}
    return body


def _words(error: object, but: int | None = None) -> str:
    """With those of the provider behind it, which OpenRouter passes on as `raw`."""
    if not isinstance(error, dict):
        return ""
    words = [error.get(key) for key in ("message", "Message", "detail", "param", "code")]
    match error:
        case {"metadata": {"raw": raw}} if raw:
            inner = _error_in(raw if isinstance(raw, str) else json.dumps(raw))
            words.append(f"({_words(inner, but) or inner})")
    return " ".join(str(word) for word in words if word and word != but)


def retry_after(header: str) -> float:
    """The wait that a Retry-After header asks for, as seconds or as a date, within bounds."""
    seconds = 0.0
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(header)
        seconds = mktime_tz(date) - time.time() if date else float(header)
    return 0.0 if math.isnan(seconds) else min(max(seconds, 0.0), MAX_RETRY_AFTER)


def wait_in(text: str) -> float:
    """The longest wait that an error names, as in "try again in 1m2.5s" or `"retryDelay": "14s"`."""
    waits = (re.findall(r"(\d+(?:\.\d+)?) ?(ms|mil|m|h)?", wait.lower()) for wait in _WAIT.findall(text))
    seconds = (sum(float(count) * _SECONDS[unit] for count, unit in parts) for parts in waits)
    return min(max(seconds, default=0.0), MAX_RETRY_AFTER)
