"""What every request passes before any route sees it. Whatever is not listed as public needs a token."""

import asyncio
import ipaddress
import math
import re
from collections import Counter

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from handraise.errors import UnavailableError
from handraise.run.queue.thread import told
from handraise.server.access import NEEDS_TOKEN, READS, identify
from handraise.server.errors import refusal
from handraise.server.limits import Rate, nesting
from handraise.server.spans import hide_query
from handraise.server.tokens import Tokens
from handraise.settings.service import ServiceSettings

PUBLIC = re.compile(r"/(health|sign-in|favicon\.ico|static/.+)")
HOST = re.compile(r"([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?", re.ASCII)
UPLOADS = ("/ask/uploads", "/advice/catalogues")
"""These take `max_upload`, and are spooled to disk as they come."""
FORMS = ("multipart/form-data", "application/x-www-form-urlencoded")
STRANGERS_A_MINUTE = 600
STRANGERS_BODY = 4096
BODY_SECONDS = 60
HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "permissions-policy": "camera=(), microphone=(), geolocation=()",
}


def is_secure(request: Request, settings: ServiceSettings) -> bool:
    """Whether the browser speaks TLS, though a proxy may have ended it."""
    url = settings.url
    by_proxy = url is not None and url.scheme == "https" and url.host == request.url.hostname
    return by_proxy or request.url.scheme == "https"


class Guard:
    def __init__(self, app: ASGIApp, settings: ServiceSettings, tokens: Tokens) -> None:
        self._app, self._settings, self._tokens = app, settings, tokens
        self._names = {"localhost", settings.host.lower(), settings.url and settings.url.host}
        self._callers, self._strangers = Rate(settings.rate), Rate(STRANGERS_A_MINUTE)
        self._open = Counter[str]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        hide_query(scope)
        request, name = Request(scope, receive), None
        request.state.caller, request.state.csrf = None, ""
        headers = HEADERS | {"cache-control": "no-cache" if scope["path"][:8] == "/static/" else "no-store"}

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = {key for key, _ in message["headers"]}
                added = [(k.encode(), v.encode()) for k, v in headers.items() if k.encode() not in own]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        try:
            self._check_host(request)
            if is_secure(request, self._settings):
                headers["strict-transport-security"] = "max-age=31536000"
            name = await self._admit(request)
            await self._app(scope, await self._checked_body(request), send_with_headers)
        except HTTPException as error:
            response = refusal(request, error.status_code, error.detail, error.headers)
            await response(scope, receive, send_with_headers)
        except ClientDisconnect:
            pass
        finally:
            if name:
                self._open[name] -= 1
        return None

    def _check_host(self, request: Request) -> None:
        """A name that we do not know may be another site's, rebound to this address."""
        host = HOST.fullmatch(request.headers.get("host", "localhost").lower())
        try:
            if not host or host[1] not in self._names:
                ipaddress.ip_address(host[1].strip("[]") if host else "")
        except ValueError:
            raise HTTPException(400, "unknown host name; start `serve` with --url to allow one") from None

    async def _admit(self, request: Request) -> str | None:
        """Gives the name under which the request is counted while it is open."""
        path, reads = request.scope["path"], request.method in READS
        if not reads and self._is_cross_site(request):
            raise HTTPException(403, "a request from another site is refused")
        if not path.startswith("/static/"):
            await self._identify(request)
        public, caller = PUBLIC.fullmatch(path), request.state.caller
        if public and reads:
            return None
        if caller is None:
            _within(self._strangers.wait(request.client.host if request.client else ""), "without a token")
            if not public:
                raise HTTPException(401, NEEDS_TOKEN, {"WWW-Authenticate": "Bearer"})
            return None
        most = self._settings.max_open
        _within(self._open[caller.name] >= most, f"at once; a token may have {most:,} open")
        _within(self._callers.wait(caller.name), f"in a minute; a token may make {self._settings.rate:,}")
        self._open[caller.name] += 1
        return str(caller.name)

    async def _identify(self, request: Request) -> None:
        """A file on this machine answers sooner than a thread starts. A server may keep the loop waiting."""
        try:
            if self._tokens.are_remote:
                await asyncio.to_thread(identify, request, self._tokens)
            else:
                identify(request, self._tokens)
        except UnavailableError as error:
            raise HTTPException(503, told(error)) from None

    def _is_cross_site(self, request: Request) -> bool:
        if site := request.headers.get("sec-fetch-site"):
            return site not in ("same-origin", "none")
        origin = request.headers.get("origin")
        own = (request.headers.get("host"), self._settings.address.partition("://")[2])
        return origin is not None and origin.partition("://")[2] not in own

    async def _checked_body(self, request: Request) -> Receive:
        settings, caller = self._settings, request.state.caller
        form = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        is_upload = caller and form == "multipart/form-data" and request.scope["path"] in UPLOADS
        limit = settings.max_upload if is_upload else settings.max_body if caller else STRANGERS_BODY
        too_large = HTTPException(413, f"this request's body may have {limit:,} bytes at most")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await request.receive()
            if (size := size + len(message.get("body", b""))) > limit:
                raise too_large
            return message

        if is_upload or request.method in READS:
            return counted
        try:
            async with asyncio.timeout(BODY_SECONDS):
                body = await Request(request.scope, counted).body()
        except TimeoutError:
            raise HTTPException(408, f"the body did not arrive within {BODY_SECONDS} seconds") from None
        if form not in FORMS and nesting(body) > settings.max_nesting:
            raise HTTPException(400, f"JSON may be nested {settings.max_nesting} levels deep at most")
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await request.receive()

        return replay


def _within(wait: float, what: str) -> None:
    if wait:
        raise HTTPException(429, f"too many requests {what}", {"Retry-After": str(math.ceil(wait))})
