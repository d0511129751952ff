"""A chat request as a question. What would change the reply's meaning, and cannot be done, is refused."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from handraise.errors import InputError
from handraise.models.base import Message
from handraise.questions import conversation
from handraise.server.rest_bodies import Body, Texts, Wait

IGNORED = frozenset(
    "temperature top_p seed frequency_penalty presence_penalty max_tokens max_completion_tokens "  # noqa: SIM905
    "reasoning_effort verbosity service_tier store metadata parallel_tool_calls "
    "prompt_cache_key prompt_cache_options prompt_cache_retention".split()
)
"""The team samples and limits its drafts by its own settings."""
AS_IF_ABSENT: dict[str, Any] = {
    "n": 1,
    "logprobs": False,
    "top_logprobs": 0,
    "response_format": {"type": "text"},
    "modalities": ["text"],
    "tool_choice": "none",
    "function_call": "none",
}
ROLES: dict[str, Literal["system", "user", "assistant"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}


class UnsupportedError(InputError):
    def __init__(self, param: str, message: str, code: str = "unsupported_value") -> None:
        super().__init__(message)
        self.param, self.code = param, code


class ChatOptions(Body):
    wait: Wait | None = None
    """Seconds to wait for a person. By default the service's --wait."""
    kind: str | None = None
    choices: Texts | None = None
    hint: str | None = None


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    model_config = ConfigDict(extra="allow")

    model: str = "handraise"
    messages: Annotated[list[dict[str, Any]], Field(min_length=1, fail_fast=True)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    user: str | None = None
    safety_identifier: str | None = None
    handraise: ChatOptions = ChatOptions()

    def fields(self) -> dict[str, Any]:
        """The arguments of `Service.submit`."""
        for name, value in (self.model_extra or {}).items():
            if not (name in IGNORED or value in (None, [], {}) or value == AS_IF_ABSENT.get(name)):
                message = f"Unsupported parameter: {name[:64]!r} is not supported by Handraise."
                raise UnsupportedError(
                    name[:64].encode(errors="replace").decode(), message, "unsupported_parameter"
                )
        messages = [_message(f"messages[{place}]", each) for place, each in enumerate(self.messages)]
        turns = [message for message in messages if message["role"] != "system"]
        if not turns or turns[-1]["role"] != "user":
            raise UnsupportedError("messages", "The conversation must end with a message from the user.")
        if self.user and self.safety_identifier not in (None, "", self.user):
            differ = "`user` and `safety_identifier` name different end users; send one of them."
            raise UnsupportedError("safety_identifier", differ)
        fields = self.handraise.model_dump(exclude_none=True, exclude={"wait"})
        if context := conversation.fold([message for message in messages if message is not turns[-1]]):
            fields |= {"context": context, "topic": conversation.TOPIC}
        return fields | {
            "question": turns[-1]["content"],
            "user": self.user or self.safety_identifier or None,
        }


def _message(place: str, message: dict[str, Any]) -> Message:
    role, content = message.get("role"), message.get("content")
    if not isinstance(role, str) or role not in ROLES:
        raise UnsupportedError(f"{place}.role", f"{place}.role must be one of {', '.join(ROLES)}.")
    for name in ("tool_calls", "function_call", "audio"):
        if message.get(name):
            raise UnsupportedError(f"{place}.{name}", f"{place}.{name} is not supported by Handraise.")
    parts: list[Any] = content if isinstance(content, list) else [{"type": "text", "text": content}]
    if not all(
        isinstance(p, dict) and p.get("type") == "text" and isinstance(p.get("text"), str) for p in parts
    ):
        raise UnsupportedError(f"{place}.content", f"{place}.content must be text.")
    return {"role": ROLES[role], "content": "\n".join(part["text"] for part in parts)}
