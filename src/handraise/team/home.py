"""One home as a process sees it: the database, and what has been loaded from it."""

from collections.abc import Mapping
from pathlib import Path

from handraise.kinds.base import Kind
from handraise.kinds.registry import builtin_kinds
from handraise.models.encoder import DEFAULT_ENCODER, Encoder
from handraise.store.database import Database
from handraise.team.knowledge import Embeddings, Knowledge
from handraise.team.learner import Learner
from handraise.team.tasks import Task


class Home:
    def __init__(self, path: Path, encoder: str | None, own_kinds: Mapping[str, Kind]) -> None:
        self.path, self.own_kinds = path.resolve(), own_kinds
        self.kinds = builtin_kinds() | dict(own_kinds)
        self.database = Database(self.path)
        self.encoder = encoder or self.database.fact("encoder", DEFAULT_ENCODER)
        self.embeddings = Embeddings(self.database, None if self.encoder == "none" else Encoder(self.encoder))
        self._knowledge: dict[tuple[str, Task], Knowledge] = {}
        self._learners: dict[str, Learner] = {}

    def knowledge(self, scope: str, task: Task) -> Knowledge:
        if (scope, task) not in self._knowledge:
            self._knowledge[scope, task] = Knowledge(
                self.database, self.embeddings, scope, task, self.own_kinds
            )
        return self._knowledge[scope, task]

    def learner(self, team: str) -> Learner:
        return self._learners.setdefault(team, Learner(self.database, self.embeddings, team))
