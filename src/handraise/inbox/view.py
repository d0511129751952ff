"""What one reviewer may see of one ticket. What must stay blind is left out here, for page and API alike."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from handraise.inbox import answering, drafts
from handraise.inbox.answering import is_advice
from handraise.inbox.approved_search import Suggestion
from handraise.inbox.asker import latest_asker
from handraise.inbox.drafts import DraftOption
from handraise.inbox.editor import Editor
from handraise.inbox.fields import CallView, FieldFacts, FieldView
from handraise.inbox.lists import due
from handraise.inbox.reasons import ASKED_AGAIN, rule_behind
from handraise.inbox.routing import Passed, last_pass
from handraise.inbox.similar import Similar
from handraise.inbox.starting import start_of
from handraise.inbox.ticket import Ticket
from handraise.learning.approved.library import Approved, Library
from handraise.models.base import FILTERED, TOO_LONG
from handraise.policy.state import EXPERT, Draft
from handraise.policy.tools import MustAsk
from handraise.questions.chat import chat_of
from handraise.questions.messages import ChatMessage
from handraise.questions.types import Passage, Reason
from handraise.store import episodes, hints, holds, lessons, questions, reviews, routing, submissions
from handraise.store.database import Connection, Stored
from handraise.store.general import is_general
from handraise.store.questions import RETRACTION, Answer

TicketState = Literal["open", "second", "hinted", "answered", "withdrawn"]
MOST_HISTORY = 50


@dataclass(frozen=True, slots=True)
class Said:
    """An answer that someone gave."""

    id: int | None
    """To correct the one that stands, send this as `replaces`."""
    review: int | None
    """What `undo` takes."""
    text: str
    answer: str | None
    """What was read from the text."""
    author: str
    created: float
    status: Literal["stands", "replaced", "undone", "agrees", "conflict", "overruled"]
    second: bool = False
    """It was a second review."""
    settled_by: str | None = None
    """Who ended the conflict that it was in."""


@dataclass(frozen=True, slots=True)
class Hint:
    text: str
    author: str
    created: float
    outcome: str | None
    """What came of it. Null while the team is trying it."""


@dataclass(frozen=True, slots=True)
class TicketView:
    """A question that was put to a person, as one reviewer may see it."""

    id: str
    state: TicketState
    """`second` waits for your second review, and `hinted` for the team's new try."""
    question: str
    context: str | None
    choices: tuple[str, ...]
    topic: str | None
    instructions: str
    """The task's, as the team got them."""
    kind: str
    advice: bool
    """It is a request for advice."""
    scope: str
    """Whose question it is: the key and the end user."""
    reason: Reason
    why: str
    """The reason, in a sentence."""
    blind: bool
    """The team's answer is hidden, so that the reviewer's is their own."""
    confidence: float | None
    """The probability that the best draft is right."""
    waiting: int
    """How many questions this one answer resolves."""
    opened: float
    due: float | None
    """When it passes the service's deadline."""
    overdue: bool
    held_by: str | None
    """Someone else who is looking at it."""
    drafts: list[DraftOption]
    """One for each answer that the team found, the best first."""
    allowed: tuple[str, ...]
    """The labels to choose from."""
    similar: list[Similar]
    """Questions like it that people have answered."""
    hints: list[Hint]
    feedback: list[str]
    """The applications' complaints."""
    answer: Said | None
    """The one that stands."""
    history: list[Said]
    """Every answer, the newest first."""
    general: bool
    """Its answer serves every scope."""
    takes_hint: bool
    """A hint can be sent."""
    trace: str | None
    """How the team decided it is at `/traces/` and this id."""
    revision: str
    """Send it with a correction or a settlement, so that neither overrules what came after this view."""
    sources: tuple[Passage, ...]
    """What the documents said about the question when it was asked."""
    takes_approved: bool
    """Its answer can be approved for reuse, or be picked from the approved ones."""
    suggestions: list[Suggestion]
    """The likeliest approved answers."""
    withheld: Suggestion | None
    """An approved answer that seemed to fit, but was in doubt."""
    takes_general: bool
    """Its answer can be marked as general."""
    shadow: bool
    """The reply has gone out already, and an answer only grades it."""
    must_ask: MustAsk | None
    """Why a call may not go out unseen, whatever the team's confidence."""
    start: Any
    """The answer that `fields` and `calls` show: the one that stands, or else the best draft's."""
    schema: Mapping[str, Any] | None
    """Of a record."""
    fields: list[FieldView]
    """Of a record. Tags are one field."""
    calls: list[CallView]
    """The tool calls to approve."""
    messages: Sequence[ChatMessage]
    tools: Sequence[Mapping[str, Any]]
    team_answer: str | None
    """The team's own answer, if that closed the ticket and no person has given one since."""
    assigned_to: tuple[str, ...]
    """Who is offered it. Empty if it is for everyone."""
    passed: Passed | None
    """Who last passed it on, with their note."""


