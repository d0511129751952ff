"""Taking people's answers, and taking them back. None is dropped, and none replaces another unseen."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Row, select, update

from handraise.errors import InputError
from handraise.experts.base import Ticket
from handraise.questions.types import Question
from handraise.store import general, lessons, questions, reviews, tables, tickets
from handraise.store.backends.base import DatabaseFailedError
from handraise.store.questions import RETRACTION, Answer
from handraise.team.advising.referral import TASK as ADVICE
from handraise.team.home import Home
from handraise.team.knowing.learner import STATE
from handraise.team.running.batch import EPISODE, Batch

Action = Literal["accept", "edit", "write"]
Role = Literal["first", "correction", "late", "second"]
_REVIEW = reviews.reviews.c


@dataclass(frozen=True, slots=True)
class Given:
    ticket: str
    review: int
    """What `undo` takes."""
    answer: str
    """What was read from the text."""
    role: Role
    """A first answer or a correction stands. A late or second one is kept beside the one that does."""
    conflict: bool
    """It differs from the answer that stands."""
    can_undo: bool = True

    @property
    def stands(self) -> bool:
        return self.role in ("first", "correction")


def is_advice(question: Question) -> bool:
    return question.task == ADVICE.name


def standing(connection: Connection, question: Question) -> Answer | None:
    """This very question's answer, unless it was taken back."""
    found = questions.answer_to(connection, question)
    return found if found and found.question == question.key else None


def give(
    home: Home,
    ticket: Ticket,
    text: str,
    reviewer: str,
    action: Action = "write",
    *,
    as_general: bool = False,
    second_review: float = 0.0,
) -> Given:
    """Store an answer, once however often it is sent. `second_review` is the share that gets one."""
    answer, question, key = ticket.read(text), ticket.question, ticket.question.key
    with home.database.write() as connection:
        before, earlier = standing(connection, question), reviews.of(connection, key)
        role = _role(connection, ticket, before, earlier, reviewer)
        seconds = reviews.release(connection, key, reviewer)
        own = next((r for r in reversed(earlier) if r.reviewer == reviewer and not r.undone), None)
        stands = role in ("first", "correction")
        if own and own.text == text and not stands:
            return Given(
                ticket.id, own.id, answer, own.role, own.disputed, not (own.answer and is_advice(question))
            )
        now, marks = time.time(), stands and as_general and not general.is_general(connection, key)
        if role != "late":
            reviews.change(connection, _REVIEW.question == key, wants_second=False)
        if stands:
            questions.add_answers(connection, [(question, text)], reviewer)
            reviews.settle(connection, key, reviewer, now)
        if marks:
            general.make_general(connection, key)
        review = reviews.add(
            connection,
            question=key,
            reviewer=reviewer,
            action=action,
            text=text,
            role=role,
            answer=questions.last_answer(connection) if stands else None,
            met=before and before.id,
            general=marks,
            wants_second=role == "first" and int(key[-8:], 16) < second_review * 16**8,
            disputed=not stands,  # until they are compared, which may take a model and so holds no lock
            seconds=seconds,
            created=now,
        )
    if stands or before is None:
        with suppress(DatabaseFailedError):  # the answer is stored, and the next run grades by it
            _grade_audits(home, ticket, answer)
        return Given(ticket.id, review.id, answer, role, False, not is_advice(question))
    other = ticket.kind.extract_trusted(before.text, question)
    agrees = other is not None and (other == answer or ticket.kind.same(other, answer, question))
    with suppress(DatabaseFailedError), home.database.write() as connection:  # or it stays disputed
        reviews.change(
            connection, _REVIEW.id == review.id, agrees=agrees, **({"disputed": False} if agrees else {})
        )
    return Given(ticket.id, review.id, answer, role, not agrees)


def awaits_second(earlier: Sequence[Row[Any]], reviewer: str) -> bool:
    """Whether this reviewer's answer would be the second one, given without sight of the first."""
    return any(review.wants_second and review.reviewer != reviewer for review in earlier)


def _role(
    connection: Connection, ticket: Ticket, before: Answer | None, earlier: Sequence[Row[Any]], reviewer: str
) -> Role:
    if before is None or tickets.count(connection, tables.tickets.c.id == ticket.id, tickets.IS_OPEN):
        return "first"
    if before.id == ticket.replaces:
        return "correction"
    return "second" if awaits_second(earlier, reviewer) else "late"


