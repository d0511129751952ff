"""Who learns, and from what."""

from dataclasses import dataclass, field

from handraise.policy.gate import Aim
from handraise.store.scopes import Sources, students_sources
from handraise.store.tasks import Task

STUDENT_KINDS = ("label", "tags", "json", "open")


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
    """A hash of the members, their adapters, the tasks and the encoder. A policy is learned for one team."""
    policy: str = "value"
    learns_policy: bool = False
    aim: Aim = field(default_factory=Aim)
    frozen: bool = False
    student: bool = False
    embeds: bool = False
    recalls: bool = False
    """Some agent is shown similar cases."""
    trains_weights: bool = False
    """A model is trained between its waves. This is not stored, since it takes a process with that model."""

    @property
    def teachers(self) -> Sources:
        """Whose answers teach its student, and earn its tools their trust."""
        if self.service_scope is None:
            return Sources((self.scope,))
        return students_sources(self.service_scope, self.scope)

    @property
    def approves(self) -> bool:
        """Whether some of its answers are free text, which people may approve for reuse."""
        return any(task.kind == "open" for task in self.tasks)

    @property
    def leans_on_student(self) -> bool:
        """Whether the student is behind most answers. Beside a model, that of free text may have none.

        A model that is trained between waves is a student too.
        """
        return self.trains_weights or (self.student and not (self.approves and self.recalls))

    @property
    def earns_trust(self) -> bool:
        """Whether its confidence counts only as far as people have checked it."""
        return False
