"""What a provider says about itself. Unless it says otherwise, it speaks OpenAI's chat API."""

import os
from collections.abc import Mapping
from typing import Any, ClassVar

from handraise.errors import RefusedError
from handraise.models.openai_quirks import Quirk
from handraise.models.openai_replies import Completion

BEARER = "Authorization"
Json = dict[str, Any]


class Provider:
    name: ClassVar[str]
    usual_url: ClassVar[str] = ""
    url_variable: ClassVar[str]
    """Where its own SDK looks for another address."""
    hosts: ClassVar[str]
    """A pattern of the hosts that are its own."""
    keys: ClassVar[Mapping[str, str]]
    """Its usual key variables, each with the header that carries it. The first that is set counts."""
    quirks: ClassVar[frozenset[Quirk]] = frozenset()
    """Those that need no refusal to show them."""

    def default_url(self) -> str:
        """For a model that is named without one. Empty if the environment does not say."""
        return os.environ.get(self.url_variable, "").strip() or self.usual_url

    def check_default_url(self) -> None:
        if not self.default_url():
            raise RefusedError(f"set {self.url_variable}, or name the server, as {self.name}:NAME@URL")

    def headers(self, is_own: bool) -> dict[str, str]:
        """Besides the key's. `is_own` tells whether the server may have the usual keys."""
        return {}

    def check_keyless(self, key_source: str) -> None:
        """Raises unless its own servers can be called without a key."""
        raise RefusedError(f"{self.name} needs a key; set {key_source}")

    async def signature(self, url: str, body: bytes) -> dict[str, str]:
        """The headers that stand in for a key on one call."""
        return {}

    def chat_url(self, url: str, model: str) -> str:
        return below(url, "chat/completions")

    def request(self, body: Json) -> Json:
        """Its own form of a request in OpenAI's."""
        return body

    def completion(self, reply: bytes) -> Completion:
        """Raises one of `MALFORMED` if the reply is none."""
        return Completion.model_validate_json(reply)


MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
"""What reading JSON of the wrong shape raises."""


def below(url: str, route: str) -> str:
    """The address of a route, with the URL's query. The URL may end in that route already."""
    base, mark, query = url.partition("?")
    return base.rstrip("/").removesuffix(f"/{route}") + f"/{route}{mark}{query}"
