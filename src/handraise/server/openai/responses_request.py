"""A request of the Responses API as a chat request."""

import asyncio
import json
import re
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator

from handraise.questions.json_values import dump
from handraise.run.queue.submissions import Sender
from handraise.server.errors import ParameterError
from handraise.server.openai.chat_request import ChatRequest, Objects, OpenAIRequest
from handraise.server.openai.responses_input import EarlierResponses, Message, messages_of, without_nulls
from handraise.team.service import Service

AS_IN_CHAT = (
    "temperature",
    "top_p",
    "top_logprobs",
    "service_tier",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
)
IGNORED = ("include", "store", "metadata", "truncation", "stream_options", "max_tool_calls")
ECHOED = {"instructions", "tools", "tool_choice", "parallel_tool_calls", "previous_response_id", "text"}


def _as_items(given: object) -> object:
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


class TextOptions(BaseModel):
    format: dict[str, Any] | None = None
    verbosity: str | None = None


class Reasoning(BaseModel):
    effort: str | None = None


class ResponsesRequest(OpenAIRequest):
    input: Annotated[Objects, BeforeValidator(_as_items, json_schema_input_type=str | Objects)] = []  # noqa: RUF012
    instructions: str | None = None
    previous_response_id: str | None = None
    text: TextOptions | None = None
    reasoning: Reasoning | None = None
    max_output_tokens: int | None = None

    @property
    def echoed(self) -> dict[str, Any]:
        echoed = self.model_dump(include=ECHOED, exclude_none=True)
        for name, value in echoed.items():
            try:
                dump(value).encode()
            except ValueError as error:
                raise ParameterError(name, f"{name} is not plain JSON: {error}") from None
        return echoed

    async def submit(self, service: Service, sender: Sender) -> str:
        self.refuse_extras(but=(*AS_IN_CHAT, *IGNORED))
        history = EarlierResponses(service, sender.caller, sender.user)
        messages = await asyncio.to_thread(self._messages, history)
        try:
            return await self._as_chat(messages).submit(
                service, sender._replace(transcript=json.dumps(messages))
            )
        except ParameterError as error:
            raise _in_our_terms(error) from None

    def _messages(self, history: EarlierResponses) -> list[Message]:
        """Without the instructions, which a later response does not inherit."""
        earlier = history.conversation(self.previous_response_id) if self.previous_response_id else []
        if not (messages := earlier + messages_of(self.input, history)):
            raise ParameterError("input", "input must hold a message.")
        return messages

    def _as_chat(self, messages: list[Message]) -> ChatRequest:
        text = self.text or TextOptions()
        system = [{"role": "system", "content": self.instructions}] if self.instructions else []
        same = without_nulls(dict(self), *AS_IN_CHAT, "parallel_tool_calls", "user", "safety_identifier")
        translated = {
            "messages": system + messages,
            "tools": [_tool(tool, f"tools[{place}]") for place, tool in enumerate(self.tools or [])],
            "tool_choice": _tool_choice(self.tool_choice),
            "response_format": text.format and _response_format(text.format),
            "verbosity": text.verbosity,
            "reasoning_effort": self.reasoning and self.reasoning.effort,
            "max_completion_tokens": self.max_output_tokens,
        }
        return ChatRequest.model_validate(same | translated | {"handraise": self.handraise})


def _tool(tool: Any, param: str) -> dict[str, Any]:
    match tool:
        case {"type": "function", "name": str(name)} if name:
            function = without_nulls(tool, "name", "description", "parameters", "strict")
            return {"type": "function", "function": function}
        case {"type": str(hosted)} if hosted != "function":
            only = "Handraise serves only functions, which your application runs"
            raise ParameterError(f"{param}.type", f"{param} is of the type {hosted[:64]!r}; {only}.")
    raise ParameterError(param, f'{param} must be like {{"type": "function", "name": …}}.')


def _tool_choice(choice: Any) -> Any:
    match choice:
        case {"type": "allowed_tools", "tools": list(tools)}:
            allowed = {"mode": choice.get("mode", "auto"), "tools": [_tool(t, "tool_choice") for t in tools]}
            return {"type": "allowed_tools", "allowed_tools": allowed}
        case dict():
            return _tool(choice, "tool_choice")
    return choice


def _response_format(format: dict[str, Any]) -> dict[str, Any]:
    if format.get("type") != "json_schema":
        return format
    named = without_nulls(format, "name", "description", "schema", "strict")
    return {"type": "json_schema", "json_schema": named}


def _in_our_terms(error: ParameterError) -> ParameterError:
    """Items and messages are not counted alike, so no place is named."""
    if error.param.startswith("messages"):
        return ParameterError("input", re.sub(r"^messages\[\d+\]\.", "the input's ", str(error)))
    if error.param == "response_format":
        return ParameterError("text.format", str(error).replace("response_format", "text.format"))
    return error
