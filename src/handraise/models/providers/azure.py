"""Azure OpenAI, where a model's name is that of its deployment."""

import os
import re
from typing import ClassVar
from urllib.parse import quote, urlencode

from handraise.models.providers.base import BEARER, Provider, below


class Azure(Provider):
    name = "azure"
    url_variable = "AZURE_OPENAI_ENDPOINT"
    hosts = r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us)"
    keys: ClassVar = {"AZURE_OPENAI_API_KEY": "api-key", "AZURE_OPENAI_AD_TOKEN": BEARER}

    def chat_url(self, url: str, model: str) -> str:
        """From a resource's address or the portal's target URI. Without a version, it is the v1 API's."""
        base, _, query = url.partition("?")
        base = re.sub(r"(/openai)?(/chat/completions|/responses)?/?$", "", base)
        if not (query or base.endswith("/v1")) and (version := os.environ.get("OPENAI_API_VERSION")):
            query = urlencode({"api-version": version})
        if not re.search(r"/(v1|models|deployments/[^/]+)$", base):
            base += f"/openai/deployments/{quote(model, safe='')}" if query else "/openai/v1"
        return below(f"{base}?{query}" if query else base, "chat/completions")
