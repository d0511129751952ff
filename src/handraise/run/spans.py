"""The spans of questions, and of the model calls that are made for them."""

import json
import os
from collections.abc import Awaitable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from opentelemetry.trace import Span, SpanKind, use_span

from handraise import tracing
from handraise.models.base import Reply, Request
from handraise.run.episode import Episode

PROVIDERS = {"gemini": "gcp.gemini", "azure": "azure.ai.openai", "bedrock": "aws.bedrock"}
"""Where the GenAI conventions' names are not ours."""
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
UNQUOTING: dict[str, Any] = {"record_exception": False, "set_status_on_exception": False}
"""An error's message may quote a question."""


class QuestionSpans:
    """One for each question that a runner takes up, until it is decided or the runner stops."""

    def __init__(self, episodes: Iterable[Episode]) -> None:
        undecided = [episode for episode in episodes if episode.is_undecided] if tracing.is_on() else []
        self._spans = {episode.key: tracing.tracer.start_span("question") for episode in undecided}
        self._open = {episode.key: episode.stage for episode in undecided}

    def within(self, key: str) -> AbstractContextManager[object]:
        return use_span(span, **UNQUOTING) if (span := self._spans.get(key)) else nullcontext()

    def traceparent(self, key: str) -> str | None:
        return tracing.traceparent(span) if (span := self._spans.get(key)) else None

    def end(self, episodes: Mapping[str, Episode], *, undecided_too: bool = False) -> None:
        """One that was held and still is sends no span, as a file may hold it through many waves."""
        for key, first_stage in list(self._open.items()):
            episode = episodes[key]
            if not episode.is_undecided or (undecided_too and first_stage == "drafting"):
                del self._open[key]
                _end(self._spans[key], episode)


def _end(span: Span, episode: Episode) -> None:
    attributes = {
        "handraise.episode.id": episode.key,
        "handraise.question.kind": episode.question.kind,
        "handraise.question.stage": episode.stage,
        "handraise.question.source": episode.source,
        "handraise.question.reason": episode.reason,
        "handraise.question.confidence": episode.confidence,
        "handraise.question.tokens": episode.state.tokens,
        "handraise.ticket.id": episode.ticket,
    }
    span.set_attributes(tracing.given(attributes))
    if episode.stage == "failed":
        tracing.mark_failed(span, "QuestionError")
    span.end()


async def traced_call(name: str, request: Request, call: Awaitable[Reply]) -> Reply:
    """Await the call of the model with this name, in a span that follows the GenAI conventions."""
    if not tracing.is_on():
        return await call
    provider, _, model = name.partition("@")[0].partition(":")  # an address may hold a secret
    attributes: dict[str, str | float | None] = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": PROVIDERS.get(provider, provider),
        "gen_ai.request.model": model or provider,
        "gen_ai.request.max_tokens": request.max_tokens,
        "gen_ai.request.temperature": float(request.temperature),
        "gen_ai.request.seed": request.seed,
    }
    with tracing.tracer.start_as_current_span(
        f"chat {model or provider}", kind=SpanKind.CLIENT, attributes=tracing.given(attributes), **UNQUOTING
    ) as span:
        try:
            reply = await call
        except Exception as error:
            tracing.mark_failed(span, type(error).__name__)
            raise
        _describe(span, request, reply)
    return reply


def _describe(span: Span, request: Request, reply: Reply) -> None:
    finish = "length" if reply.cut_off else "tool_call" if reply.tool_calls else "stop"
    span.set_attribute("gen_ai.response.finish_reasons", [finish])
    span.set_attribute("gen_ai.usage.input_tokens", reply.prompt_tokens)
    span.set_attribute("gen_ai.usage.output_tokens", reply.completion_tokens)
    if os.environ.get(CAPTURE, "").lower() in ("true", "span_only", "span_and_event"):
        said = {"role": "assistant", "content": reply.text, "tool_calls": reply.tool_calls}
        span.set_attribute("gen_ai.input.messages", json.dumps([*map(_in_parts, request.messages)]))
        span.set_attribute(
            "gen_ai.output.messages", json.dumps([_in_parts(said) | {"finish_reason": finish}])
        )


def _in_parts(message: Mapping[str, Any]) -> dict[str, Any]:
    """From OpenAI's shape of a message to that of the conventions."""
    content, parts = message.get("content"), list[dict[str, Any]]()
    if message["role"] == "tool":
        parts.append({"type": "tool_call_response", "id": message.get("tool_call_id"), "response": content})
    elif content:
        parts.append({"type": "text", "content": content})
    for call in message.get("tool_calls") or ():
        parts.append({"type": "tool_call", "id": call.get("id"), **call.get("function", {})})
    return {"role": message["role"], "parts": parts}
