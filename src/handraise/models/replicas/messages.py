"""What a team and its Ray driver tell each other, pickled over the driver's standard input and output."""

import pickle
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, Any

from handraise.errors import InputError
from handraise.models.base import Request


@dataclass(frozen=True, slots=True)
class Cluster:
    address: str
    replicas: int | None = None
    """Of each model. None is one for each GPU, or else by the CPUs."""
    size: float | None = None
    """The part of a GPU, or else the CPUs, that a replica reserves. None is an even share."""
    models: int = 1
    """How many models share the cluster evenly."""
    patience: float = 120
    """Seconds without a word from the cluster, or without any replica, after which the run stops."""

    def __post_init__(self) -> None:
        # Ray takes "local" as an order to start a cluster, which is the operator's to configure.
        if not re.fullmatch(r"auto|(ray://)?([\w.-]+|\[[\w:]+\]):\d{1,5}", self.address):
            raise InputError(f"--ray {self.address!r}: write auto or HOST:PORT, of a cluster that is running")
        if self.size and self.size > 1 and self.size % 1:
            raise InputError(f"--replica-size {self.size:g}: above 1, Ray takes only whole numbers")


@dataclass(frozen=True, slots=True)
class Start:
    """The first message."""

    cluster: Cluster
    source: str
    options: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Adapter:
    """Later calls use this. It travels as bytes, since the machines may share no disk."""

    key: str = ""
    """A hash of the files. Empty for no adapter."""
    files: Mapping[str, bytes] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Call:
    """The driver answers with the number and a reply or an error. Without a request, it cancels that call."""

    number: int
    request: Request | None = None


def send(pipe: IO[bytes], message: object) -> None:
    with suppress(BrokenPipeError):  # whoever reads the other pipe sees that the process has ended
        pickle.dump(message, pipe)
        pipe.flush()


def received(pipe: IO[bytes]) -> Iterator[Any]:
    with suppress(EOFError, pickle.UnpicklingError):  # the sender ended, maybe in mid-message
        while True:
            yield pickle.load(pipe)
