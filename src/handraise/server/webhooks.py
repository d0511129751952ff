"""Announces new and resolved tickets, at least once, signed as the Standard Webhooks scheme has it."""

import asyncio
import base64
import hmac
import json
import random
from collections.abc import Sequence
from datetime import UTC, datetime

import aiohttp

from handraise import clock
from handraise.clock import DAY
from handraise.errors import log
from handraise.http_client import client_for
from handraise.run.queue.thread import LoopThread
from handraise.settings.service import ServiceSettings, is_loopback, signing_key
from handraise.store import webhooks as outbox
from handraise.store.database import COMMON, Database, Stored

POLL_SECONDS, TIMEOUT_SECONDS = 0.5, 10
FIRST_PAUSE, LONGEST_PAUSE, GIVE_UP_AFTER = 1.0, 3600, 3 * DAY
AT_ONCE = 8


class Webhook:
    def __init__(self, database: Database, settings: ServiceSettings) -> None:
        assert settings.webhook and settings.webhook_secret
        self.thread = LoopThread("webhook")
        self._database, self._url, self._address = database, settings.webhook, settings.address
        self._key = signing_key(settings.webhook_secret)
        with database.write(locks=[COMMON]) as connection:
            outbox.begin(connection)

    async def run(self) -> None:
        async with client_for(str(self._url), direct=is_loopback(self._url.host or "")) as client:
            await self.thread.repeat(lambda: self._deliver(client), POLL_SECONDS)

    async def _deliver(self, client: aiohttp.ClientSession) -> None:
        """Until nothing is due, or the receiver seems down."""
        while due := await asyncio.to_thread(self._claim):
            errors = await asyncio.gather(*(self._send(client, each) for each in due))
            await asyncio.to_thread(self._record, due, errors)
            if all(errors):
                break

    def _claim(self) -> Sequence[Stored]:
        """What is due. It comes due again by itself if this process dies, and no other sends it meanwhile."""
        with self._database.read() as connection:
            collects = outbox.unannounced(connection, 1) or outbox.cursor_is_old(connection)
            if not (collects or outbox.due(connection, 1)):
                return []
        with self._database.write(locks=[COMMON]) as connection:
            if collects:
                outbox.queue(connection, [(row, self._body(row)) for row in outbox.unannounced(connection)])
            due = outbox.due(connection, AT_ONCE)
            for each in due:
                outbox.change(connection, each.id, due=clock.now() + TIMEOUT_SECONDS + 2)
        return due

    def _body(self, row: Stored) -> str:
        """It names the ticket, and holds no word of its question or answer."""
        data = {"ticket": row.id, "kind": row.kind, "reason": row.reason}
        data["url"] = f"{self._address}/inbox/{row.id}"
        if row.event == "ticket.resolved":
            data |= {"outcome": "answered" if row.author else "withdrawn", "author": row.author}
        happened = datetime.fromtimestamp(row.happened, UTC).isoformat()
        return json.dumps({"type": row.event, "timestamp": happened, "data": data})

    async def _send(self, client: aiohttp.ClientSession, delivery: Stored) -> str | None:
        """Gives what went wrong, without the address, which may hold a secret."""
        now = str(int(clock.now()))
        signature = hmac.digest(self._key, f"{delivery.id}.{now}.{delivery.body}".encode(), "sha256")
        headers = {
            "webhook-id": delivery.id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                client.post(
                    str(self._url), data=delivery.body.encode(), headers=headers, allow_redirects=False
                ) as response,
            ):
                return None if response.status < 300 else f"HTTP {response.status}"
        except (aiohttp.ClientError, TimeoutError) as error:
            return type(error).__name__

    def _record(self, sent: Sequence[Stored], errors: Sequence[str | None]) -> None:
        now = clock.now()
        with self._database.write(locks=[COMMON]) as connection:
            for each, error in zip(sent, errors, strict=True):
                pause = min(LONGEST_PAUSE, FIRST_PAUSE * 2 ** min(each.attempts, 20))
                again = error and not (pause == LONGEST_PAUSE and now > each.happened + GIVE_UP_AFTER)
                due = now + pause * random.uniform(0.8, 1) if again else None
                outbox.change(connection, each.id, attempts=each.attempts + 1, error=error, due=due)
                if error and not (again and each.attempts):
                    log.warning("webhook %s: %s; %s", each.id, error, "retrying" if again else "given up")
