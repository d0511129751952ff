"""Who learns, and from what."""

from dataclasses import dataclass

from handraise.store.tasks import Task


@dataclass(frozen=True, slots=True, kw_only=True)
class LearnerConfig:
    id: str = ""
    """The run's. Its own lessons count for more in its calibration."""
    stream: bool = False
    scope: str = ""
    service_scope: str | None = None
    """The home's scope, for the stream of one of a service's keys. One student serves all of its users."""
    tasks: tuple[Task, ...] = ()
    team: str = ""
    """A hash of the members, their adapters and the tasks. A policy is learned for one team."""
    policy: str = "value"
    learns_policy: bool = False
    frozen: bool = False
    student: bool = False
    embeds: bool = False
    recalls: bool = False
    """Some agent is shown similar cases."""

    @property
    def earns_trust(self) -> bool:
        """Whether its confidence counts only as far as people have checked it."""
        return False
