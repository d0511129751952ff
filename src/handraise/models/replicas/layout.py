"""How many replicas a cluster gets, and what each reserves."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

CPUS_PER_REPLICA = 8


@dataclass(frozen=True, slots=True)
class Layout:
    replicas: int
    cpus: float = 0
    gpus: float = 0


def layout(machines: Sequence[Mapping[str, float]], replicas: int | None = None, models: int = 1) -> Layout:
    """One model's part of these machines. With any GPU among them, only GPUs are used."""
    if gpus := [int(machine["GPU"]) for machine in machines if machine.get("GPU", 0) >= 1]:
        replicas = replicas or max(1, sum(gpus) // models)
        return Layout(replicas, gpus=min(1, _even_share(gpus, replicas * models)))
    # A cluster that scales up from nothing may have no worker yet.
    cpus = [int(machine["CPU"]) for machine in machines if machine.get("CPU", 0) >= 1] or [1]
    replicas = replicas or max(1, sum(max(1, count // CPUS_PER_REPLICA) for count in cpus) // models)
    return Layout(replicas, cpus=_even_share(cpus, replicas * models))


def _even_share(counts: Sequence[int], takers: int) -> float:
    """The most that each can have on a single machine. Ray counts in ten-thousandths."""
    whole = (size for size in range(max(counts), 0, -1) if sum(count // size for count in counts) >= takers)
    return next(whole, 10_000 // math.ceil(takers / sum(counts)) / 10_000)
