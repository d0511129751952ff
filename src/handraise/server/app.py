"""The web application: every door's router, behind one guard."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache, partial

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from handraise.server import health, openapi, rest, rest_answers, rest_routes, rest_tickets
from handraise.server.catalogues import ServedCatalogues
from handraise.server.errors import handle_errors
from handraise.server.guard import Guard
from handraise.server.notices import NoticeSender
from handraise.server.openai import routes as openai_routes
from handraise.server.pages import advice, answers, ask, dashboard, inbox, reference, routes, sign_in, traces
from handraise.server.reports.dashboard import Dashboard
from handraise.server.spans import TELEMETRY
from handraise.server.tokens import Tokens
from handraise.server.uploads import Uploads
from handraise.server.webhooks import Webhook
from handraise.team.service import Service

ROUTERS = [
    rest.router,
    openai_routes.router,
    rest_tickets.router,
    rest_routes.router,
    rest_answers.router,
    sign_in.router,
    routes.router,
    inbox.router,
    answers.router,
    dashboard.router,
    traces.router,
    ask.router,
    advice.router,
    reference.router,
    health.router,
]


def create_app(service: Service) -> FastAPI:
    """The service and its background work run for as long as the application does."""
    database, settings = service.home.database, service.settings
    figures, uploads = Dashboard(service.home), Uploads(service)
    background: list[Dashboard | Webhook | NoticeSender] = [figures]
    if settings.webhook:
        background.append(Webhook(database, settings))
    if notices := NoticeSender(database, settings) if settings.notify else None:
        background.append(notices)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with service.running(), AsyncExitStack() as stack:
            for part in background:
                await stack.enter_async_context(part.thread.running(part.run))
            yield

    app = FastAPI(lifespan=lifespan, openapi_url=None, telemetry=TELEMETRY)
    app.state.reference = cache(partial(openapi.describe, ROUTERS))
    app.state.service, app.state.dashboard, app.state.uploads = service, figures, uploads
    app.state.tokens, app.state.catalogues = (
        Tokens(database, settings.token),
        ServedCatalogues(database, settings.catalog),
    )
    app.state.notifier = notices and notices.notifier
    app.state.registry = health.registry_for(database, figures)
    database.remember(address=settings.address)
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[("handraise.server", "static")]))
    handle_errors(app)
    app.add_middleware(Guard, settings=settings, tokens=app.state.tokens)
    app.add_middleware(health.Timing, registry=app.state.registry)
    return app
