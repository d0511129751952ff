"""A real server on a free loopback port, in a thread."""

import asyncio
import threading
import time
from contextlib import contextmanager

import httpx

from handraise.server.access import Caller
from handraise.server.app import create_app
from handraise.server.listening import listen
from handraise.server.running import Server
from handraise.settings.service import load_service_settings
from handraise.team.service import Service


class Served:
    def __init__(self, service, app):
        self.service, self.app, self.team = service, app, service.team
        self.url, self.tokens = service.settings.address, app.state.tokens
        self._secrets, self._clients = {}, []

    def token(self, role="admin", name=None):
        """The same one for the same name, which by default is the role."""
        caller = Caller(name or role, role)
        if caller not in self._secrets:
            self._secrets[caller] = self.tokens.create(caller.name, role, replace=True)
        return self._secrets[caller]

    def client(self, role="admin", name=None):
        """Sends a bearer token, or with the role None nothing."""
        headers = {"Authorization": f"Bearer {self.token(role, name)}"} if role else {}
        client = httpx.Client(base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False)
        self._clients.append(client)
        return client

    def link(self, role="admin", name=None):
        """Signs a browser in, which then lands on its start page."""
        self.token(role, name)
        return self.tokens.link(name or role)

    def drain(self):
        asyncio.run(self.service.drain())

    def close(self):
        for client in self._clients:
            client.close()


def eventually(condition, seconds=30):
    """What `condition` gives, once that is true."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return result


@contextmanager
def serving(team, **settings):
    """`settings` are the fields of `ServiceSettings`."""
    with listen("127.0.0.1", 0) as listener:
        service = Service(team, load_service_settings(**settings, port=listener.getsockname()[1]))
        served = Served(service, create_app(service))
        server = Server(served.app)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while not server.started:
            assert thread.is_alive(), "the server did not start"
            time.sleep(0.005)
        try:
            yield served
        finally:
            served.close()
            server.should_exit = True
            thread.join(30)
            assert not thread.is_alive(), "the server did not stop"
