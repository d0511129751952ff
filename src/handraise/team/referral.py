"""A stalled request for advice goes to the expert, through the same tickets and caps as any question."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import Connection

from handraise.errors import InputError
from handraise.experts.base import Expert, ShownDraft
from handraise.kinds.open import Open
from handraise.models.base import Reply
from handraise.questions.types import Question
from handraise.store import advice, episodes, leases, questions, tables, tickets
from handraise.store.database import get_fact, set_fact
from handraise.store.tickets import Caps, ticket_id
from handraise.team.desk import to_ticket
from handraise.team.home import Home
from handraise.team.tasks import Task

TASK = Task("advice", "open")


class AdviceCaps(Caps):
    def budget_left(self, connection: Connection) -> float:
        """Requests for advice count towards the budget as questions do."""
        if self.budget is None:
            return math.inf
        admitted = sum(each.admitted_under(connection, self.budget) for each in (episodes, advice))
        spent = tickets.count(connection, tables.tickets.c.budget == self.budget)
        return max(0, math.floor(self.budget * admitted + 1e-9) - spent)


@dataclass(frozen=True, slots=True)
class Outcome:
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
    caps: AdviceCaps
    instructions: str

    def standing(self, question: Question) -> Outcome:
        """What has come of asking this before."""
        with self.home.database.read() as connection:
            given = questions.answers_to(connection, [question.key]).get(question.key)
            ticket = tickets.existing(connection, [question.key]).get(question.key)
        return Outcome(given.text if given else None, ticket.id if ticket else None)

    async def refer(self, question: Question, drafts: Sequence[str]) -> Outcome:
        """Ask, unless it has been asked before or the caps forbid it."""
        before = self.standing(question)
        if before.answer is not None or self.expert is None:
            return before if before.answer else Outcome()
        database, name = self.home.database, ticket_id(question.key)
        with leases.worker(self.home.path) as worker:
            with database.write() as connection:
                exists = bool(tickets.existing(connection, [question.key]))
                asked = not exists and self._open(connection, question, drafts)
                row = tickets.claim(connection, self.home.path, name, worker)
            if row is None or self.expert.name in row.unreadable:
                return self.standing(question)
            ticket = to_ticket(row, Open(), self.instructions)
            reply = await self.expert.answer(ticket)
            text = reply.text if isinstance(reply, Reply) else reply
            tokens = reply.prompt_tokens + reply.completion_tokens if isinstance(reply, Reply) else 0
            if text is None:
                return Outcome(None, name, asked)
            with database.write() as connection:
                try:
                    ticket.read(text)
                except InputError:
                    tickets.change(connection, name, unreadable=row.unreadable | {self.expert.name: text})
                    return Outcome(None, name, asked, tokens)
                questions.add_answers(connection, [(question, text)], self.expert.name)
        return Outcome(text, name, asked, tokens)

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
