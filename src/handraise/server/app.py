"""The web application: every door's router, behind one guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from handraise.server import openai_chat, rest, rest_tickets
from handraise.server.errors import handle_errors
from handraise.server.guard import Guard
from handraise.server.pages import sign_in
from handraise.service.service import Service
from handraise.service.tokens import ADDRESS, Tokens

ROUTERS = [
    rest.router,
    openai_chat.router,
    rest_tickets.router,
    sign_in.router,
]


def create_app(service: Service) -> FastAPI:
    """The service runs for as long as the application does."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with service.running():
            yield

    app = FastAPI(title="Handraise", version=version("handraise"), lifespan=lifespan, openapi_url=None)
    app.state.service = service
    app.state.tokens = Tokens(service.home.database, service.settings.token)
    service.home.database.remember(ADDRESS, service.settings.address)
    for router in ROUTERS:
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[("handraise.server", "static")]))
    handle_errors(app)
    app.add_middleware(Guard, settings=service.settings, tokens=app.state.tokens)
    return app
