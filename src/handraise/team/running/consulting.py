"""Putting one ticket to an expert, and storing the answer at once."""

import asyncio
import logging
import time
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, Row

from handraise.errors import InputError, TooLongError, UnavailableError
from handraise.experts.base import Expert, ShownDraft, Ticket
from handraise.experts.model import ModelExpert
from handraise.experts.stored import StoredExpert
from handraise.experts.terminal import TerminalExpert, inert
from handraise.kinds.base import Kind
from handraise.models.base import Reply
from handraise.questions.types import Question
from handraise.store import leases, questions, tables, tickets
from handraise.team.running.grouping import GroupWriter

LONGEST_WAIT = 60
"""Seconds for which a call waits on another that is asking the same thing."""


@dataclass(frozen=True, slots=True)
class Consultation:
    answered: bool = False
    tokens: int = 0


def to_ticket(row: Row[Any], kind: Kind, instructions: str) -> Ticket:
    question = replace(questions.QUESTION.validate_json(row.body), kind=row.kind)
    drafts = tuple(ShownDraft(**draft) for draft in row.drafts)
    return Ticket(row.id, question, kind, row.reason, drafts, instructions, row.opened)


async def consult(
    write: GroupWriter, worker: str, expert: Expert, question: Question, kind: Kind, instructions: str
) -> Consultation:
    """Ask about the question's open ticket, unless someone else has it or this expert has failed on it."""
    name, give_up = tickets.ticket_id(question.key), time.monotonic() + LONGEST_WAIT

    def is_open(connection: Connection) -> bool:
        return bool(tickets.count(connection, tables.tickets.c.id == name, tickets.IS_OPEN))

    def claim(connection: Connection) -> tuple[Row[Any] | None, bool]:
        row = tickets.claim(connection, name, worker)
        return row, row is not None or is_open(connection)

    while True:
        row, still_open = await write(claim)
        if row is not None:
            break
        if not still_open or isinstance(expert, StoredExpert | TerminalExpert) or time.monotonic() > give_up:
            return Consultation(answered=not still_open)
        await asyncio.sleep(0.1)
    ticket = replace(to_ticket(row, kind, instructions), question=question)
    has_failed = expert.name in row.unreadable and isinstance(expert, ModelExpert)
    reply = None if has_failed else await _answer(expert, ticket)
    tokens = reply.prompt_tokens + reply.completion_tokens if isinstance(reply, Reply) else 0
    text = reply.text if isinstance(reply, Reply) else reply
    readable = text is not None and _reads(ticket, text)
    unreadable = row.unreadable | ({} if text is None else {expert.name: text})

    def store(connection: Connection) -> None:
        if text is None or not readable:
            leases.confirm(connection, worker)  # an answer is stored even without the lease
            tickets.change(connection, name, lease=None, unreadable=unreadable)
        elif not isinstance(expert, ModelExpert) or is_open(connection):  # a model yields to a person
            questions.add_answers(connection, [(question, text)], expert.name)

    is_person = not isinstance(expert, StoredExpert | ModelExpert)
    try:
        await write(store, now=is_person)
    except UnavailableError:
        if is_person and text and readable:
            hand_back(name, text)
        raise
    return Consultation(readable, tokens)


def hand_back(ticket: str, text: str) -> None:
    """A person's answer that could not be stored goes to standard error, since nothing else holds it."""
    logging.getLogger("handraise").error(
        "This answer was not stored. Give it again with `handraise inbox answer %s -`:\n%s",
        ticket,
        inert(text).plain,
    )


async def _answer(expert: Expert, ticket: Ticket) -> str | Reply | None:
    """A model that has no room for the drafts goes without. With none for the question, people get it."""
    try:
        return await expert.answer(ticket)
    except TooLongError:
        return await _answer(expert, replace(ticket, drafts=())) if ticket.drafts else ""


def _reads(ticket: Ticket, text: str) -> bool:
    try:
        ticket.read(text)
    except InputError:
        return False
    return True
