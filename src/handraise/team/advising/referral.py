"""A stalled request for advice goes to the expert, through the same tickets and caps as any question."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from sqlalchemy import Connection

from handraise.experts.base import Expert, ShownDraft
from handraise.experts.inbox import InboxExpert
from handraise.kinds.open import Open
from handraise.questions.types import Question
from handraise.store import leases, questions, tickets
from handraise.store.database import get_fact, set_fact
from handraise.store.tickets import Caps
from handraise.team.home import Home
from handraise.team.running.consulting import Consultation, consult
from handraise.team.running.grouping import GroupWriter
from handraise.team.tasks import Task

TASK = Task("advice", "open")


@dataclass(frozen=True, slots=True)
class Referral:
    answer: str | None = None
    ticket: str | None = None
    """None if nobody was asked."""
    asked: bool = False
    """This request opened the ticket."""
    tokens: int = 0


@dataclass(frozen=True, slots=True)
class Referrals:
    home: Home
    expert: Expert | None
    caps: Caps
    instructions: str

    def standing(self, question: Question) -> Referral:
        """What has come of asking this before."""
        with self.home.database.read() as connection:
            given = questions.answer_to(connection, question)
            ticket = tickets.existing(connection, [question.key]).get(question.key)
        return Referral(given.text if given else None, ticket.id if ticket else None)

    async def refer(self, question: Question, drafts: Sequence[str]) -> Referral:
        """Ask, unless it has been asked before or the caps forbid it."""
        before = self.standing(question)
        if before.answer is not None or self.expert is None:
            return before if before.answer else Referral()
        database = self.home.database
        with leases.worker(database) as worker:
            with database.write() as connection:
                exists = bool(tickets.existing(connection, [question.key]))
                asked = not exists and self._open(connection, question, drafts)
            if not (exists or asked):
                return Referral()
            outcome = Consultation()
            if not isinstance(self.expert, InboxExpert):
                outcome = await consult(
                    GroupWriter(database), worker, self.expert, question, Open(), self.instructions
                )
        return replace(self.standing(question), asked=asked, tokens=outcome.tokens)

    def _open(self, connection: Connection, question: Question, drafts: Sequence[str]) -> bool:
        tasks = get_fact(connection, "tasks", [])
        if all(task["name"] != TASK.name for task in tasks):  # first, since the last is the home's default
            set_fact(connection, "tasks", [asdict(TASK), *tasks])
        shown = [asdict(ShownDraft("team", text, text)) for text in drafts]
        ticket = {
            "question": question.key,
            "kind": TASK.kind,
            "reason": "unsure",
            "worth": 1.0,
            "drafts": shown,
        }
        return bool(tickets.open_within(connection, self.caps, [ticket]))
