"""What one reviewer may see of one ticket. What must stay blind is left out here, for page and API alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection, Row, func, select

from handraise.episode.episode import Episode
from handraise.experts.base import Ticket
from handraise.questions.types import Reason
from handraise.service.review import drafts
from handraise.service.review.drafts import DraftOption
from handraise.service.review.queue import due
from handraise.service.review.solved import Similar
from handraise.store import hints, reviews, submissions, tables
from handraise.store.database import unindexed
from handraise.store.general import is_general
from handraise.store.questions import RETRACTION
from handraise.team import answering
from handraise.team.answering import is_advice
from handraise.team.running.batch import EPISODE

State = Literal["open", "second", "hinted", "answered", "withdrawn"]
MOST_HISTORY = 50


@dataclass(frozen=True, slots=True)
class Said:
    """An answer that someone gave."""

    id: int | None
    """To correct the one that stands, send this as `replaces`."""
    review: int | None
    text: str
    answer: str | None
    author: str
    created: float
    status: Literal["stands", "replaced", "undone", "agrees", "conflict", "overruled"]
    second: bool = False
    settled_by: str | None = None


@dataclass(frozen=True, slots=True)
class Hint:
    text: str
    author: str
    created: float
    outcome: str | None


@dataclass(frozen=True, slots=True)
class TicketView:
    id: str
    state: State
    question: str
    context: str | None
    choices: tuple[str, ...]
    topic: str | None
    instructions: str
    kind: str
    advice: bool
    scope: str
    reason: Reason
    why: str
    blind: bool
    confidence: float | None
    waiting: int
    """How many questions this one answer resolves."""
    opened: float
    due: float | None
    overdue: bool
    held_by: str | None
    """Someone else who is looking at it."""
    drafts: list[DraftOption]
    allowed: tuple[str, ...]
    similar: list[Similar]
    hints: list[Hint]
    feedback: list[str]
    answer: Said | None
    history: list[Said]
    general: bool
    takes_hint: bool
    trace: str | None
    """The key of an episode that asked."""


def view_of(
    connection: Connection,
    row: Row[Any],
    ticket: Ticket,
    reviewer: str,
    deadline: float | None,
    held_by: str | None,
    similar: list[Similar],
) -> TicketView:
    question, key, blind = ticket.question, row.question, drafts.is_blind(ticket)
    earlier, sent = reviews.of(connection, key), hints.of(connection, key)
    second = answering.awaits_second(earlier, reviewer)
    history = [] if second else _history(connection, ticket, earlier)
    answer = next((said for said in history if said.status == "stands"), None)
    episode, waiting = _episodes(connection, key)
    episode = None if blind else episode
    options = drafts.options(ticket, episode.state.drafts if episode else ())
    feedback = [] if blind else [_complaint(each) for each in submissions.referrals(connection, key)]
    state: State = "second" if second else "answered" if answer else "withdrawn"
    if row.closed is None:
        state = "hinted" if any(hint.outcome is None for hint in sent) else "open"
    advice = is_advice(question)
    return TicketView(
        row.id,
        state,
        question.text,
        question.context,
        question.choices,
        question.topic,
        ticket.instructions,
        row.kind,
        advice,
        question.scope,
        row.reason,
        _why(ticket, options, advice, bool(feedback)),
        blind,
        episode.confidence if episode and episode.taken else None,
        waiting,
        row.opened,
        *due(row, deadline),
        held_by,
        options,
        ticket.kind.allowed(question),
        similar,
        [Hint(hint.text, hint.author, hint.created, hint.outcome) for hint in sent],
        feedback,
        answer,
        history,
        not second and is_general(connection, key),
        state == "open" and row.reason != "audit" and not advice,
        episode.key if episode and not second else None,
    )


def _episodes(connection: Connection, key: str) -> tuple[Episode | None, int]:
    """The latest one that has drafts to show, and how many questions wait."""
    column = tables.episodes.c
    own = select(column.body).where(
        column.question == key, unindexed(column.stage).in_(["waiting", "answered"])
    )
    bodies = connection.scalars(own.order_by(column.id.desc()).limit(5))
    episode = next((e for e in map(EPISODE.validate_json, bodies.all()) if e.state.drafts), None)
    waiting = select(func.sum(column.copies)).where(
        column.question == key, unindexed(column.stage) == "waiting"
    )
    return episode, connection.scalar(waiting) or 0


def _why(ticket: Ticket, options: Sequence[DraftOption], advice: bool, reported: bool) -> str:
    if drafts.is_blind(ticket):
        return "A random check of the team's accuracy. Its answer is hidden, so that yours is your own."
    if ticket.reason == "audit":
        return "A random check of an answer that the team was sure of."
    if reported:
        return "An application reported that the answer it was given is wrong."
    if advice:
        return "The team found no recommendation that is sure to meet the person's constraints."
    answers = [option for option in options if option.answer is not None]
    if not answers:
        return "The team has no answer of its own."
    if len(answers) > 1 and ticket.kind.slow:  # their wordings differ, and perhaps no more
        return f"The team is not sure of any of its {len(answers)} drafts."
    if len(answers) > 1:
        return f"The team is split between {len(answers)} answers."
    return "The team has one answer, but is not sure enough of it."


def _complaint(feedback: Row[Any]) -> str:
    suggested = f"Suggested: {feedback.answer}" if feedback.answer else ""
    return "\n".join(filter(None, (feedback.comment, suggested))) or "No comment was given."


def _history(connection: Connection, ticket: Ticket, earlier: Sequence[Row[Any]]) -> list[Said]:
    """Reviewers' answers and those from elsewhere (a model expert, an import), the newest first."""
    standing, answers = answering.standing(connection, ticket.question), tables.answers.c

    def said(id: int | None, review: int | None, text: str, *rest: Any) -> Said:
        shown = text if ticket.kind.slow else ticket.kind.extract_trusted(text, ticket.question)
        return Said(id, review, text, shown, *rest)

    def status(id: int | None) -> str:
        return "stands" if standing and id == standing.id else "replaced"

    found = []
    for r in earlier[-MOST_HISTORY:]:
        beside = "conflict" if r.disputed else "agrees" if r.agrees else "overruled"
        outcome = "undone" if r.undone else status(r.answer) if r.answer else beside
        found.append(
            said(r.answer, r.id, r.text, r.reviewer, r.created, outcome, r.role == "second", r.settled_by)
        )
    known = {(r.reviewer, r.text) for r in earlier}
    query = select(tables.answers).where(answers.question == ticket.question.key).order_by(answers.id.desc())
    for a in connection.execute(query.limit(MOST_HISTORY)):
        unlisted = status(a.id) == "stands" and all(each.status != "stands" for each in found)
        if unlisted or (a.text != RETRACTION and (a.author, a.text) not in known):
            found.append(said(a.id, None, a.text, a.author, a.created, status(a.id)))
            known.add((a.author, a.text))
    return sorted(found, key=lambda each: -each.created)
