"""A chat request as a submission. What would change the reply's meaning, and cannot be done, is refused."""

import re
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from handraise.errors import InputError
from handraise.kinds.calls import schema_in
from handraise.questions.chat import TOOL, Chat, is_function
from handraise.run.queue.submissions import Sender
from handraise.server.errors import ParameterError
from handraise.server.openai.options import Options
from handraise.settings.team import schema_text
from handraise.team.service import Service

Objects = Annotated[list[dict[str, Any]], Field(fail_fast=True)]

IGNORED = frozenset(
    "temperature top_p top_k min_p seed frequency_penalty presence_penalty max_tokens "  # noqa: SIM905
    "max_completion_tokens reasoning_effort verbosity prediction service_tier store metadata "
    "prompt_cache_key prompt_cache_options prompt_cache_retention".split()
)
"""The team samples and limits its drafts by its own settings."""
NEVER_PASSED_ON = frozenset({"n", "functions", "function_call", "audio", "modalities"})
"""Not even in shadow mode, since what they ask for could not come back."""
AS_IF_ABSENT: dict[str, Any] = {
    "n": 1,
    "logprobs": False,
    "top_logprobs": 0,
    "modalities": ["text"],
    "function_call": "none",
    "background": False,
}
_NAMES_A_PARAMETER = re.compile(r"(messages|tools)\[\d+\](\.\w+)?|the (conversation|question) ")


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class OpenAIRequest(BaseModel):
    """What the two APIs have in common."""

    model_config = ConfigDict(extra="allow")

    model: str = "handraise"
    tools: Objects | None = None
    tool_choice: str | dict[str, Any] | None = None
    parallel_tool_calls: bool | None = None
    stream: bool | None = None
    user: str | None = None
    safety_identifier: str | None = None
    handraise: Options = Options()

    @property
    def end_user(self) -> str | None:
        return self.user or self.safety_identifier or None

    @property
    def extras(self) -> dict[str, Any]:
        """The further parameters that ask for something."""
        given = (self.model_extra or {}).items()
        return {name: value for name, value in given if value not in (None, [], {}, AS_IF_ABSENT.get(name))}

    def refuse_extras(self, but: Container[str]) -> None:
        if (name := next((name[:64] for name in self.extras if name not in but), None)) is not None:
            message = f"Unsupported parameter: {name!r} is not supported by Handraise."
            raise ParameterError(name, message, "unsupported_parameter")


class ChatRequest(OpenAIRequest):
    messages: Annotated[list[dict[str, Any]], Field(min_length=1, fail_fast=True)]
    response_format: dict[str, Any] | None = None
    stream_options: StreamOptions | None = None

    async def submit(self, service: Service, sender: Sender) -> str:
        """An error of the input names its parameter, where that can be told."""
        try:
            fields, whole = self._read(service)
            return await service.asubmit(fields, sender, whole)
        except InputError as error:
            if isinstance(error, ParameterError) or not (named := _NAMES_A_PARAMETER.match(str(error))):
                raise
            raise ParameterError(named[0] if named[1] else "messages", str(error)) from None

    def _read(self, service: Service) -> tuple[dict[str, Any], Chat | None]:
        """The question's fields and, in shadow mode, all that goes to the model."""
        settings = service.team.settings
        about_tools = {"tool_choice", "parallel_tool_calls"} if self.tools else set()
        options = self._given("response_format", *sorted(about_tools))
        (chat := Chat(self.messages, self.tools or [], options)).check()
        fields = self.handraise.model_dump(include={"kind", "choices", "hint"}, exclude_none=True)
        fields["messages"] = chat.messages
        try:
            schema = self._schema(is_set=bool(settings.schema))
        except InputError as error:
            if not settings.shadow:
                raise ParameterError("response_format", str(error)) from None
            schema, fields["kind"] = None, TOOL  # which takes any reply
        fields |= {"tools": chat.tools, "options": options} if chat.uses_tools else {"schema": schema}
        if not settings.shadow:
            self._check(chat)
            return fields, None
        self.refuse_extras(but=self.extras.keys() - NEVER_PASSED_ON)
        return fields, replace(chat, options=self.extras | self._given("user", "safety_identifier") | options)

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def _schema(self, is_set: bool) -> Mapping[str, Any] | None:
        """If the home's own `is_set`, that says more than a wish for any object."""
        schema = schema_in(self.response_format)
        if schema is None or (is_set and schema == {"type": "object"}):
            return None
        schema_text(schema)  # checks it
        return schema

    def _check(self, chat: Chat) -> None:
        self.refuse_extras(but=IGNORED)
        if self.user and self.safety_identifier not in (None, "", self.user):
            differ = "`user` and `safety_identifier` name different end users; send one of them."
            raise ParameterError("safety_identifier", differ)
        for place, message in enumerate(self.messages):
            if name := next(filter(message.get, ("function_call", "audio")), None):
                raise InputError(f"messages[{place}].{name} is not supported by Handraise.")
        if problem := _problem_with(self.tool_choice, chat):
            raise ParameterError("tool_choice", f"tool_choice {problem}.")


def _problem_with(choice: Any, chat: Chat) -> str | None:
    if choice in (None, "auto", "none"):
        return None
    if is_function(choice):
        return None if choice["function"]["name"] in chat.functions else "names none of the tools"
    if choice == "required" or (isinstance(choice, dict) and choice.get("type") == "allowed_tools"):
        return None if chat.tools else "needs tools"
    return "must be auto, none, required or a function"
