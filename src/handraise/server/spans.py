"""FastAPI makes the requests' spans. This keeps them few, and free of what people type."""

from fastapi.telemetry import TelemetryConfig
from opentelemetry.trace import get_current_span
from starlette.types import Scope

TELEMETRY: TelemetryConfig = {
    "operation_spans": False,
    "logs": False,  # an error's message may quote a question
    "exclude": lambda scope: scope["path"].startswith(("/static/", "/health", "/metrics")),
}


def hide_query(scope: Scope) -> None:
    if scope["query_string"]:
        get_current_span().set_attribute("url.query", "REDACTED")
