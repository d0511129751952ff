"""Taking people's answers, and taking them back. None is dropped, and none replaces another unseen."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from handraise import clock
from handraise.errors import InputError
from handraise.inbox.ticket import Ticket
from handraise.questions.types import Question, digest
from handraise.store import general, holds, lessons, questions, reviews, tickets
from handraise.store.backends.base import DatabaseFailedError
from handraise.store.database import COMMON, Connection, Database, Stored
from handraise.store.questions import RETRACTION, Answer
from handraise.store.tasks import Task

Action = Literal["accept", "edit", "write"]
Role = Literal["first", "correction", "late", "second"]
ADVICE_TASK = Task("advice", "open")
"""A stalled request for advice is asked under it."""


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
    return question.task == ADVICE_TASK.name


def standing(connection: Connection, question: Question) -> Answer | None:
    """This very question's answer, unless it was taken back."""
    found = questions.answer_to(connection, question)
    return found if found and found.question == question.key else None


def awaits_second(earlier: Sequence[Stored], reviewer: str) -> bool:
    """Whether this reviewer's answer would be the second one, given without sight of the first."""
    return any(review.wants_second and review.reviewer != reviewer for review in earlier)


def revision(answer: Answer | None, earlier: Sequence[Stored]) -> str:
    """Changes with the standing answer, and whenever a conflict begins or ends."""
    conflicts = [(review.id, review.disputed) for review in earlier if review.disputed or review.settled_by]
    return digest(answer and answer.id, conflicts)[:12]


def record(
    connection: Connection,
    ticket: Ticket,
    text: str,
    reviewer: str,
    action: Action = "write",
    *,
    as_general: bool = False,
    second_review: float = 0.0,
) -> Stored:
    """Store an answer, once however often it is sent, and give its review for `conclude`.

    `second_review` is the share of first answers that get one.
    """
    question, key, now = ticket.question, ticket.question.key, clock.now()
    before, earlier = standing(connection, question), reviews.of(connection, key)
    role = _role(connection, ticket, text, before, earlier, reviewer)
    stands, seconds = role in ("first", "correction"), holds.release(connection, key, reviewer)
    own = next((r for r in reversed(earlier) if r.reviewer == reviewer and not r.undone), None)
    if own and own.text == text and not (stands or _is_from_before_reopening(own, earlier)):
        return own

    # An author's last word takes the place of their earlier one, which is then in conflict with nothing.
    outdated = [r for r in earlier if r.reviewer == reviewer and _is_beside(r) and not stands]
    reviews.change(connection, outdated, disputed=False, settled=now)
    if role != "late":
        reviews.change(connection, earlier, wants_second=False)
    if stands:
        questions.add_answers(connection, [(question, text)], reviewer)
        settle(connection, earlier, reviewer, now)
    if marks := stands and as_general and not general.is_general(connection, key):
        general.make_general(connection, key)
    return reviews.add(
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
        disputed=not stands,  # until `conclude` has compared the two
        seconds=seconds,
        created=now,
    )


def conclude(database: Database, ticket: Ticket, review: Stored) -> Given:
    """Compare a late answer with the one that stands. That may take a model, so it holds no lock."""
    question, answer, conflict = ticket.question, ticket.read(review.text), review.disputed
    if review.settled_by:  # it is sent again after it was overruled
        with database.read() as connection:
            stands = standing(connection, question)
        conflict = stands is None or stands.text != review.text
    elif conflict and review.agrees is None:
        with database.read() as connection:
            other = ticket.kind.extract_trusted(questions.get_answer(connection, review.met).text, question)
        conflict = other is None or not (other == answer or ticket.kind.confirms(other, answer, question))
        outcome = {"agrees": False} if conflict else {"agrees": True, "disputed": False}
        with suppress(DatabaseFailedError), database.write(locks=[COMMON]) as connection:
            reviews.change(connection, [review], **outcome)  # or it stays disputed
    return Given(
        ticket.id, review.id, answer, review.role, conflict, not (review.answer and is_advice(question))
    )


def settle(connection: Connection, earlier: Sequence[Stored], reviewer: str, now: float) -> None:
    """End the open conflicts among a question's reviews."""
    disputed = [review for review in earlier if review.disputed]
    reviews.change(connection, disputed, disputed=False, settled_by=reviewer, settled=now)


