"""Where an OpenAI-compatible server is, and the one key that may be sent to it.

Calls go through aiohttp, since the `openai` client's own work limits a run to a few hundred a second.
"""

import os
import re
import ssl
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from handraise.errors import InputError, RefusedError
from handraise.models.openai_faults import Cause, Fault, status_fault

if TYPE_CHECKING:
    from aiohttp import ClientSession

OPENAI_URL = "https://api.openai.com/v1"
MAX_REPLY_BYTES = 64 * 2**20
_OPENAI_KEY = "OPENAI_API_KEY"
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


def key_variable(url: str) -> str:
    """The environment variable that holds the key of a server, and of no other."""
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna").decode()
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        host = ""
    # The URL is not repeated in these messages, since it may hold a secret.
    if not re.fullmatch(r"[\w.:-]+", host) or not re.fullmatch(r"https?://\S+", url, re.IGNORECASE):
        raise InputError("a model's URL must look like https://HOST/v1 or http://HOST:PORT/v1")
    usual_port = (parts.scheme, port) == ("https", 443)
    if usual_port and host == "api.openai.com":
        variable = _OPENAI_KEY
    else:
        # A hyphen is doubled so that api-example.com never gets the key of api.example.com.
        name = re.sub("[.:]", "_", host.replace("_", "___").replace("-", "__")).upper()
        variable = f"HANDRAISE_KEY_{name}" if usual_port else f"HANDRAISE_KEY_{name}_{port}"
    if "@" in parts.netloc or "?" in url or "#" in url:
        raise InputError(f"a model's URL must hold no password or query; its key goes in {variable}")
    return variable


class Endpoint:
    def __init__(self, base_url: str | None, api_key: str | None) -> None:
        self.url = (base_url or OPENAI_URL).rstrip("/")
        variable = key_variable(self.url)
        self.key_source = variable if api_key is None else "api_key"
        self._key = (os.environ.get(variable, "") if api_key is None else api_key).strip()
        self._is_openai = variable == _OPENAI_KEY
        self._is_default = not base_url

    def connect(self) -> "ClientSession":
        """A new client for the running loop. Retries and deadlines are left to the caller."""
        headers, parts = self.headers(), urlsplit(self.url)
        import aiohttp
        import truststore

        return aiohttp.ClientSession(
            headers=headers,
            proxy=None if proxy_bypass(parts.netloc) else getproxies().get(parts.scheme),
            connector=aiohttp.TCPConnector(limit=0, ssl=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)),
            timeout=aiohttp.ClientTimeout(sock_connect=10),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def post(self, client: "ClientSession", route: str, body: bytes) -> bytes:
        """The body of a successful reply. Anything else is a `Fault`."""
        import aiohttp

        reply, url = bytearray(), f"{self.url}/{route}"
        try:
            async with client.post(url, data=body, allow_redirects=False) as response:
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
        if response.status >= 300:
            raise status_fault(response.status, bytes(reply), response.headers.get("retry-after", ""))
        return bytes(reply)

    def headers(self) -> dict[str, str]:
        self._check()
        headers = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": "handraise",
        }
        if self._is_openai:
            headers |= {
                name: value for name, key in _OPENAI_HEADERS.items() if (value := os.environ.get(key))
            }
        return headers | ({"Authorization": f"Bearer {self._key}"} if self._key else {})

    def quote(self, message: str) -> str:
        """A server's words as one short line, without the key or a masked form of it."""
        if self._key:
            message = message.replace(self._key, "[key]")
        words = ["[key]" if "***" in word else word for word in message[:2000].split()]
        return "".join(filter(str.isprintable, " ".join(words)))[:300]

    def _check(self) -> None:
        if self._is_default and (os.environ.get("OPENAI_BASE_URL") or OPENAI_URL).rstrip("/") != OPENAI_URL:
            raise RefusedError(
                "OPENAI_BASE_URL is set, but Handraise does not follow it; "
                "name the server in the model, as openai:NAME@URL, or unset it"
            )
        if self._is_openai and not self._key:
            raise RefusedError(f"{self.url} needs a key; set {self.key_source}")
        if not re.fullmatch("[!-~]*", self._key):
            raise RefusedError(f"the key in {self.key_source} holds a space or an unusual character")
