"""The expert's answer to every question. It is written with no drafts in view, and all methods share it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from handraise.errors import InputError
from handraise.evaluation.exam import Exam
from handraise.evaluation.options import Setup
from handraise.evaluation.work import Work
from handraise.inbox.experts.base import Expert, is_person
from handraise.inbox.ticket import Ticket, as_text
from handraise.models.base import Reply
from handraise.questions.types import Row, digest

GOLD = "gold"
_WRONG_TRIES = 20


@dataclass(frozen=True, slots=True)
class Verdict:
    text: str | None = None
    answer: str | None = None
    right: bool = False
    tokens: int = 0


def expert_of(setup: Setup, rows: Sequence[Row]) -> Any:
    """Unless one is named: the file's answers, or else its gold as an expert who never errs."""
    expert = setup.part("expert")
    if expert in ("inbox", "terminal"):
        if "expert" in setup.given:
            raise InputError(
                "an evaluation needs the expert's answer to every question; use stored, gold or a model"
            )
        expert = "stored" if any(row.expert for row in rows) else GOLD
    elif expert == "stored" and not any(row.expert for row in rows):
        raise InputError("--expert stored needs experts' answers; see --expert-column, or use --expert gold")
    return expert


async def consult(expert: Expert | None, exam: Exam, row: Row, work: Work) -> tuple[str | None, int]:
    """The text, and a model's tokens. Without an `expert`, the gold speaks. The gold of code is no answer."""
    if expert is None:
        return (None if row.question.kind == "code" else row.gold), 0
    ticket = Ticket(row.id, row.question, exam.kind(row), "unsure", instructions=exam.instructions(row))
    key = digest("expert", expert.name, row.question.key)
    may_be_a_person = is_person(expert)  # whose answers nothing else keeps
    if may_be_a_person and (kept := work.get(key)):
        return kept.decode(), 0
    reply = await expert.answer(ticket)
    reply = reply if isinstance(reply, Reply) else Reply(as_text(reply) or "")
    if may_be_a_person and reply.text:
        work.keep(key, reply.text.encode(errors="replace"))
    return reply.text or None, reply.prompt_tokens + reply.completion_tokens


def slip(
    exam: Exam, row: Row, others: Sequence[str | None], rate: float, seed: int
) -> tuple[bool, str | None]:
    """Whether an imperfect expert errs here, and how: another option, or another question's answer.

    The questions on which they err at one rate are among those at any higher rate.
    """
    dice = random.Random(digest("slip", seed, row.question.key))
    if dice.random() >= rate:
        return False, None
    options = exam.kind(row).allowed(row.question)
    pool = [f"({option})" for option in options] if row.question.choices else options or others
    tries = dice.sample(pool, min(len(pool), _WRONG_TRIES))
    readable = ((text, exam.read(row, text)) for text in tries)
    return True, next((text for text, answer in readable if answer and not exam.is_right(row, answer)), None)


@dataclass(frozen=True, slots=True)
class SharedAnswers:
    """The shared answers, as an expert whom a `Team` can ask."""

    name: str
    texts: dict[str, str | None]
    automatic: bool = True

    async def answer(self, ticket: Ticket) -> str | None:
        return self.texts[replace(ticket.question, proposal="").key]  # an exam's rows have none