def undo(connection: Connection, question: Question, reviewer: str, id: int | None = None) -> str | None:
    """Take back one of the reviewer's answers, by default the latest, and give what they had typed."""
    earlier = reviews.of(connection, question.key)
    review = next((r for r in reversed(earlier) if r.reviewer == reviewer and id in (None, r.id)), None)
    if review is None:
        raise InputError("you have no such answer to this ticket; only your own can be undone")
    if review.undone:
        return None
    if review.answer and is_advice(question):
        raise InputError("advice is passed on at once, so it cannot be undone; correct it for later requests")
    before = standing(connection, question)
    if review.answer and before and before.id != review.answer:
        raise InputError(f"{before.author} has replaced that answer since; correct the ticket instead")

    reviews.change(connection, [review], undone=clock.now(), disputed=False, wants_second=False)
    if before and not review.settled:
        _bring_back_outdated(connection, review, before, earlier)
    if review.answer:
        _step_back(connection, question, review, reviews.of(connection, question.key))
    elif review.role == "second" and before:
        first = [r for r in earlier if r.answer == before.id and r.role == "first"]
        reviews.change(connection, first, wants_second=True)
    return None if review.action == "accept" else str(review.text)


def _role(
    connection: Connection,
    ticket: Ticket,
    text: str,
    before: Answer | None,
    earlier: Sequence[Stored],
    reviewer: str,
) -> Role:
    if before is None or tickets.is_open(connection, ticket.question.key):
        return "first"
    if before.id == ticket.replaces and ticket.revision in (None, revision(before, earlier)):
        return "correction"
    is_met = any(r.met == before.id and not r.undone for r in earlier)
    if before.author == reviewer and before.text != text and not is_met:
        return "correction"  # its author has seen it, and nobody has answered since
    return "second" if awaits_second(earlier, reviewer) else "late"


def _is_beside(review: Stored) -> bool:
    """A late or second answer that has not been undone, overruled or outdated."""
    return not (review.answer or review.undone or review.settled)


def _is_from_before_reopening(review: Stored, earlier: Sequence[Stored]) -> bool:
    """The ticket has been answered afresh since, so the same text is a new answer and no resend."""
    return not _is_beside(review) and any(r.role == "first" and r.id > review.id for r in earlier)


def _bring_back_outdated(
    connection: Connection, undone: Stored, stands: Answer, earlier: Sequence[Stored]
) -> None:
    """The late answer, if any, whose place the undone one had taken."""
    own = (
        r for r in reversed(earlier) if r.reviewer == undone.reviewer and r.id < undone.id and not r.undone
    )
    if (last := next(own, None)) and last.settled == undone.created and not last.settled_by:
        reviews.change(
            connection, [last], settled=None, disputed=last.text != stands.text and not last.agrees
        )


def _step_back(connection: Connection, question: Question, undone: Stored, earlier: Sequence[Stored]) -> None:
    """Append what stands in place of an undone answer: the one before it, a late one, or none."""

    def append(text: str, author: str) -> int:
        questions.add_answers(connection, [(question, text)], author)
        return questions.last_answer(connection)

    key = question.key
    beside = [r for r in earlier if r.met == undone.answer]
    late = min(filter(_is_beside, beside), key=lambda r: not r.agrees, default=None)
    if undone.general or not (undone.met or late):
        general.make_private(connection, key)

    if undone.met:
        old = questions.get_answer(connection, undone.met)
        again = append(old.text, old.author)
        reviews.change(connection, [r for r in earlier if r.answer == old.id], answer=again)
        reviews.change(connection, [r for r in earlier if r.met == old.id], met=again)
        settled = [r for r in earlier if r.settled == undone.created and r.settled_by and not r.undone]
        reviews.change(connection, settled, disputed=True, settled=None, settled_by=None)
        if undone.role == "first":  # an application had disputed the old one
            tickets.reopen(connection, tickets.ticket_id(key))
    elif late:
        promoted = append(late.text, late.reviewer)
        reviews.change(connection, beside, met=promoted)
        reviews.change(connection, [r for r in beside if r.text == late.text], disputed=False)
        reviews.change(connection, [late], answer=promoted, role="first", met=None, agrees=None)
    else:
        append(RETRACTION, undone.reviewer)
        tickets.reopen(connection, tickets.ticket_id(key))
        lessons.ungrade(connection, key)
