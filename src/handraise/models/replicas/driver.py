"""The child process that joins the Ray cluster for one model. It never starts a cluster."""

import asyncio
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NoReturn
from urllib.parse import urlsplit

import ray

from handraise.errors import HandraiseError
from handraise.models.base import Request
from handraise.models.replicas.layout import layout
from handraise.models.replicas.messages import Adapter, Call, Start, received, send
from handraise.models.replicas.pool import ReplicaPool

HEARTBEAT_SECONDS = 2


class Driver:
    def __init__(self, start: Start, output: IO[bytes]) -> None:
        self._start, self._cluster, self._output = start, start.cluster, output
        self._calls: dict[int, asyncio.Task[None]] = {}

    async def run(self, messages: Iterator[Adapter | Call]) -> NoReturn:
        with self._or_give_up("cannot join"):
            head = await asyncio.wait_for(asyncio.to_thread(self._join), self._cluster.patience)
            nodes = ray.nodes()  # type: ignore[no-untyped-call]
            machines = [node["Resources"] for node in nodes if node["Alive"]]
            pool = ReplicaPool(self._start, layout(machines, self._cluster))
        self._heartbeat = asyncio.create_task(self._watch(head))
        key, files = "", None
        with self._or_give_up("cannot use"):
            while message := await asyncio.to_thread(next, messages, None):
                if isinstance(message, Adapter):
                    key, files = message.key, ray.put(message.files)
                elif message.request:
                    answering = self._answer(pool, message.number, message.request, key, files)
                    self._calls[message.number] = asyncio.create_task(answering)
                elif cancelled := self._calls.pop(message.number, None):
                    cancelled.cancel()
            for call in self._calls.values():
                call.cancel()
            await pool.close()
        os._exit(0)

    async def _answer(self, pool: ReplicaPool, number: int, request: Request, key: str, files: Any) -> None:
        with self._or_give_up("cannot use"):
            try:
                send(self._output, (number, await pool.reply(request, key, files)))
            except HandraiseError as error:
                send(self._output, (number, error))
        del self._calls[number]

    def _join(self) -> str:
        """Returns the head's address."""
        if (address := self._cluster.address) != "auto":
            self._knock(address)  # Ray itself would try a wrong address for minutes
        ray.init(address, log_to_driver=False)
        return str(ray.get_runtime_context().gcs_address) if address == "auto" else address

    async def _watch(self, head: str) -> None:
        """Ray itself takes a minute to notice that its head is gone."""
        with self._or_give_up("lost"):
            while True:
                await asyncio.sleep(HEARTBEAT_SECONDS)
                await asyncio.to_thread(self._knock, head)

    def _knock(self, address: str) -> None:
        head = urlsplit(f"//{address.removeprefix('ray://')}")
        socket.create_connection((head.hostname, head.port or 0), self._cluster.patience).close()

    @contextmanager
    def _or_give_up(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Ray, gRPC and sockets share no base class
            silent = f"no reply within {self._cluster.patience:g} s"
            cause = silent if isinstance(error, TimeoutError) else " ".join(str(error).split()) or repr(error)
            send(self._output, f"{what} the Ray cluster at {self._cluster.address}: {cause:.300}")
            os._exit(1)  # an orderly exit would wait for threads that wait for the cluster


def main() -> None:
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what Ray prints must not land among the replies
    messages = received(sys.stdin.buffer)
    asyncio.run(Driver(next(messages), output).run(messages))


if __name__ == "__main__":
    main()
