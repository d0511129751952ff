"""How many replicas a cluster gets, and what each reserves."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from handraise.models.replicas.messages import Cluster

CPUS_PER_REPLICA = 8


@dataclass(frozen=True, slots=True)
class ReplicaLayout:
    replicas: int
    size: float
    unit: str


def layout(machines: Sequence[Mapping[str, float]], cluster: Cluster) -> ReplicaLayout:
    """One model's part of these machines. With any GPU among them, only GPUs are used."""
    unit = "GPU" if any(machine.get("GPU", 0) >= 1 for machine in machines) else "CPU"
    # A cluster that scales up from nothing may have no worker yet.
    counts = [int(machine[unit]) for machine in machines if machine.get(unit, 0) >= 1] or [1]
    if cluster.size:
        room = _room(counts, cluster.size)
    else:
        room = sum(counts) if unit == "GPU" else sum(max(1, count // CPUS_PER_REPLICA) for count in counts)
    replicas = cluster.replicas or max(1, room // cluster.models)
    size = cluster.size or _even_share(counts, replicas * cluster.models)
    return ReplicaLayout(replicas, min(1, size) if unit == "GPU" else size, unit)


def _room(counts: Sequence[int], size: float) -> int:
    return sum(int(count // size) if size >= 1 else count * int(1 / size) for count in counts)


def _even_share(counts: Sequence[int], takers: int) -> float:
    """The most that each can have on a single machine. Ray counts in ten-thousandths."""
    whole = (size for size in range(max(counts), 0, -1) if _room(counts, size) >= takers)
    return next(whole, 10_000 // math.ceil(takers / sum(counts)) / 10_000)
