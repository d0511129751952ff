"""Where a model's server is, and the one key that may be sent to it.

Calls go through aiohttp: the providers' clients and the libraries over them spend several times its CPU
on each (benchmarks/model_clients.py).
"""

import os
import re
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit

from handraise.errors import InputError, RefusedError
from handraise.http_client import client_for
from handraise.models.openai_faults import Cause, Fault, status_fault
from handraise.models.providers.base import BEARER, Provider
from handraise.models.providers.openai import OpenAI

if TYPE_CHECKING:
    from aiohttp import ClientSession

MAX_REPLY_BYTES = 64 * 2**20


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @property
    def is_usual(self) -> bool:
        return (self.scheme, self.port) == ("https", 443)

    @property
    def key_variable(self) -> str:
        """The environment variable that holds the key of this server, and of no other."""
        # A hyphen is doubled so that api-example.com never gets the key of api.example.com.
        name = re.sub("[.:]", "_", self.host.replace("_", "___").replace("-", "__")).upper()
        return f"HANDRAISE_KEY_{name}" if self.is_usual else f"HANDRAISE_KEY_{name}_{self.port}"


def origin_of(url: str) -> Origin:
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        origin = Origin(parts.scheme, host, parts.port or (443 if parts.scheme == "https" else 80))
    except ValueError:
        host = ""
    # The URL is not repeated in these messages, since it may hold a secret.
    if not re.fullmatch(r"[\w.:-]+", host) or not re.fullmatch(r"https?://\S+", url, re.IGNORECASE):
        raise InputError("a model's URL must look like https://HOST/v1 or http://HOST:PORT/v1")
    if "@" in parts.netloc or not re.fullmatch(r"[^?#]*(\?api-version=[\w.-]+)?", url):
        raise InputError(
            "a model's URL must hold no password, and no query but api-version; "
            f"its key goes in {origin.key_variable}"
        )
    return origin


class HttpReply(NamedTuple):
    status: int
    body: bytes
    retry_after: str


class Endpoint:
    """A provider's usual keys go only to its own hosts, and to the address in its own variable."""

    def __init__(self, base_url: str | None, api_key: str | None, provider: Provider | None = None) -> None:
        self.provider = provider = provider or OpenAI()
        self.url = (base_url or provider.default_url()).rstrip("/")
        self._is_default = not base_url
        self._is_own = self._is_default or _is_own(provider, origin_of(self.url))
        usual = [*provider.keys] * self._is_own
        variables = [origin_of(self.url).key_variable, *usual] if self.url else usual
        variable = next(filter(os.environ.get, variables), (usual or variables)[0])
        self.key_source = variable if api_key is None else "api_key"
        self._key = (os.environ.get(variable, "") if api_key is None else api_key).strip()
        self._key_header = provider.keys.get(self.key_source) or next(iter(provider.keys.values()))

    def connect(self) -> "ClientSession":
        """A new client for the running loop."""
        headers = self.headers()
        client = client_for(self.url)
        client.headers.update(headers)
        return client

    async def post(self, client: "ClientSession", url: str, body: bytes) -> bytes:
        """The body of a successful reply. Anything else is a `Fault`."""
        signature = await self.provider.signature(url, body) if self._is_own and not self._key else {}
        status, reply, wait = await send(client, "POST", url, body, signature)
        if status < 300:
            return reply
        for secret in signature.values():  # AWS quotes a request whose signature it doubts
            reply = reply.replace(secret.encode(), b"[key]")
        raise status_fault(status, reply, wait)

    def headers(self) -> dict[str, str]:
        self._check()
        key = f"Bearer {self._key}" if self._key_header == BEARER else self._key
        headers = {"Accept": "application/json", **self.provider.headers(self._is_own)}
        return headers | ({self._key_header: key} if self._key else {})

    def quote(self, message: str) -> str:
        """A server's words as one short line, without the key or a masked form of it."""
        if self._key:
            message = message.replace(self._key, "[key]")
        words = ["[key]" if "***" in word else word for word in message[:2000].split()]
        return "".join(filter(str.isprintable, " ".join(words)))[:300]

    def _check(self) -> None:
        if self._is_default:
            self.provider.check_default_url()
        if self._is_own and not self._key:
            self.provider.check_keyless(self.key_source)
        if not re.fullmatch("[!-~]*", self._key):
            raise RefusedError(f"the key in {self.key_source} holds a space or an unusual character")


def _is_own(provider: Provider, origin: Origin) -> bool:
    if origin.is_usual and re.fullmatch(provider.hosts, origin.host):
        return True
    return bool(default := provider.default_url()) and origin == origin_of(default)


async def send(
    client: "ClientSession", method: str, url: str, body: bytes | None, headers: dict[str, str] | None = None
) -> HttpReply:
    """Raises a `Fault` if there is no reply. A redirect is not followed, since the key would go along."""
    import aiohttp

    reply = bytearray()
    try:
        async with client.request(method, url, data=body, headers=headers, allow_redirects=False) as response:
            async for piece in response.content.iter_any():
                reply += piece
                if len(reply) > MAX_REPLY_BYTES:
                    raise Fault(Cause.BROKEN, f"the reply is over {MAX_REPLY_BYTES >> 20} MB")
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL) as error:
        cause = getattr(error, "os_error", type(error).__name__)  # a proxy's URL may hold a password
        raise Fault(Cause.UNREACHABLE, f"cannot connect to the server ({cause})") from None
    except aiohttp.ClientHttpProxyError as error:
        raise Fault(Cause.UNREACHABLE, f"the proxy refuses with HTTP {error.status}") from None
    except aiohttp.ClientError as error:
        raise Fault(Cause.BUSY, f"the connection broke ({type(error).__name__})") from None
    return HttpReply(response.status, bytes(reply), response.headers.get("retry-after", ""))
