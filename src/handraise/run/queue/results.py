"""A submission's result. It is read from the store, so an answer shows at once, whichever process took it."""

from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any

from handraise.errors import NotFoundError
from handraise.home import Home
from handraise.inbox.lists import due
from handraise.policy.state import State
from handraise.questions.types import Result, Row
from handraise.questions.writing import as_record
from handraise.run.answers import NOTHING_YET, Standing, name_under_kind, standings, up_to_date
from handraise.run.config import RunConfig, load_config
from handraise.run.episode import EPISODE, Episode
from handraise.run.events import Failed, Followed, Outdated
from handraise.run.lapsing import collected
from handraise.run.outdated import gives_old_answer
from handraise.run.results import result_of
from handraise.run.shadow import as_passed_on
from handraise.run.transitions import transition
from handraise.store import episodes, jobs, questions, submissions
from handraise.store.backends.base import DatabaseFailedError
from handraise.store.database import Connection, Stored
from handraise.store.questions import ROW

ERASED = "its drafts were erased with a forgotten question that they drew on; submit it again"


@dataclass(frozen=True, slots=True)
class SubmissionResult(Result):
    """A `Result`, with what only a submission has."""

    working: bool = False
    """It waits for the team, and not yet for a person."""
    overdue: bool = False
    """Its ticket passed the deadline."""
    created: float = 0.0
    question_key: str = ""
    kind: str = ""
    cut_off: bool = False
    """In shadow mode, the token limit ended the reply that was passed on."""
    in_outage: bool = False
    """It failed for a reason that may pass."""

    def as_record(self) -> dict[str, Any]:
        return as_record(self) | {"working": self.working, "overdue": self.overdue, "created": self.created}


def find_submission(connection: Connection, id: str, caller: str | None) -> Stored:
    """By its id or its ticket's. With a `caller`, only among theirs."""
    name = id if id.isascii() and id.isalnum() else ""
    if len(name) == questions.ID_LENGTH:
        name = submissions.latest_on(connection, name, caller) or ""
    stored = submissions.get(connection, name)
    if stored is None or caller not in (None, stored.caller):
        raise NotFoundError(f"no question has the id {id[:64]!r}")
    return stored


def submission_result(
    home: Home, id: str, caller: str | None, deadline: float | None, is_poll: bool
) -> SubmissionResult:
    kind_of = cache(lambda question: home.task_and_kind(question)[1])
    with home.database.read() as connection:
        stored = find_submission(connection, id, caller)
        row, job = (
            replace(ROW.validate_json(stored.body), id=stored.id),
            jobs.get(connection, "submission", stored.id),
        )
        standing = standings(connection, [row.question], kind_of).get(
            name_under_kind(row.question), NOTHING_YET
        )
        episode = _episode(connection, stored, row, standing, is_queued=job is not None)
    if episode.stage == "waiting" and gives_old_answer(home, episode):
        episode = transition(episode, Outdated())
    is_persons = standing.given and row.question.kind == "open" and episode.source in ("expert", "memory")
    if is_persons and not stored.collected:
        with (
            suppress(DatabaseFailedError),
            home.database.write(locks=[stored.question], durable=False) as connection,
        ):
            submissions.mark_collected(connection, stored.id)

    # Only a failure that is final shows as one. While it waits, a model expert's failure leaves the ticket.
    has_failed = job.due is None if job else episode.stage == "failed"
    working = episode.can_restart and not has_failed
    error = (job.error if job and job.error else episode.error) if episode.can_restart else None
    if episode.can_restart:
        result = Result(row.id, "waiting" if working else "failed", error=error, trace=episode.trace)
        result = replace(result, tokens=episode.state.tokens, reason=None if working else episode.reason)
    else:
        result = result_of(
            row, replace(episode, error=None), kind_of(row.question), standing.text, repeat=False
        )
    if row.passed_on:
        result, working = as_passed_on(row, result, kind_of(row.question)), False
    elif caller is not None or not stored.caller:  # an admin who looks at a key's call does not use it up
        result = collected(home, episode, result, is_poll=is_poll)

    ticket = standing.ticket
    is_late = ticket is not None and due(ticket, deadline)[1] and result.status == "waiting"
    return SubmissionResult(
        **{field.name: getattr(result, field.name) for field in fields(Result)},
        working=working,
        overdue=stored.overdue or is_late,
        created=stored.created,
        question_key=stored.question,
        kind=row.question.kind or "",
        cut_off=bool(row.passed_on and row.draft and row.draft.cut_off),
        in_outage=bool(job and jobs.failed_in_outage(job)),
    )


def _episode(
    connection: Connection, stored: Stored, row: Row, standing: Standing, is_queued: bool
) -> Episode:
    """As it will stand once it has taken up the news."""
    if stored.episode is None:
        episode = Episode(row.id, State(row.question, (), 0))
        if is_queued:
            return episode
        episode = up_to_date(episode, RunConfig(stream=True), standing)
        episode = transition(episode, Failed(ERASED)) if episode.is_undecided else episode
    else:
        episode = EPISODE.validate_json(stored.episode)
        if standing is not NOTHING_YET or episode.source != "team":
            episode = up_to_date(
                episode, load_config(connection, stored.batch) or RunConfig(stream=True), standing
            )

    has_joined = episode.stage == "waiting" and episode.taken is None
    if has_joined and (lead := episodes.leads(connection, [stored.question]).get(stored.question)):
        return transition(episode, Followed(EPISODE.validate_json(lead.body)))
    return episode
