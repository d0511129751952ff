"""One home as a process sees it: the database, and what has been loaded from it."""

from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from pydantic import SecretStr

from handraise.errors import UnavailableError
from handraise.kinds.base import Kind
from handraise.kinds.registry import builtin_kinds
from handraise.models.encoder import DEFAULT_ENCODER, Encoder
from handraise.store.backends.base import DatabaseFailedError
from handraise.store.database import Database
from handraise.store.scopes import Sources
from handraise.team.advising import uploaded
from handraise.team.knowing.knowledge import Embeddings, Knowledge
from handraise.team.knowing.learner import Learner
from handraise.team.tasks import Task
from handraise.team.training import adapters

SCOPES_KEPT = 1024
"""A service has a scope for each end user. Those not used lately are loaded again."""


class Home:
    def __init__(
        self,
        path: Path,
        encoder: str | None,
        own_kinds: Mapping[str, Kind],
        database: SecretStr | None = None,
    ) -> None:
        self.path, self.own_kinds = path.resolve(), own_kinds
        self.kinds = builtin_kinds() | dict(own_kinds)
        self.database = Database(self.path, database)
        self.encoder = encoder or self.database.fact("encoder", DEFAULT_ENCODER)
        self.embeddings = Embeddings(self.database, None if self.encoder == "none" else Encoder(self.encoder))
        self._knowledge = lru_cache(SCOPES_KEPT)(self._load)
        self._learners: dict[str, Learner] = {}
        self.clear_stale_files()

    def clear_stale_files(self) -> None:
        """Erase the files that `forget` or the removal of a catalogue has made stale, on any machine."""
        uploaded.erase_removed(self.database)
        if (forgot := self.database.fact("forgot")) is not None:
            note = self.path / "forgot"
            if not note.exists() or note.read_text() != str(forgot):
                adapters.erase_unused(self.database)
                note.write_text(str(forgot))

    def scrub(self) -> bool:
        """Erase the bytes of what has been forgotten, if that is due."""
        if not self.database.fact("scrub due"):
            return False
        try:
            self.clear_stale_files()
            self.database.scrub()
            self.database.remember("scrub due", False)
        except (DatabaseFailedError, OSError) as error:
            left = "forgotten questions may have left bytes behind, which `handraise forget` alone erases"
            raise UnavailableError(f"{error}; {left}") from error
        return True

    def knowledge(self, scope: str | Sources, task: Task) -> Knowledge:
        return self._knowledge(Sources((scope,)) if isinstance(scope, str) else scope, task)

    def _load(self, circle: Sources, task: Task) -> Knowledge:
        return Knowledge(self.database, self.embeddings, circle, task, self.own_kinds)

    def learner(self, team: str) -> Learner:
        return self._learners.setdefault(team, Learner(self.database, self.embeddings, team))
