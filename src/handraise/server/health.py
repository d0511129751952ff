"""For load balancers and Prometheus."""

import time
from collections.abc import Iterator

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from handraise import clock
from handraise.errors import UnavailableError
from handraise.server.access import Anyone, TheService
from handraise.server.reports.dashboard import Dashboard
from handraise.store import jobs, tickets, webhooks
from handraise.store.database import Database

router = APIRouter(tags=["operations"])
METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")


@router.get("/health")
def health(service: TheService) -> dict[str, str]:
    """200 while the workers run and the database answers, and else 503. It needs no token."""
    if not service.is_running:
        raise UnavailableError("the service's workers are not running")
    service.home.database.moment()
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request, _: Anyone) -> Response:
    """Prometheus's text format. It holds counts alone, so any token may read it."""
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)


def registry_for(database: Database, dashboard: Dashboard) -> CollectorRegistry:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Home(database, dashboard))
    return registry


class Timing:
    """Counts requests by their route's pattern, so that no id or text becomes a label."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry) -> None:
        self._app, labels = app, ("method", "route")
        self._count = Counter("handraise_requests", "HTTP requests.", (*labels, "status"), registry=registry)
        self._seconds = Histogram(
            "handraise_request_seconds", "Until a response's last byte.", labels, registry=registry
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            if scope["type"] == "http":
                method = scope["method"] if scope["method"] in METHODS else "other"
                route = getattr(scope.get("route"), "path", "other")
                self._count.labels(method, route, status).inc()
                self._seconds.labels(method, route).observe(time.perf_counter() - began)


class _Home(Collector):
    def __init__(self, database: Database, dashboard: Dashboard) -> None:
        self._database, self._dashboard = database, dashboard

    def collect(self) -> Iterator[Metric]:
        with self._database.read() as connection:
            pending, abandoned, _ = webhooks.backlog(connection)
            now = clock.now()
            gauges = [
                ("open_tickets", "Tickets that wait.", tickets.count_open(connection)),
                ("oldest_ticket_seconds", "Its age.", now - (tickets.oldest_open(connection) or now)),
                (
                    "queued_questions",
                    "Submitted, and due for the team.",
                    jobs.count_due(connection),
                ),
                ("webhook_pending", "Events still to deliver.", pending),
                ("webhook_abandoned", "Events that were given up.", abandoned),
            ]
        if figures := self._dashboard.figures():
            yield CounterMetricFamily("handraise_tokens", "Model tokens.", figures.status["tokens"])
            gauges += [
                ("questions", "Distinct questions that the team has worked on.", figures.total.questions),
                ("asked_questions", "Those that were put to a person.", figures.total.asked),
            ]
            if estimate := figures.estimate:
                gauges += [
                    ("accuracy", f"Estimated {estimate.meaning}.", estimate.accuracy),
                    ("accuracy_low", "The low end of its 95% interval.", estimate.low),
                    ("accuracy_high", "The high end of its 95% interval.", estimate.high),
                ]
        for name, meaning, value in gauges:
            yield GaugeMetricFamily(f"handraise_{name}", meaning, value)
