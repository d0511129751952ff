"""A running service for synchronous tests, and waiting for what its workers do."""

import asyncio
import time
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal

from handraise import Service
from handraise.settings.service import ServiceSettings


@contextmanager
def running(team, **settings):
    service = Service(team, ServiceSettings(**settings))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(service.running()):
        yield service


def decided(service, question, **fields):
    """The result once the team has answered it or asked. Calls without a user are one party's."""
    return asyncio.run(service.wait(service.submit(question, **{"one_party": True} | fields), 0, team=60))


def until(check, seconds=60):
    """What `check` gives, once that is true."""
    give_up = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)
    return found


def drain(service):
    asyncio.run(service.drain())
