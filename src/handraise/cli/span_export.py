"""Sends the command's spans to the collector that the standard OTEL_ variables name."""

import os

from handraise import extras
from handraise.errors import UnavailableError, log

QUEUED_SPANS = 65_536
"""A file's questions end together, and would overflow the usual 2,048."""


def export_spans() -> None:
    """Only if an endpoint is named. A whole cluster may have these variables, so none stops a command."""
    is_disabled = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true"
    exporters = (os.environ.get("OTEL_TRACES_EXPORTER") or "otlp").lower()
    if _otlp("ENDPOINT") and "otlp" in exporters and not is_disabled:
        try:
            _start()
        except (UnavailableError, ValueError) as error:
            log.warning("No spans are sent: %s", error)


def _otlp(name: str) -> str | None:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}")


def _start() -> None:
    from handraise import tracing

    if tracing.is_on():  # as under `opentelemetry-instrument`
        return
    if _otlp("PROTOCOL") not in (None, "", "http/protobuf"):
        raise UnavailableError(
            "set OTEL_EXPORTER_OTLP_PROTOCOL to http/protobuf, with the collector's HTTP port"
        )
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import OTELResourceDetector, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.trace import set_tracer_provider
    except ImportError:
        raise extras.missing("otel", "OpenTelemetry") from None

    os.environ.setdefault("OTEL_BSP_MAX_QUEUE_SIZE", str(QUEUED_SPANS))
    resource = Resource.create({"service.name": "handraise"}).merge(OTELResourceDetector().detect())
    provider = TracerProvider(resource=resource)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    set_tracer_provider(provider)
