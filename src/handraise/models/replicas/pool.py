"""A model's replicas: which one gets a call, and what happens when it dies."""

import asyncio
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.exceptions import ActorDiedError, RayActorError

from handraise.errors import HandraiseError, QuestionError, UnavailableError
from handraise.models.base import Reply, Request
from handraise.models.replicas.layout import ReplicaLayout
from handraise.models.replicas.messages import Start
from handraise.models.replicas.replica import Replica

TRIES = 4
"""A request that this many replicas died under may be what kills them."""
STRAGGLER_SECONDS = 5
UNEVEN_CALLS = 3
"""The imbalance that is worth it to keep a question on one replica, whose cache holds its prompt."""


@dataclass(eq=False)
class _Member:
    actor: Any
    calls: int = 0
    ping: asyncio.Task[None] = field(init=False)
    """Done while the replica is believed to be up."""

    def doubt(self) -> None:
        self.ping = asyncio.create_task(self._until_up())

    async def _until_up(self) -> None:
        while True:
            try:
                await self.actor.ping.remote()
                return
            except ActorDiedError:  # for good: it cannot be created, or was ended on purpose
                raise
            except RayActorError:
                await asyncio.sleep(0.5)

    @property
    def is_up(self) -> bool:
        return self.ping.done() and not self.ping.exception()


class ReplicaPool:
    def __init__(self, start: Start, layout: ReplicaLayout) -> None:
        self._cluster, self._layout = start.cluster, layout
        self._has_replied = False
        replica: Any = ray.remote(Replica)
        wishes = {
            "num_cpus": 0,
            "max_restarts": -1,
            "max_concurrency": 100_000,
            "scheduling_strategy": "SPREAD",
        }
        wishes["num_gpus" if layout.unit == "GPU" else "num_cpus"] = layout.size
        prefix = f"handraise-{uuid.uuid4().hex[:8]}"
        self._members = [
            _Member(replica.options(name=f"{prefix}-{i}", **wishes).remote(start.source, start.options))
            for i in range(layout.replicas)
        ]
        for member in self._members:
            member.doubt()
        self._started = asyncio.create_task(self._start())

    async def reply(self, request: Request, key: str, files: Any) -> Reply:
        await asyncio.shield(self._started)
        for _ in range(TRIES):
            member = _choose(await self._up(), request)
            member.calls += 1
            call = member.actor.reply.remote(request, key, [files])
            try:
                outcome: Reply | HandraiseError = await call
            except RayActorError:
                if member.is_up:  # its machine may have held others
                    for each in filter(lambda each: each.is_up, self._members):
                        each.doubt()
                continue
            except asyncio.CancelledError:
                ray.cancel(call)
                raise
            finally:
                member.calls -= 1
            if isinstance(outcome, HandraiseError):
                raise outcome
            self._has_replied = True
            return outcome
        error = QuestionError if self._has_replied else UnavailableError
        raise error(f"{TRIES} Ray replicas in a row died on one request; they may lack memory")

    async def close(self) -> None:
        up = [member.actor for member in self._members if member.is_up]
        with suppress(TimeoutError, RayActorError):
            await asyncio.wait_for(asyncio.gather(*(actor.close.remote() for actor in up)), STRAGGLER_SECONDS)
        for member in self._members:
            ray.kill(member.actor)

    async def _start(self) -> None:
        """Wait a little for the rest, or the first replica to come up would get the whole first batch."""
        await self._up()
        await asyncio.wait([member.ping for member in self._members], timeout=STRAGGLER_SECONDS)

    async def _up(self) -> list[_Member]:
        """The replicas that are up, as soon as there is one."""
        while not (up := [member for member in self._members if member.is_up]):
            if not (coming := [member.ping for member in self._members if not member.ping.done()]):
                cause = str(self._members[0].ping.exception()).strip().rpartition("\n")[2]
                raise ConnectionError(
                    f"no replica can run; is Handraise installed on each machine? ({cause})"
                )
            patience = self._cluster.patience
            if not (await asyncio.wait(coming, timeout=patience, return_when=asyncio.FIRST_COMPLETED))[0]:
                needs = f"{self._layout.size:g} {self._layout.unit} free (--replica-size)"
                raise ConnectionError(f"no replica was up for {patience:g} s; each needs {needs}")
        return up


def _choose(members: list[_Member], request: Request) -> _Member:
    usual = members[hash(request.question.key) % len(members)]
    idlest = min(members, key=lambda member: member.calls)
    return usual if usual.calls < idlest.calls + UNEVEN_CALLS else idlest
