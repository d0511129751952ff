"""Putting one ticket to an expert, and storing the answer at once."""

import asyncio
import time
from dataclasses import dataclass, replace
from functools import partial

from handraise.errors import InputError, TooLongError, UnavailableError, log
from handraise.home import Home
from handraise.inbox import answering
from handraise.inbox.experts.base import Expert, is_person
from handraise.inbox.experts.terminal import inert
from handraise.inbox.ticket import Ticket, as_text, to_ticket
from handraise.kinds.base import Kind
from handraise.models.base import Reply
from handraise.questions.types import Question
from handraise.store import holds, questions, tickets
from handraise.store.database import COMMON, Connection, Stored

LONGEST_WAIT = 60
"""Seconds for which a call waits on another that is asking the same expert the same thing."""


@dataclass(frozen=True, slots=True)
class Consultation:
    answered: bool = False
    tokens: int = 0


async def consult(
    home: Home, worker: str, expert: Expert, question: Question, kind: Kind, instructions: str
) -> Consultation:
    """Ask about the question's open ticket, unless someone else has it or this expert has failed on it."""
    give_up, locks = time.monotonic() + LONGEST_WAIT, [*tickets.locks_of(question), COMMON]
    while True:
        stored, hold = await home.write(
            partial(_take, question, expert.name, worker), locks=locks, durable=False
        )
        if stored is None:
            return Consultation(answered=True)
        if hold is None:
            break
        if hold.reviewer != expert.name or hold.worker is None or time.monotonic() > give_up:
            return Consultation()
        await asyncio.sleep(0.1)

    ticket, person = replace(to_ticket(stored, kind, instructions), question=question), is_person(expert)
    reply = await _answer(expert, ticket) if person or expert.name not in stored.unreadable else None
    text = reply.text if isinstance(reply, Reply) else reply
    answer = text if text is not None and _reads(ticket, text, person) else None
    is_costly = person or isinstance(reply, Reply)  # and so worth keeping even if it holds no answer

    def store(connection: Connection) -> Stored | None:
        if answer is not None and person:
            return answering.record(connection, ticket, answer, expert.name)
        holds.release(connection, question.key, expert.name)
        if answer is None and text is not None and is_costly:
            tickets.change(connection, ticket.id, unreadable=stored.unreadable | {expert.name: text})
        elif answer is not None and tickets.is_open(connection, question.key):  # it yields to a person
            questions.add_answers(connection, [(question, answer)], expert.name)
        return None

    try:
        review = await home.write(store, locks=locks, now=person)
    except UnavailableError:
        if person and answer:
            hand_back(ticket.id, answer)
        raise
    if review is not None and review.answer is None:
        await asyncio.to_thread(answering.conclude, home.database, ticket, review)
    tokens = reply.prompt_tokens + reply.completion_tokens if isinstance(reply, Reply) else 0
    return Consultation(answer is not None, tokens)


def hand_back(ticket: str, text: str) -> None:
    """A person's answer that could not be stored goes to standard error, since nothing else holds it."""
    again = f"This answer was not stored. Give it again with `handraise inbox answer {ticket} -`"
    log.error("%s:\n%s", again, inert(text).plain)


def _take(
    question: Question, expert: str, worker: str, connection: Connection
) -> tuple[Stored | None, Stored | None]:
    """The ticket if it is open, and someone else's hold on it if there is one."""
    stored = tickets.get(connection, tickets.ticket_id(question.key))
    if stored is None or stored.closed is not None:
        return None, None
    if holds.take(connection, question.key, expert, worker=worker):
        return stored, None
    return stored, holds.holder(connection, question.key)


async def _answer(expert: Expert, ticket: Ticket) -> str | Reply | None:
    """A model that has no room for the drafts goes without. With none for the question, people get it."""
    try:
        given = await expert.answer(ticket)
        return given if isinstance(given, Reply | None) else as_text(given)
    except TooLongError:
        return await _answer(expert, replace(ticket, drafts=())) if ticket.drafts else Reply("")


def _reads(ticket: Ticket, text: str, person: bool) -> bool:
    try:
        if person:
            ticket.check_is_explicit(text, "return a draft's `text`", "return `ticket.rejection(words)`")
    except InputError as error:
        log.warning("Ticket %s stays open after the answer %r: %s.", ticket.id, text, error)
        return False
    try:
        ticket.read(text)
    except InputError:
        return False
    return True
