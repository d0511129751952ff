"""The one HTTP client, for models and webhooks alike."""

import ssl
from typing import TYPE_CHECKING
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

if TYPE_CHECKING:
    from aiohttp import ClientSession

CONNECT_SECONDS = 10


def client_for(url: str, *, direct: bool = False) -> "ClientSession":
    """A new client for the running loop. Retries and deadlines are left to the caller.

    It trusts the system's certificates, and goes through the environment's proxy unless it is `direct`.
    """
    import aiohttp
    import truststore

    parts = urlsplit(url)
    is_exempt = direct or proxy_bypass(parts.netloc.rpartition("@")[2])
    return aiohttp.ClientSession(
        headers={"Content-Type": "application/json", "User-Agent": "handraise"},
        proxy=None if is_exempt else getproxies().get(parts.scheme),
        connector=aiohttp.TCPConnector(limit=0, ssl=truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)),
        timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
    )
