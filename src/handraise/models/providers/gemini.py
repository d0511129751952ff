"""Google's Gemini API, through its OpenAI-compatible endpoint."""

from typing import ClassVar

from handraise.models.openai_quirks import Quirk
from handraise.models.providers.base import BEARER, Json, Provider, below
from handraise.questions.messages import ChatMessage

_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
"""Google's mark for a call that Gemini did not make."""


class Gemini(Provider):
    name = "gemini"
    usual_url = "https://generativelanguage.googleapis.com"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    hosts = r"generativelanguage\.googleapis\.com"
    keys: ClassVar = {"GEMINI_API_KEY": BEARER, "GOOGLE_API_KEY": BEARER}
    quirks = frozenset({Quirk.NO_SEED})

    def chat_url(self, url: str, model: str) -> str:
        if not url.endswith(("/openai", "/v1", "/chat/completions")):
            url = below(url.removesuffix("/v1beta"), "v1beta/openai")
        return super().chat_url(url, model)

    def request(self, body: Json) -> Json:
        return body | {"messages": [*map(_signed, body["messages"])]}


def _signed(message: ChatMessage) -> ChatMessage:
    """Gemini refuses a turn whose first call has no signature, as a person's or another model's has not."""
    if not (calls := message.get("tool_calls")):
        return message
    return {**message, "tool_calls": [_UNSIGNED | calls[0], *calls[1:]]}