def view_of(
    connection: Connection,
    row: Stored,
    ticket: Ticket,
    reviewer: str,
    deadline: float | None,
    similar: list[Similar],
    suggestions: list[Suggestion],
    library: Library,
    start: Any = None,
) -> TicketView:
    """A form begins from `start`, if that is given."""
    question, key, blind = ticket.question, row.question, drafts.is_blind(ticket)
    earlier, sent = reviews.of(connection, key), hints.of(connection, key)
    second = answering.awaits_second(earlier, reviewer)
    standing = answering.standing(connection, question)
    is_doubted = blind and lessons.is_doubted(connection, key)
    history = (
        []
        if second or (is_doubted and row.closed is None)
        else _history(connection, ticket, standing, earlier)
    )
    answer = next((said for said in history if said.status == "stands"), None)
    episode, hold = None if blind else latest_asker(connection, key), holds.holder(connection, key)
    written, must_ask = (episode.state.drafts, episode.must_ask) if episode else ((), None)
    before_hint = sent[-1].drafts if sent and sent[-1].created >= row.opened else None
    options = drafts.options(ticket, episode.state if episode else None, library, before_hint)
    withheld = library.find(row.withheld, question.scope) if row.withheld else None
    feedback = [] if blind else [_complaint(each) for each in submissions.referrals(connection, key)]
    state: TicketState = "second" if second else "answered" if answer else "withdrawn"
    if row.closed is None:
        state = "hinted" if any(hint.outcome is None for hint in sent) else "open"
    advice, chat = is_advice(question), chat_of(question)
    shadow = question.has_own_draft and episodes.is_shadowed(connection, key)
    evidence = None
    if ticket.has_form:
        start = start_of(ticket, written, answer.text if answer else None) if start is None else start
        voters = [draft for draft in written if draft.member != EXPERT and not feedback]
        answers = [draft.answer for draft in voters] or [option.answer for option in options]
        evidence = FieldFacts(Editor(ticket, start), answers, episode.state if episode else None)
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
        ASKED_AGAIN
        if is_doubted
        else _why(ticket, options, written, bool(feedback), withheld, must_ask, shadow),
        blind,
        episode.confidence if episode and episode.state.leader is not None else None,
        episodes.rows_waiting_on(connection, key),
        row.opened,
        *due(row, deadline),
        hold.reviewer if hold and not holds.is_own(hold, reviewer) else None,
        options,
        ticket.listed,
        similar,
        [Hint(hint.text, hint.author, hint.created, hint.outcome) for hint in sent],
        feedback,
        answer,
        history,
        not second and is_general(connection, key),
        state == "open" and row.reason != "audit" and not (advice or question.has_own_draft),
        episode.key if episode and not second else None,
        answering.revision(standing, earlier),
        () if blind else ticket.sources,
        ticket.takes_approved,
        [] if second else suggestions,
        Suggestion.of(withheld) if withheld and withheld.is_live else None,
        not question.chat,
        shadow,
        must_ask,
        start,
        ticket.kind.schema(question) if question.kind == "json" else None,
        evidence.fields() if evidence else [],
        evidence.calls() if evidence else [],
        chat.messages,
        chat.tools,
        row.released if state == "withdrawn" else None,
        ()
        if state in ("answered", "withdrawn")
        else routing.assigned(connection, [key], deadline).get(key, ()),
        last_pass(connection, row, second),
    )


