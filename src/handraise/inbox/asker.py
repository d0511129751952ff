"""The episode behind a ticket, as far as a reviewer needs it."""

from pydantic import BaseModel

from handraise.policy.base import Plan
from handraise.policy.state import Draft, State
from handraise.policy.tools import MustAsk
from handraise.store import episodes
from handraise.store.database import Connection


class Asker(BaseModel):
    key: str
    state: State
    confidence: float | None
    plan: Plan | None = None
    must_ask: MustAsk | None = None

    @property
    def taken(self) -> Draft | None:
        return self.plan.taken(self.state) if self.plan else None


def latest_asker(connection: Connection, question: str) -> Asker | None:
    """The latest that has drafts."""
    askers = map(Asker.model_validate_json, episodes.latest_asked(connection, question, 5))
    return next((asker for asker in askers if asker.state.drafts), None)
