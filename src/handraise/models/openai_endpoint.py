"""Where an OpenAI-compatible server is, and the one key that may be sent to it."""

import os
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from handraise.errors import InputError, UnavailableError

if TYPE_CHECKING:
    from openai import AsyncOpenAI

OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_KEY = "OPENAI_API_KEY"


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

    def connect(self) -> "AsyncOpenAI":
        """A new client for the running loop. Retries and deadlines are left to the caller."""
        self._check()
        import openai

        return openai.AsyncOpenAI(
            base_url=self.url,
            api_key="set per request",
            max_retries=0,
            timeout=openai.Timeout(None, connect=10),
            http_client=openai.DefaultAsyncHttpxClient(
                follow_redirects=False, event_hooks={"request": [self._set_headers]}
            ),
        )

    def authorization(self) -> dict[str, str]:
        """The key's header, for calls that do not go through the client."""
        self._check()
        return {"Authorization": f"Bearer {self._key}"} if self._key else {}

    def quote(self, message: str) -> str:
        """A server's words as one short line, without the key or a masked form of it."""
        if self._key:
            message = message.replace(self._key, "[key]")
        words = ["[key]" if "***" in word else word for word in message[:2000].split()]
        return "".join(filter(str.isprintable, " ".join(words)))[:300]

    def _check(self) -> None:
        if self._is_default and (os.environ.get("OPENAI_BASE_URL") or OPENAI_URL).rstrip("/") != OPENAI_URL:
            raise UnavailableError(
                "OPENAI_BASE_URL is set, but Handraise does not follow it; "
                "name the server in the model, as openai:NAME@URL, or unset it"
            )
        if self._is_openai and not self._key:
            raise UnavailableError(f"{self.url} needs a key; set {self.key_source}")
        if not re.fullmatch("[!-~]*", self._key):
            raise UnavailableError(f"the key in {self.key_source} holds a space or an unusual character")

    async def _set_headers(self, request: Any) -> None:
        """The client adds headers from OPENAI_* variables, which are meant for OpenAI alone."""
        if not self._is_openai:
            request.headers.clear()
            request.headers.update(
                {
                    "Host": request.url.netloc.decode(),
                    "Accept": "application/json",
                    "Content-Type": "application/json",
                    "Content-Length": str(len(request.content)),
                    "User-Agent": "handraise",
                }
            )
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"
