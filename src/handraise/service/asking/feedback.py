"""What an application says of an answer.

It is kept, but it never becomes a remembered answer, a lesson or part of the accuracy estimate: its author
chooses what to report, and may pass on whatever an end user typed. A complaint goes to a reviewer instead.
"""

from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection

from handraise.errors import InputError
from handraise.experts.base import ShownDraft, Ticket
from handraise.questions.types import Question
from handraise.service.asking.intake import ROW
from handraise.service.asking.outcomes import SubmissionResult, find
from handraise.store import submissions, tickets
from handraise.store.tickets import Caps
from handraise.team.tasks import kind_of
from handraise.team.team import Team

MAX_COMMENT_CHARACTERS = 2_000
WORTH = 1.0
"""Someone says that it is wrong, so it ranks with the questions that the team has no answer to."""


@dataclass(frozen=True, slots=True)
class Receipt:
    id: str
    ticket: str | None
    """The open ticket under which a reviewer will look at it."""
    note: str


def take_feedback(
    team: Team, outcome: SubmissionResult, correct: bool, answer: str | None, comment: str
) -> Receipt:
    if outcome.status != "answered":
        raise InputError(f"this question has no answer to judge yet; its status is {outcome.status}")
    if correct and answer is not None:
        raise InputError("send `answer` only with correct=false")
    if len(comment) > MAX_COMMENT_CHARACTERS or comment != comment.encode(errors="replace").decode():
        raise InputError(f"a comment must be text of {MAX_COMMENT_CHARACTERS:,} characters at most")
    database = team.home.database
    with database.read() as connection:
        stored = find(connection, outcome.id, None)
    question, who = ROW.validate_json(stored.body).question, stored.caller or "the application"
    disputed = f"disputed by {who}" + f": {comment[:200]}" * bool(comment)
    drafts = [ShownDraft(disputed, outcome.solution or "", outcome.answer)]
    if answer is not None:
        reader = Ticket("", question, kind_of(database, team.home.own_kinds, question), "unsure")
        drafts.append(ShownDraft(f"suggested by {who}", answer, reader.read(answer)))
    with database.write() as connection:
        earlier = [row.submission for row in submissions.referrals(connection, question.key)]
        ticket, note = None, "Recorded."
        if not correct:
            ticket, note = _refer(connection, team, question, [*map(asdict, drafts)], bool(earlier))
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
    connection: Connection, team: Team, question: Question, drafts: list[dict[str, Any]], again: bool
) -> tuple[str | None, str]:
    """Put a disputed answer to a reviewer: once for a question, and within the caps."""
    settings, key = team.settings, question.key
    ticket, caps = tickets.existing(connection, [key]).get(key), Caps(settings.budget, settings.daily_asks)
    referred = tickets.ticket_id(key), "Recorded. A reviewer will look, and their answer becomes the result."
    if ticket is not None and ticket.closed is None:
        return referred
    if again:
        return None, "Recorded. A reviewer has looked at a complaint about this question already."
    if settings.expert == "none" or min(caps.budget_left(connection), caps.left_today(connection)) < 1:
        return None, "Recorded. No reviewer is asked, since there is no expert or the caps are used up."
    shown = {"reason": "unsure", "worth": WORTH, "drafts": drafts}
    if ticket is None:
        tickets.open_within(connection, caps, [{"question": key, "kind": question.kind} | shown])
    else:
        tickets.reopen(connection, ticket.id, lease=None, unreadable={}, **shown)
    return referred
