"""What an application says of an answer.

It is kept, but it never becomes a remembered answer, a lesson or part of the accuracy estimate: its author
chooses what to report, and may pass on whatever an end user typed. A complaint goes to a reviewer instead.
"""

from dataclasses import asdict, dataclass
from typing import Any

from handraise.errors import InputError
from handraise.home import Home
from handraise.inbox.ticket import ShownDraft, Ticket, as_text
from handraise.questions.types import Question
from handraise.run.queue.results import SubmissionResult, find_submission
from handraise.settings.team import Settings
from handraise.store import reviews, submissions, tickets
from handraise.store.database import Connection
from handraise.store.questions import ROW
from handraise.store.tickets import Caps

MAX_COMMENT_CHARACTERS = 2_000
WORTH = 1.0
"""Someone says that it is wrong, so it ranks with the questions that the team has no answer to."""


@dataclass(frozen=True, slots=True)
class Receipt:
    id: str
    """The question's."""
    ticket: str | None
    """The open ticket under which a reviewer will look at it."""
    note: str
    """What follows from the feedback, in a sentence."""


def take_feedback(
    home: Home, settings: Settings, outcome: SubmissionResult, correct: bool, answer: Any, comment: str
) -> Receipt:
    if outcome.status != "answered":
        raise InputError(f"this question has no answer to judge yet; its status is {outcome.status}")
    if correct and answer is not None:
        raise InputError("send `answer` only with correct=false")
    if len(comment) > MAX_COMMENT_CHARACTERS or comment != comment.encode(errors="replace").decode():
        raise InputError(f"a comment must be text of {MAX_COMMENT_CHARACTERS:,} characters at most")
    database = home.database
    with database.read() as connection:
        stored = find_submission(connection, outcome.id, None)
    question, who = ROW.validate_json(stored.body).question, stored.caller or "the application"
    disputed = f"disputed by {who}: {comment[:200]}" if comment else f"disputed by {who}"
    given = None if outcome.answer is None else as_text(outcome.answer)
    drafts = [ShownDraft(disputed, (given if question.chat else outcome.solution) or "", given)]
    if answer is not None:
        answer = as_text(answer)
        reader = Ticket("", question, home.task_and_kind(question)[1], "unsure")
        drafts.append(ShownDraft(f"suggested by {who}", answer, reader.read(answer)))
    with database.write(locks=tickets.locks_of(question)) as connection:
        earlier = [row.submission for row in submissions.referrals(connection, question.key)]
        ticket, note = None, "Recorded."
        if not correct:
            ticket, note = _refer(connection, settings, question, [*map(asdict, drafts)], bool(earlier))
        submissions.put_feedback(
            connection,
            outcome.id,
            question=question.key,
            correct=correct,
            answer=answer,
            comment=comment,
            referred=ticket is not None or outcome.id in earlier,
        )
    return Receipt(outcome.id, ticket, note)


def _refer(
    connection: Connection, settings: Settings, question: Question, drafts: list[dict[str, Any]], again: bool
) -> tuple[str | None, str]:
    """Put a disputed answer to a reviewer: once for a question, and within the caps."""
    key = question.key
    ticket, caps = tickets.existing(connection, [key]).get(key), Caps(settings.budget, settings.daily_asks)
    referred = tickets.ticket_id(key), "Recorded. A reviewer will look, and their answer becomes the result."
    if ticket is not None and ticket.closed is None:
        return referred
    if again:
        return None, "Recorded. A reviewer has looked at a complaint about this question already."
    if settings.expert == "none" or caps.left(connection) < 1:
        return None, "Recorded. No reviewer is asked, since there is no expert or the caps are used up."
    shown = {"reason": "unsure", "worth": WORTH, "drafts": drafts}
    if ticket is None:
        tickets.open_new(connection, caps, [{"question": key, "kind": question.kind} | shown])
    else:
        tickets.reopen(connection, ticket.id, unreadable={}, **shown)
        reviews.clear_skips(connection, [key])
        caps.spend(connection, 1)
    return referred
