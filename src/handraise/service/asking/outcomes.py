"""A submission's result. It is read from the store, so an answer shows at once, whichever process took it."""

import time
from dataclasses import dataclass, fields, replace
from typing import Any

from sqlalchemy import Connection
from sqlalchemy import Row as Stored

from handraise.episode.episode import Episode
from handraise.errors import InputError
from handraise.kinds.base import Kind
from handraise.policy.state import State
from handraise.questions.types import Result, Row
from handraise.questions.writing import as_record
from handraise.service.asking.intake import ROW
from handraise.store import episodes, questions, submissions, tickets
from handraise.store.database import get_fact
from handraise.team.home import Home
from handraise.team.results import result_of
from handraise.team.running.batch import EPISODE
from handraise.team.tasks import kind_of


class NotFoundError(InputError):
    """There is no such thing, or it is someone else's."""


@dataclass(frozen=True, slots=True)
class SubmissionResult(Result):
    """A `Result`, with what only a submission has."""

    working: bool = False
    """It waits for the team, and not yet for a person."""
    overdue: bool = False
    """Its ticket passed the deadline."""
    created: float = 0.0
    question_key: str = ""

    def as_record(self) -> dict[str, Any]:
        return as_record(self) | {"working": self.working, "overdue": self.overdue, "created": self.created}


def find(connection: Connection, id: str, caller: str | None) -> Stored[Any]:
    """With a `caller`, only among theirs."""
    name = id if id.isascii() and id.isalnum() else ""
    if len(name) == questions.ID_LENGTH:
        name = submissions.latest_on(connection, name, caller) or ""
    stored = submissions.get(connection, name)
    if stored is None or caller not in (None, stored.caller):
        raise NotFoundError(f"no question has the id {id[:64]!r}")
    return stored


def outcome_of(home: Home, id: str, caller: str | None, deadline: float | None) -> SubmissionResult:
    with home.database.read() as connection:
        stored = find(connection, id, caller)
        row, key = replace(ROW.validate_json(stored.body), id=stored.id), stored.question
        episode = _episode(stored, row)
        given = questions.answer_to(connection, row.question)
        terms = get_fact(connection, f"batch {stored.batch}", {}) if given else {}
        is_plain = episode.source == "team" or (stored.due is not None and episode.stage == "drafting")
        ticket = None if is_plain else tickets.existing(connection, [key]).get(key)
        is_open = ticket is not None and ticket.closed is None
        erased = stored.episode is None and stored.due is None and not stored.error
        undone = given is None and episode.source in ("expert", "memory")
        if is_open and (erased or undone):
            episode.stage, episode.source, episode.error = "waiting", None, None
            episode.ticket, episode.reason = tickets.ticket_id(key), None if erased else "unsure"
        joined = episode.stage == "waiting" and episode.taken is None and given is None
        if joined and (lead := episodes.leads(connection, [key]).get(key)):
            follow(episode, EPISODE.validate_json(lead.body))
    kind = kind_of(home.database, home.own_kinds, row.question)
    expert = _take_up(episode, given, kind, stored, terms)
    working = stored.due is not None and episode.stage in ("drafting", "held", "failed")
    if working:
        episode.stage, episode.error = "drafting", None
    elif episode.stage == "waiting":
        episode.error = None  # a model expert has failed, and the ticket stands
    elif episode.stage != "answered":
        episode.error = stored.error or episode.error
    elif expert is None and (episode.source != "team" or episode.taken is None):
        episode.error = "its answer has been undone or forgotten; submit it again"
    result = result_of(row, episode, kind, expert, repeat=False)
    if working:
        result = replace(result, reason=None, provisional=None, solution=None, error=stored.error)
    late = is_open and ticket and deadline and time.time() > ticket.opened + deadline
    return SubmissionResult(
        **{field.name: getattr(result, field.name) for field in fields(Result)},
        working=working,
        overdue=stored.overdue or bool(late and result.status == "waiting"),
        created=stored.created,
        question_key=key,
    )


def follow(episode: Episode, lead: Episode) -> None:
    """Give an episode the drafts and the verdict of another that asks the same. It keeps its own costs."""
    episode.state = replace(lead.state, tokens=episode.state.tokens)
    episode.plan, episode.confidence, episode.doubt = lead.plan, lead.confidence, lead.doubt
    episode.recalled |= lead.recalled


def _episode(stored: Stored[Any], row: Row) -> Episode:
    if stored.episode:
        return EPISODE.validate_json(stored.episode)
    erased = "its drafts were erased with a forgotten question that they drew on; submit it again"
    return Episode(row.id, State(row.question, (), 0), ("", row.id), error=erased)


def _take_up(
    episode: Episode, given: questions.Answer | None, kind: Kind, stored: Stored[Any], terms: dict[str, Any]
) -> str | None:
    """Let the standing answer settle the episode, as its worker will. Returns the answer's text."""
    if given is None or kind.extract_trusted(given.text, episode.state.question) is None:
        return None
    later = given.created > stored.created and given.question == stored.question
    if terms.get("paper") or (stored.due is not None and not episode.ticket and not episode.source):
        return given.text
    if episode.ticket or later or terms.get("memory", True):
        if not (episode.ticket or later):
            episode.reason = "sure"
        own = given.question == stored.question
        episode.stage, episode.error = "answered", None
        episode.source = "expert" if own and (episode.ticket or later) else "memory"
    return given.text
