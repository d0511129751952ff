"""The `local:` team member under `--ray`.

Ray's driver runs in a child process, because Ray ends a driver's process when its cluster dies, and takes
over its signals. So a run can stop in order, and a server can wait for the cluster to come back.
"""

import asyncio
import itertools
import subprocess
import sys
import threading
import weakref
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, Self

from handraise import extras
from handraise.errors import UnavailableError
from handraise.models.base import Reply, Request
from handraise.models.local import LocalModel
from handraise.models.lora import content_name, read_adapter
from handraise.models.replicas.messages import Adapter, Call, Cluster, Start, received, send

STOP_WAIT_SECONDS = 20


class RayModel(LocalModel):
    """It has the local model's name, so results, policies and adapters carry over either way."""

    def __init__(self, source: str, cluster: Cluster, *, adapter: Path | None = None, **options: Any) -> None:
        """`options` are those of `LocalModel`, for each replica."""
        super().__init__(source)
        self._start = Start(cluster, source, options)
        self._turn = threading.Lock()
        self._drivers: list[_Driver] = []  # at most one
        self.use_adapter(adapter)
        weakref.finalize(self, _stop, self._drivers)

    @classmethod
    def like(cls, model: LocalModel, cluster: Cluster) -> Self:
        hosted = cls(model.source, cluster, adapter=model._adapter, device=model._device, dtype=model._dtype)
        hosted.name = model.name
        return hosted

    async def reply(self, request: Request) -> Reply:
        with self._turn:
            if not self._drivers or self._drivers[0].ended:
                self._drivers[:] = [_Driver(self.name, self._start)]
            future = self._drivers[0].submit(request, self._carried)
        return await asyncio.wrap_future(future)

    def use_adapter(self, folder: Path | None) -> None:
        files = read_adapter(folder) if folder else {}
        self._carried = Adapter(content_name(files), files) if files else Adapter()

    def close(self) -> None:
        """Fail the open requests and release the replicas. A later request starts them again."""
        with self._turn:
            _stop(self._drivers)


def _stop(drivers: "list[_Driver]") -> None:
    while drivers:
        drivers.pop().stop()


class _Driver:
    """The child process. It ends when its input does, and Ray ends the replicas with it."""

    def __init__(self, name: str, start: Start) -> None:
        extras.require("ray", "--ray")
        self.ended = False
        self._name = name
        self._why = f"{name}: lost the Ray cluster at {start.cluster.address}"
        self._adapter = Adapter()
        self._numbers = itertools.count()
        self._open: dict[int, Future[Reply]] = {}
        self._outbox: SimpleQueue[Start | Adapter | Call | None] = SimpleQueue()
        self._outbox.put(start)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "handraise.models.replicas.driver"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # Ray keeps its own logs
            start_new_session=True,  # Ctrl-C is for the run, which then closes its models
        )
        for work, pipe in ((self._write, self._process.stdin), (self._read, self._process.stdout)):
            threading.Thread(target=work, args=(pipe,), name=name, daemon=True).start()

    def submit(self, request: Request, adapter: Adapter) -> Future[Reply]:
        if adapter.key != self._adapter.key:
            self._adapter = adapter
            self._outbox.put(adapter)
        number, future = next(self._numbers), Future[Reply]()
        self._open[number] = future
        future.add_done_callback(lambda _: self._done(number))
        self._outbox.put(Call(number, request))
        if self.ended:
            self._settle(number, UnavailableError(self._why))
        return future

    def stop(self) -> None:
        self._why = f"{self._name} was closed"
        self._end()

    def _done(self, number: int) -> None:
        if self._open.pop(number).cancelled():
            self._outbox.put(Call(number))

    def _settle(self, number: int, outcome: Reply | Exception) -> None:
        with suppress(KeyError, InvalidStateError):  # cancelled or failed meanwhile
            if isinstance(outcome, Reply):
                self._open[number].set_result(outcome)
            else:
                self._open[number].set_exception(outcome)

    def _write(self, pipe: IO[bytes]) -> None:
        with suppress(BrokenPipeError), pipe:
            while message := self._outbox.get():
                send(pipe, message)

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            for message in received(pipe):
                if isinstance(message, str):  # why the driver gives up
                    self._why = f"{self._name}: {message}"
                    break
                self._settle(*message)
        self._end()

    def _end(self) -> None:
        self.ended = True
        self._outbox.put(None)
        for number in self._open.copy():
            self._settle(number, UnavailableError(self._why))
        try:
            self._process.wait(STOP_WAIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
