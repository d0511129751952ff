"""OpenAI, and at another URL any server that copies its chat API."""

import os
from typing import ClassVar

from handraise.errors import RefusedError
from handraise.models.providers.base import BEARER, Provider

_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class OpenAI(Provider):
    name = "openai"
    usual_url = "https://api.openai.com/v1"
    url_variable = "OPENAI_BASE_URL"
    hosts = r"api\.openai\.com"
    keys: ClassVar = {"OPENAI_API_KEY": BEARER}

    def default_url(self) -> str:
        """Never the variable's, which applications point at Handraise itself."""
        return self.usual_url

    def check_default_url(self) -> None:
        if super().default_url().rstrip("/") != self.usual_url:
            raise RefusedError(
                f"{self.url_variable} is set, but Handraise does not follow it; "
                "name the server in the model, as openai:NAME@URL, or unset it"
            )

    def headers(self, is_own: bool) -> dict[str, str]:
        return {name: value for name, key in _ACCOUNT_HEADERS.items() if is_own and (value := os.getenv(key))}
