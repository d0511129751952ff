"""A stalled request for advice goes to the expert, through the same tickets and caps as any question."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from handraise.home import Home
from handraise.inbox.answering import ADVICE_TASK
from handraise.inbox.consulting import Consultation, consult
from handraise.inbox.experts.base import Expert
from handraise.inbox.ticket import ShownDraft
from handraise.kinds.open import Open
from handraise.questions.types import Question
from handraise.store import leases, questions, tasks, tickets
from handraise.store.database import Connection
from handraise.store.tickets import Caps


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
    has_expert: bool
    expert: Expert | None
    """With None, tickets wait in the inbox."""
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
        if before.answer is not None or not self.has_expert:
            return before if before.answer else Referral()
        database = self.home.database
        with leases.worker(database) as worker:
            with database.write(locks=tickets.locks_of(question)) as connection:
                exists = bool(tickets.existing(connection, [question.key]))
                asked = not exists and self._open(connection, question, drafts)
            if not (exists or asked):
                return Referral()
            outcome = Consultation()
            if self.expert:
                outcome = await consult(self.home, worker, self.expert, question, Open(), self.instructions)
        return replace(self.standing(question), asked=asked, tokens=outcome.tokens)

    def _open(self, connection: Connection, question: Question, drafts: Sequence[str]) -> bool:
        if self.caps.left(connection) < 1:
            return False
        tasks.register(connection, ADVICE_TASK)
        shown = [asdict(ShownDraft("team", text, text)) for text in drafts]
        ticket = {
            "question": question.key,
            "kind": ADVICE_TASK.kind,
            "reason": "unsure",
            "worth": 1.0,
            "drafts": shown,
        }
        tickets.open_new(connection, self.caps, [ticket])
        return True
