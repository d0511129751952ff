"""Amazon Bedrock's Converse API, which serves the models of all its makers.

Converse spells what Anthropic's Messages API says in other words, so requests and replies go by way of that.
"""

import asyncio
import json
import os
import re
from typing import ClassVar
from urllib.parse import quote, urlsplit

from handraise import extras
from handraise.errors import QuestionError, RefusedError
from handraise.models.openai_replies import Completion
from handraise.models.providers.anthropic import Anthropic, completion_of, given, messages_request
from handraise.models.providers.base import BEARER, Json, Provider, below
from handraise.models.providers.bedrock_signing import Signer
from handraise.questions.types import digest

_STOP_REASONS = {
    "guardrail_intervened": "refusal",
    "content_filtered": "refusal",
    "malformed_model_output": "schema_enforcement_failed",
    "malformed_tool_use": "schema_enforcement_failed",
}


class Bedrock(Provider):
    name = "bedrock"
    url_variable = "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"
    hosts = r"bedrock-runtime(-fips)?\.(?P<region>[a-z]+(-[a-z]+)+-\d)\.amazonaws\.com"
    keys: ClassVar = {"AWS_BEARER_TOKEN_BEDROCK": BEARER}
    quirks = Anthropic.quirks

    def __init__(self) -> None:
        self._region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or ""
        self._signer = Signer()

    def default_url(self) -> str:
        host = f"bedrock-runtime.{self._region}.amazonaws.com"
        return super().default_url() or (f"https://{host}" if re.fullmatch(self.hosts, host) else "")

    def check_default_url(self) -> None:
        if not self.default_url():
            raise RefusedError("bedrock needs a region; set AWS_REGION to one such as us-east-1")

    def check_keyless(self, key_source: str) -> None:
        extras.require("bedrock", f"Without a key in {key_source}, bedrock")

    async def signature(self, url: str, body: bytes) -> dict[str, str]:
        own = re.fullmatch(self.hosts, urlsplit(url).hostname or "")
        return await asyncio.to_thread(
            self._signer.headers, url, body, own["region"] if own else self._region
        )

    def chat_url(self, url: str, model: str) -> str:
        return below(url, f"model/{quote(model, safe=':')}/converse")

    def request(self, body: Json) -> Json:
        asked = messages_request(body)
        return given(
            system=[{"text": asked["system"]}] if "system" in asked else None,
            messages=[turn | {"content": [*map(_block, turn["content"])]} for turn in asked["messages"]],
            inferenceConfig=given(
                maxTokens=asked["max_tokens"],
                temperature=asked.get("temperature"),
                topP=asked.get("top_p"),
                stopSequences=asked.get("stop_sequences"),
            ),
            toolConfig=_tools(asked["tools"], asked["tool_choice"]) if "tools" in asked else None,
            outputConfig=_output(asked["output_config"]["format"]) if "output_config" in asked else None,
        )

    def completion(self, reply: bytes) -> Completion:
        answer = json.loads(reply)
        usage, blocks = answer["usage"], answer["output"].get("message", {}).get("content", ())
        return completion_of(
            {
                "content": [*map(_block_read, blocks)],
                "stop_reason": _STOP_REASONS.get(answer["stopReason"], answer["stopReason"]),
                "usage": {
                    "input_tokens": usage["inputTokens"],
                    "cache_read_input_tokens": usage.get("cacheReadInputTokens"),
                    "cache_creation_input_tokens": usage.get("cacheWriteInputTokens"),
                    "output_tokens": usage["outputTokens"],
                },
            }
        )


def _block(block: Json) -> Json:
    match block:
        case {"type": "text", "text": text}:
            return {"text": text}
        case {"type": "tool_use", "id": call_id, "name": name, "input": arguments}:
            return {"toolUse": {"toolUseId": call_id, "name": name, "input": arguments}}
        case {"type": "tool_result", "tool_use_id": call_id, "content": content}:
            return {"toolResult": {"toolUseId": call_id, "content": [*map(_block, content)]}}
        case {"type": kind, "source": {"media_type": media_type, "data": data}}:
            name = digest(data)[:16] if kind == "document" else None
            return {kind: given(format=media_type.partition("/")[2], name=name, source={"bytes": data})}
    raise QuestionError("Bedrock takes an image or a file only as a data: URL")


def _block_read(block: Json) -> Json:
    match block:
        case {"text": text}:
            return {"type": "text", "text": text}
        case {"toolUse": call}:
            return {"type": "tool_use", "id": call["toolUseId"], "name": call["name"], "input": call["input"]}
    return {"type": "thinking" if "reasoningContent" in block else "other"}


def _tools(tools: list[Json], choice: Json) -> Json:
    """`auto` is the default, and some models refuse any `toolChoice`."""
    specs = (
        given(
            name=tool["name"], description=tool.get("description"), inputSchema={"json": tool["input_schema"]}
        )
        for tool in tools
    )
    forced = {choice["type"]: given(name=choice.get("name"))} if choice["type"] != "auto" else None
    return given(tools=[{"toolSpec": spec} for spec in specs], toolChoice=forced)


def _output(form: Json) -> Json:
    schema = {"name": "answer", "schema": json.dumps(form["schema"])}
    return {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": schema}}}
