"""What the applications' latest requests took, to set against calling the model directly."""

from collections import Counter
from dataclasses import dataclass

from pydantic_core import from_json

from handraise.store import submissions
from handraise.store.database import Connection

REQUESTS = 1_000


@dataclass(frozen=True, slots=True)
class Served:
    """The first five count requests by how they stand. Repeats count each time."""

    team: int = 0
    student: int = 0
    """Answered by the team with no model call."""
    memory: int = 0
    expert: int = 0
    unanswered: int = 0
    drafts: int = 0
    """Those that a model wrote."""
    tokens: int = 0

    @property
    def requests(self) -> int:
        return self.team + self.student + self.memory + self.expert + self.unanswered


def served(connection: Connection) -> Served:
    counts = Counter[str]()
    for body in submissions.latest_episodes(connection, REQUESTS):
        episode = from_json(body)
        state, source = episode["state"], episode["source"] if episode["stage"] == "answered" else None
        if source == "team" and not state["tokens"]:
            source = "student"
        counts[source or "unanswered"] += 1
        if state["tokens"]:  # a repeat that joins a ticket shows drafts for which it did not pay
            counts.update(tokens=state["tokens"], drafts=sum(bool(d["tokens"]) for d in state["drafts"]))
    return Served(**counts)
