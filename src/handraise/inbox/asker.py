"""The episode behind a ticket, as far as a reviewer needs it."""

from pydantic import BaseModel

from handraise.policy.state import Draft, State
from handraise.policy.tools import MustAsk
from handraise.store import episodes
from handraise.store.database import Connection


class _Verdict(BaseModel):
    take: int | None = None


class Asker(BaseModel):
    key: str
    state: State
    confidence: float | None
    plan: _Verdict | None = None
    must_ask: MustAsk | None = None

    @property
    def taken(self) -> Draft | None:
        return None if self.plan is None or self.plan.take is None else self.state.drafts[self.plan.take]


def latest_asker(connection: Connection, question: str) -> Asker | None:
    """The latest that has drafts."""
    askers = map(Asker.model_validate_json, episodes.latest_asked(connection, question, 5))
    return next((asker for asker in askers if asker.state.drafts), None)
