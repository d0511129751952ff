"""All that deciding a run needs besides its episodes. It is stored, so that any door can decide."""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter

from handraise.learning.config import LearnerConfig
from handraise.learning.tasks import task_of
from handraise.policy.tools import ToolRules
from handraise.questions.types import Question
from handraise.store import runs
from handraise.store.database import Connection, Stored
from handraise.store.episodes import run_of
from handraise.store.tasks import Task
from handraise.store.tickets import Caps


@dataclass(frozen=True, slots=True, kw_only=True)
class RunConfig(LearnerConfig):
    name: str = ""
    """The file's, or empty."""
    contents: str = ""
    """A hash of a file's items."""
    paper: bool = False
    memory: bool = True
    has_expert: bool = True
    wave: int | None = None
    daily_asks: int | None = None
    seed: int = 0
    parts: int = 1
    """A long file is worked in so many batches, which share its audits and its waves."""
    always_ask: tuple[str, ...] = ()
    never_ask: tuple[str, ...] = ()
    shadow: bool = False
    """Its replies have been passed on already, and are only measured."""

    @property
    def tool_rules(self) -> ToolRules:
        return ToolRules(self.always_ask, self.never_ask)

    @property
    def caps(self) -> Caps:
        return Caps(self.aim.budget, self.daily_asks)

    @property
    def learns_from_answers(self) -> bool:
        return self.has_expert and not self.frozen and not self.paper

    @property
    def earns_trust(self) -> bool:
        """Whoever fixes the share of audits has said how much checking they want."""
        return self.learns_from_answers and self.aim.audit_rate is None

    def task(self, question: Question) -> Task:
        return next(task for task in self.tasks if task.name == task_of(question))

    def columns(self) -> dict[str, Any]:
        values: dict[str, Any] = _CONFIG.dump_python(self, mode="json", exclude={"trains_weights"})
        aim: dict[str, Any] = values.pop("aim")
        return values | aim


_CONFIG = TypeAdapter(RunConfig)


def config_of(run: Stored) -> RunConfig:
    columns = run._asdict()
    return _CONFIG.validate_python(columns | {"aim": columns})


def load_config(connection: Connection, batch: str) -> RunConfig | None:
    """None if the run has been forgotten."""
    run = runs.get(connection, run_of(batch))
    return config_of(run) if run else None
