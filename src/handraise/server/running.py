"""The HTTP server's process: its start, its greeting and its end."""

import gc
import logging
import signal
import socket
import sys
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI

from handraise.errors import UnavailableError, log
from handraise.server.app import create_app
from handraise.server.tokens import Tokens
from handraise.settings.service import ServiceSettings, is_loopback
from handraise.settings.words import describe_aim
from handraise.team.service import Service
from handraise.team.team import Team

SWITCH_INTERVAL = 0.001
"""A request gives up Python's lock at every query, and during a fit would wait the usual 5 ms for it."""
GRACE_SECONDS = 5
"""For which a shutdown waits for requests under way."""


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, ready: Callable[[], None] = lambda: None) -> None:
        """It keeps no access log, since a path or a query may hold a user's text."""
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            lifespan="on",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)
        self._service, self._ready = app.state.service, ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self._ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.stop_waiting()
        await super().shutdown(sockets)


def run(team: Team, settings: ServiceSettings, listener: socket.socket) -> None:
    """Serve until SIGINT or SIGTERM. The process is this server's alone."""
    sys.setswitchinterval(SWITCH_INTERVAL)
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)
    settings = settings.model_copy(update={"port": listener.getsockname()[1]})
    app = create_app(Service(team, settings))
    server = Server(app, lambda: _greet(team, settings, app.state.tokens))
    for stop in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises these again once it has shut down
        signal.signal(stop, server.handle_exit)
    gc.freeze()  # a full collection stops every request, so spare it all that the imports made
    server.run([listener])
    if not (server.started or server.should_exit):
        raise UnavailableError("the service could not start")
    print("Stopped.", flush=True)


def _greet(team: Team, settings: ServiceSettings, tokens: Tokens) -> None:
    lines = [f"Handraise serves {team.home.database.place} at {settings.address}"]
    if team.has_model:
        lines.append(
            f"Model: {', '.join(team.roster.names) or 'none'}. Aim: {describe_aim(team.settings.aim)}."
        )
    else:
        lines.append("It has no model, so it can only review and check. Name one with --model.")
    if not is_loopback(settings.host) and not settings.address.startswith("https:"):
        lines.append("Warning: beyond loopback, tokens travel unencrypted. Put a TLS proxy in front.")
    if settings.notify and not settings.url:
        lines.append(
            f"Links in notices begin with {settings.address}. If reviewers use another address, set --url."
        )
    # The link is a secret, so a log gets it only if there is no admin's token and it works on loopback alone.
    withheld = not sys.stdout.isatty() and (settings.token or settings.is_exposed)
    if withheld or tokens.admin_is_signed_in():
        lines.append("`handraise token link` prints a sign-in link.")
    else:
        lines.append(f"Sign in as admin, once, within a day: {tokens.link()}")
    print("\n".join(lines), flush=True)