def _why(
    ticket: Ticket,
    options: Sequence[DraftOption],
    written: Sequence[Draft],
    reported: bool,
    withheld: Approved | None,
    must_ask: MustAsk | None,
    shadow: bool,
) -> str:
    if drafts.is_blind(ticket):
        return "A random check of the team's accuracy. Its answer is hidden, so that yours is your own."
    if shadow and not reported:
        return "It is in the sample of replies that people grade, to measure what asking would have caught."
    if must_ask and not reported:
        return rule_behind(None, must_ask)
    if ticket.reason == "audit" and options and options[0].approved:
        return (
            f"A check that the approved answer {options[0].approved} still holds, and fits this question. "
            "Old and much-used ones are checked again, and the others at random."
        )
    if ticket.reason == "audit":
        return "A random check of an answer that the team was sure of."
    if reported:
        return "An application reported that the answer it was given is wrong."
    if is_advice(ticket.question):
        return "The team found no recommendation that is sure to meet the person's constraints."
    if withheld:
        return f"The approved answer {withheld.id} seemed to fit, but {_doubt_about(withheld, ticket)}."
    answers = [option for option in options if option.answer is not None]
    if ticket.question.has_own_draft:
        return "The caller brought an answer to be checked, and the team is not sure enough of it."
    if not answers:
        return _why_no_answer({signal for draft in written for signal in draft.signals})
    if len(answers) > 1 and ticket.kind.slow:  # their wordings differ, and perhaps no more
        return f"The team is not sure of any of its {len(answers)} drafts."
    if len(answers) > 1:
        return f"The team is split between {len(answers)} answers."
    if answers[0].approved:
        return "The team found an approved answer, but is not sure enough that it fits."
    return "The team has one answer, but is not sure enough of it."


def _why_no_answer(signals: Collection[str]) -> str:
    if FILTERED in signals:
        return "The provider's content filter stopped the team's drafts."
    if TOO_LONG in signals:
        return "The question is too long for the model to read."
    return "The team has no answer of its own."


def _doubt_about(withheld: Approved, ticket: Ticket) -> str:
    if not withheld.is_live:
        return "it is no longer in use"
    if withheld.failures:
        return "it is held back, because a person has contradicted it"
    if ticket.sources:
        return "it was in doubt when this was asked. Compare it with what the documents say"
    return "it was in doubt when this was asked"


def _complaint(feedback: Stored) -> str:
    suggested = f"Suggested: {feedback.answer}" if feedback.answer else ""
    return "\n".join(filter(None, (feedback.comment, suggested))) or "No comment was given."


def _history(
    connection: Connection, ticket: Ticket, standing: Answer | None, earlier: Sequence[Stored]
) -> list[Said]:
    """Reviewers' answers and those from elsewhere (a model expert, an import), the newest first."""

    def said(id: int | None, review: int | None, text: str, *rest: Any) -> Said:
        is_quick = ticket.has_form or not ticket.kind.slow
        shown = ticket.kind.extract_trusted(text, ticket.question) if is_quick else text
        return Said(id, review, text, shown, *rest)

    def status(id: int | None) -> str:
        return "stands" if standing and id == standing.id else "replaced"

    def beside(review: Stored) -> str:
        if review.disputed:
            return "conflict"
        if review.settled and not review.settled_by:  # by its author's next answer
            return "replaced"
        return "agrees" if review.agrees or (standing and review.text == standing.text) else "overruled"

    found = []
    for r in earlier[-MOST_HISTORY:]:
        outcome = "undone" if r.undone else status(r.answer) if r.answer else beside(r)
        found.append(
            said(r.answer, r.id, r.text, r.reviewer, r.created, outcome, r.role == "second", r.settled_by)
        )
    known = {(r.reviewer, r.text) for r in earlier}
    for a in reversed(questions.history(connection, ticket.question.key)[-MOST_HISTORY:]):
        unlisted = status(a.id) == "stands" and all(each.status != "stands" for each in found)
        if unlisted or (a.text != RETRACTION and (a.author, a.text) not in known):
            found.append(said(a.id, None, a.text, a.author, a.created, status(a.id)))
            known.add((a.author, a.text))
    return sorted(found, key=lambda each: -each.created)
