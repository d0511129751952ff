"""One home as a process sees it: the database, and what has been loaded from it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from pydantic import SecretStr

from handraise.errors import InputError, UnavailableError
from handraise.kinds.base import Kind
from handraise.kinds.open import Open
from handraise.kinds.tool import Tool
from handraise.knowledge.search import Articles, Knowledge
from handraise.knowledge.support import Support
from handraise.learning import adapters
from handraise.learning.embeddings import Embeddings
from handraise.learning.learner import Learner
from handraise.learning.tasks import known_tasks, task_of
from handraise.models.detector import Detector
from handraise.models.encoder import DEFAULT_ENCODER, Encoder
from handraise.models.judge import ModelJudge
from handraise.policy.state import State
from handraise.questions.chat import TOOL
from handraise.questions.types import Question
from handraise.store import catalogues
from handraise.store.backends.base import DatabaseFailedError
from handraise.store.database import Database
from handraise.store.grouping import GroupWriter
from handraise.store.tasks import Task


class Home:
    def __init__(
        self,
        path: Path,
        encoder: str | None,
        own_kinds: Mapping[str, Kind],
        database: SecretStr | None = None,
        knowledge: Path | None = None,
    ) -> None:
        self.path = path.resolve()
        self.database = Database(self.path, database)
        self.write = GroupWriter(self.database)
        self.encoder = encoder or self.database.state().encoder or DEFAULT_ENCODER
        self.embeddings = Embeddings(self.database, None if self.encoder == "none" else Encoder(self.encoder))
        encode = self.embeddings.of_texts if self.embeddings.encoder else None
        self.refusals = Detector(encode, files("handraise.learning") / "refusals.toml")
        self.judge = ModelJudge()
        self.open = Open(encode=encode, model=self.judge)
        self.own_kinds: Mapping[str, Kind] = {"open": self.open, TOOL: Tool(self.open), **own_kinds}
        """Those that take the place of the registry's: this home's `open` and `tool`, and the user's."""
        self.knowledge = Knowledge(self._articles(knowledge), self.embeddings.of_texts)
        self.support = Support(self.open, self.embeddings.of_texts)
        self.learner = Learner(self.database, self.embeddings, self.own_kinds, self.judge, self.support)
        self.clear_stale_files()

    def prepare(self, states: Sequence[State]) -> list[State]:
        """Each with its question's vector and, if it has yet to be drafted, the passages that bear on it."""
        vectors, prepared = self.embeddings.of(state.question for state in states), []
        for state in states:
            vector, passages = vectors[state.question.key], state.passages
            if passages is None and not state.drafts:
                passages = () if state.question.chat else self.knowledge.search(state.question, vector)
            prepared.append(replace(state, embedding=vector, passages=passages))
        return prepared

    def task_and_kind(self, question: Question) -> tuple[Task, Kind]:
        """Of a stored question. A user's kind that is not here reads the text at its next run."""
        name = task_of(question)
        task = known_tasks(self.database).get(name, Task(name, question.kind or "open"))
        return task, self.learner.kind(question.scope, task) if self.learner.has_kind(
            task.kind
        ) else self.open

    def clear_stale_files(self) -> None:
        """Erase the files that `forget` or the removal of a catalogue has made stale, on any machine."""
        catalogues.erase_removed(self.database)
        if (forgot := self.database.state().forgot) is not None:
            note = self.path / "forgot"
            if not note.exists() or note.read_text() != str(forgot):
                adapters.erase_unused(self.database)
                note.write_text(str(forgot))

    def scrub(self) -> bool:
        """Erase the bytes of what has been forgotten, if that is due."""
        if not self.database.state().scrub_due:
            return False
        try:
            self.clear_stale_files()
            self.database.scrub()
            self.database.remember(scrub_due=False)
        except (DatabaseFailedError, OSError) as error:
            left = "forgotten questions may have left bytes behind, which `handraise forget` alone erases"
            raise UnavailableError(f"{error}; {left}") from error
        return True

    def _articles(self, path: Path | None) -> Articles | None:
        if path and self.embeddings.encoder is None:
            raise InputError("--knowledge needs an encoder to find passages with; leave out --encoder none")
        return (
            Articles(path, self.database, self.embeddings.encoder)
            if path and self.embeddings.encoder
            else None
        )
