"""OpenTelemetry spans. None is made until someone sets a tracer provider."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import context, trace
from opentelemetry.trace import Span, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
from opentelemetry.util.types import AttributeValue

tracer = trace.get_tracer("handraise")
_W3C = TraceContextTextMapPropagator()


def is_on() -> bool:
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider | trace.NoOpTracerProvider)


def traceparent(span: Span | None = None) -> str | None:
    """Names a span, by default the current one, so that work in any process can go on under it."""
    carrier: dict[str, str] = {}
    _W3C.inject(carrier, trace.set_span_in_context(span) if span else None)
    return carrier.get("traceparent")


def context_of(parent: str | None) -> context.Context:
    """For a span under that `traceparent`. With None, it begins a trace."""
    return _W3C.extract({"traceparent": parent or ""})


@contextmanager
def continuing(parent: str | None) -> Iterator[None]:
    token = context.attach(context_of(parent)) if parent else None
    try:
        yield
    finally:
        if token:
            context.detach(token)


def given(attributes: Mapping[str, AttributeValue | None]) -> dict[str, AttributeValue]:
    return {name: value for name, value in attributes.items() if value is not None}


def mark_failed(span: Span, kind: str) -> None:
    """An error's message is left out, since it may quote a question."""
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)