def undo(home: Home, ticket: Ticket, reviewer: str, id: int | None = None) -> str | None:
    """Take back one of the reviewer's answers, by default the latest, and give what they had typed."""
    question, key = ticket.question, ticket.question.key
    with home.database.write() as connection:
        earlier = reviews.of(connection, key)
        review = next((r for r in reversed(earlier) if r.reviewer == reviewer and id in (None, r.id)), None)
        if review is None:
            raise InputError("you have no such answer to this ticket; only your own can be undone")
        if review.undone:
            return None
        if review.answer and is_advice(question):
            raise InputError(
                "advice is passed on at once, so it cannot be undone; correct it for later requests"
            )
        before = standing(connection, question)
        if review.answer and before and before.id != review.answer:
            raise InputError(f"{before.author} has replaced that answer since; correct the ticket instead")
        ended = {"undone": time.time(), "disputed": False, "wants_second": False}
        reviews.change(connection, _REVIEW.id == review.id, **ended)
        if review.role == "second" and not review.answer and before:
            reviews.change(
                connection, _REVIEW.answer == before.id, _REVIEW.role == "first", wants_second=True
            )
        restored = _step_back(connection, home, question, review, earlier) if review.answer else None
    if restored and (answer := ticket.kind.extract_trusted(restored, question)):
        _grade_audits(home, ticket, answer)
    return None if review.action == "accept" else str(review.text)


def _step_back(
    connection: Connection, home: Home, question: Question, review: Row[Any], earlier: Sequence[Row[Any]]
) -> str | None:
    """Append what stands in place of an undone answer: the one before it, one that came late, or none."""
    answers, key = tables.answers, question.key
    late = next((r for r in earlier if r.met == review.answer and not (r.undone or r.answer)), None)
    if review.general:
        make_private(connection, home, key)
    if review.met:
        old = connection.execute(select(answers).where(answers.c.id == review.met)).one()
        questions.add_answers(connection, [(question, old.text)], old.author)
        again = questions.last_answer(connection)
        for column in (_REVIEW.answer, _REVIEW.met):
            reviews.change(connection, _REVIEW.question == key, column == old.id, **{column.name: again})
        settled = (_REVIEW.question == key, _REVIEW.settled == review.created, _REVIEW.undone.is_(None))
        reviews.change(connection, *settled, disputed=True, settled=None, settled_by=None)
        if review.role == "first":  # an application had disputed the old one
            tickets.reopen(connection, tickets.ticket_id(key))
        return str(old.text)
    if late:
        questions.add_answers(connection, [(question, late.text)], late.reviewer)
        promoted = {"answer": questions.last_answer(connection), "role": "first", "met": None, "agrees": None}
        reviews.change(connection, _REVIEW.id == late.id, disputed=False, **promoted)
        others = (_REVIEW.question == key, _REVIEW.met == review.answer)
        reviews.change(connection, *others, met=promoted["answer"])
        return str(late.text)
    questions.add_answers(connection, [(question, RETRACTION)], review.reviewer)
    make_private(connection, home, key)
    _wait_again(connection, home, key)
    return None


def make_private(connection: Connection, home: Home, key: str) -> None:
    """Take a general mark back. Other callers' tickets that its answer had settled are open again."""
    episode = tables.episodes.c
    for other, ticket in tickets.existing(connection, general.make_private(connection, key)).items():
        bodies = connection.scalars(select(episode.body).where(episode.question == other))
        relied = any(
            e.stage == "waiting" or e.source in ("expert", "memory")
            for e in map(EPISODE.validate_json, bodies.all())
        )
        if (
            ticket.closed
            and relied
            and not questions.answer_to(connection, questions.load(connection, other))
        ):
            _wait_again(connection, home, other)


def _wait_again(connection: Connection, home: Home, key: str) -> None:
    """Reopen the ticket, and unsettle the episodes and audits that its answer had settled."""
    name, lesson, episode = tickets.ticket_id(key), tables.lessons.c, tables.episodes.c
    tickets.reopen(connection, name)
    by_expert = update(tables.lessons).where(lesson.question == key, ~lesson.by_gold)
    connection.execute(by_expert.values(grades=None, graded_by=None, took_right=None))
    settled = select(episode.body).where(episode.question == key, episode.stage == "answered")
    took_it = [e for e in map(EPISODE.validate_json, connection.scalars(settled)) if e.source != "team"]
    if tickets.existing(connection, [key]):
        for each in took_it:
            each.stage, each.source, each.ticket = "waiting", None, name
        Batch(home.database, "", "", took_it, set(took_it)).save(connection)


def _grade_audits(home: Home, ticket: Ticket, answer: str) -> None:
    """So that `status` takes an audit into account before the next run does."""
    with home.database.read() as connection:
        audits = lessons.checks_of(connection, ticket.question.key)
    taken = {row.id: STATE.validate_json(row.state).drafts[row.take].answer or "" for row in audits}
    if taken and ticket.question.kind in home.kinds:
        graded = [
            {"of": id, "took_right": ticket.kind.same(answer, own, ticket.question)}
            for id, own in taken.items()
        ]
        with home.database.write() as connection:
            lessons.save(connection, graded)
