"""Looking after the approved answers. The page, the JSON routes, the command and Python act through it."""

import getpass
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal

from handraise.errors import ConflictError, InputError, NotFoundError
from handraise.home import Home
from handraise.inbox.approved_search import alike, matching
from handraise.inbox.gaps import Gap, find_gaps
from handraise.inbox.ticket import Example, check_text
from handraise.learning.approved.library import Approved
from handraise.questions.names import check_name
from handraise.questions.types import wording_of
from handraise.store import approved, givings, questions, tickets, uploads
from handraise.store.approved import Reach
from handraise.store.database import Connection
from handraise.store.tickets import ticket_id

AnswerState = Literal["active", "contradicted", "ended", "retired", "replaced"]
Shown = Literal["current", "contradicted", "retired", "all"]
Ends = date | datetime | str | None
QUESTIONS_SHOWN, OTHERS_SHOWN = 10, 3
_STATES: dict[Shown, tuple[AnswerState, ...]] = {
    "current": ("active", "contradicted"),
    "contradicted": ("contradicted",),
    "retired": ("ended", "retired", "replaced"),
}


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    action: str
    author: str
    text: str | None
    created: float


@dataclass(frozen=True, slots=True)
class OtherAnswer:
    """What a person answered where the team had an approved answer in mind."""

    ticket: str
    question: str
    text: str
    author: str


@dataclass(frozen=True, slots=True)
class ApprovedAnswer:
    id: int
    text: str
    state: AnswerState
    """Only an active one goes out. A contradicted one waits for a reviewer."""
    reach: Reach
    """Whether it serves its own `scope`, or everyone."""
    scope: str
    ends: float | None
    """When it stops going out."""
    created: float
    checked: float
    """When a person last gave it, edited it or stood by it."""
    uses: int
    """The questions that it has answered with no person."""
    rival: int | None
    """The approved answer that contradicts it."""
    revision: str
    """Send it with an edit, so as to overwrite no edit that you have not seen."""
    history: Sequence[HistoryEntry] = ()
    examples: Sequence[Example] = ()
    """Questions that a person gave this answer."""
    instead: Sequence[OtherAnswer] = ()
    """What has contradicted it. These three are filled in for a single answer, the newest first."""

    @property
    def is_current(self) -> bool:
        return self.state in _STATES["current"]

    @property
    def last_day(self) -> date | None:
        """In UTC."""
        return None if self.ends is None else datetime.fromtimestamp(max(0, self.ends - 1), UTC).date()


class ApprovedAnswers:
    def __init__(self, home: Home, wake: Callable[[], None] = lambda: None) -> None:
        self._home, self._database, self._wake = home, home.database, wake

    def list(self, search: str = "", shown: Shown = "current") -> Sequence[ApprovedAnswer]:
        """The best matches first or, with no search, the contradicted and then the most used."""
        if shown != "all" and shown not in _STATES:
            raise InputError(f"there is no list {shown!r}; choose among {', '.join(_STATES)} and all")
        library = self._home.learner.librarian.now()
        chosen = [each for each in library.by_id.values() if shown == "all" or _state(each) in _STATES[shown]]
        with self._database.read() as connection:
            uses = approved.uses(connection)
        if search.strip():
            return [_view(each, uses) for each in matching(self._home, chosen, search)]
        views = (_view(each, uses) for each in chosen)
        return sorted(views, key=lambda each: (each.state != "contradicted", -each.uses, -each.id))

    def counts(self) -> dict[Shown, int]:
        """The length of each list. This only reads."""
        states = [*map(_state, self._home.learner.librarian.stored().by_id.values())]
        return {shown: sum(map(states.count, wanted)) for shown, wanted in _STATES.items()}

    def gaps(self, count: int = 20) -> Sequence[Gap]:
        """Groups of questions that people keep being asked, the largest first."""
        self._home.learner.librarian.now()
        return find_gaps(self._home, count)

    def successors(self, id: int, search: str = "", count: int = 5) -> Sequence[ApprovedAnswer]:
        """Those that it can be merged into: the most alike first or, with a search, the best matches."""
        library = self._home.learner.librarian.now()
        with self._database.read() as connection:
            answer, uses = _find(connection, id), approved.uses(connection)
        others = [
            a for a in library.by_id.values() if a.id != id and a.is_live and a.reaches_as_far_as(answer)
        ]
        found = (
            matching(self._home, others, search) if search.strip() else alike(self._home, others, answer.text)
        )
        return [_view(each, uses) for each in found[:count]]

    def get(self, id: int) -> ApprovedAnswer:
        self._home.learner.librarian.now()
        with self._database.read() as connection:
            view = _view(_find(connection, id), approved.uses(connection, id))
            history = [
                HistoryEntry(r.action, r.author, r.text, r.created)
                for r in approved.history_of(connection, id)
            ]
            keys = [row.question for row in givings.examples(connection, QUESTIONS_SHOWN, id)]
            examples = [Example(ticket_id(key), questions.load(connection, key).text) for key in keys]
            others = (
                givings.given_instead(connection, id, OTHERS_SHOWN) if view.state == "contradicted" else ()
            )
            instead = [
                OtherAnswer(
                    ticket_id(r.question), questions.load(connection, r.question).text, r.text, r.author
                )
                for r in others
            ]
        return replace(view, history=history, examples=examples, instead=instead)

    def add(self, text: str, author: str | None = None, *, ends: Ends = None) -> ApprovedAnswer:
        """Approve an answer for everyone. One that is there already is not added twice."""
        text, author, end = _checked(text), _author(author), _moment(ends)
        self._home.learner.librarian.now()
        with self._database.write() as connection:
            if same := _in_these_words(connection, text):
                id = same.id
                if not (same.may_go_out and same.reach == "everyone" and end in (None, same.ends)):
                    _stand_by(connection, same, "restored", author, reach="everyone", scope="", ends=end)
            else:
                id = approved.add(
                    connection, text, author, scope="", reach="everyone", by_hand=True, ends=end
                )
        self._wake()
        return self.get(id)

    def edit(
        self, id: int, text: str, author: str | None = None, *, revision: str | None = None
    ) -> ApprovedAnswer:
        """From now on only this text goes out. The questions that had the old one lead to it."""
        text, author = _checked(text), _author(author)
        with self._changing(id) as (connection, answer):
            if text != answer.text:
                if revision not in (None, answer.wording):
                    raise ConflictError("someone has edited this answer since you read it; look at it again")
                if (same := _in_these_words(connection, text)) and same.id != id and same.is_live:
                    raise InputError(
                        f"the approved answer {same.id} has this very text; merge the two instead"
                    )
                _withdraw(connection, answer, text)
                approved.outdate_wordings(connection, id)
                approved.add_wording(connection, id, wording_of(text))
                written = {"text": text, "wording": wording_of(text), "by_hand": True}
                approved.change(connection, id, **written, **approved.checked_now(connection))
                approved.note(connection, id, "edited", author, text)
        return self.get(id)

    def approve(self, id: int, author: str | None = None) -> ApprovedAnswer:
        """Let an answer that recurs in one scope serve everyone."""
        author = _author(author)
        with self._changing(id) as (connection, answer):
            if answer.reach != "everyone":
                approved.change(connection, id, reach="everyone", scope="")
                approved.note(connection, id, "approved for everyone", author)
        return self.get(id)

    def merge(self, id: int, into: int, author: str | None = None) -> ApprovedAnswer:
        """The other answer takes this one's place, with its questions, its uses and its history."""
        author = _author(author)
        with self._changing(id) as (connection, answer):
            other = _find(connection, into)
            if into == id or not other.is_live:
                raise InputError("merge it into another answer, which is not retired or ended")
            if not other.reaches_as_far_as(answer):
                raise InputError(
                    f"the answer {into} serves fewer people than {id}; merge them the other way round"
                )
            _withdraw(connection, answer, other.text)
            approved.outdate_wordings(connection, id)
            approved.merge(connection, id, into)
            _stand_by(connection, other, f"took the place of {id}", author)
        return self.get(into)

    def set_end(self, id: int, ends: Ends, author: str | None = None) -> ApprovedAnswer:
        """A date is its last day, in UTC. With None it has no end."""
        author, end = _author(author), _moment(ends)
        with self._changing(id) as (connection, answer):
            if end != answer.ends:
                approved.change(connection, id, ends=end)
                when = (
                    f"set to end {datetime.fromtimestamp(end, UTC):%Y-%m-%d %H:%M} UTC"
                    if end
                    else "end removed"
                )
                approved.note(connection, id, when, author)
                if not replace(answer, ends=end).is_live:
                    _withdraw(connection, answer, None)
        return self.get(id)

    def retire(self, id: int, author: str | None = None) -> ApprovedAnswer:
        """It no longer goes out, and its questions go to the team or to a person."""
        author = _author(author)
        with self._changing(id) as (connection, answer):
            if answer.status != "retired":
                _withdraw(connection, answer, None)
                approved.change(connection, id, status="retired")
                approved.note(connection, id, "retired", author)
        return self.get(id)

    def keep(self, id: int, author: str | None = None) -> ApprovedAnswer:
        """Stand by it as it is. That ends a contradiction, and brings back one that is retired or ended."""
        author = _author(author)
        with self._changing(id) as (connection, answer):
            ends = None if _state(replace(answer, status="active")) == "ended" else answer.ends
            _stand_by(connection, answer, "kept" if answer.is_live else "restored", author, ends=ends)
        return self.get(id)

    @contextmanager
    def _changing(self, id: int) -> Iterator[tuple[Connection, Approved]]:
        self._home.learner.librarian.now()
        with self._database.write() as connection:
            yield connection, _find(connection, id)
        self._wake()


def _view(answer: Approved, uses: dict[int, int]) -> ApprovedAnswer:
    return ApprovedAnswer(
        answer.id,
        answer.text,
        _state(answer),
        answer.reach,
        answer.scope,
        answer.ends,
        answer.created,
        answer.checked,
        uses.get(answer.id, 0),
        answer.rival,
        answer.wording,
    )


def _state(answer: Approved) -> AnswerState:
    if answer.status != "active":
        return answer.status
    return "ended" if not answer.is_live else "contradicted" if answer.failures else "active"


def _find(connection: Connection, id: int) -> Approved:
    if not 0 < id < 2**53 or (row := approved.get(connection, id)) is None:
        raise NotFoundError(f"no approved answer has the id {id}")
    return Approved.of(row)


def _in_these_words(connection: Connection, text: str) -> Approved | None:
    rows = approved.with_wording(connection, wording := wording_of(text))
    return next((Approved.of(row) for row in rows if row.wording == wording), None)


def _stand_by(connection: Connection, answer: Approved, action: str, author: str, **changes: object) -> None:
    approved.change(connection, answer.id, status="active", **approved.checked_now(connection), **changes)
    approved.note(connection, answer.id, action, author)


def _withdraw(connection: Connection, answer: Approved, successor: str | None) -> None:
    """Open tickets offer its successor in its place, and uploads that have used it are worked again."""
    used = approved.episodes_with(connection, answer.id)
    uploads.enqueue_users_of(connection, [row.key for row in used])
    for id, drafts in tickets.open_drafts(connection, "open").items():
        old = [draft for draft in drafts if draft["text"] == answer.text]
        if old:
            new = [old[0] | {"text": successor, "answer": successor}] if successor else []
            tickets.change(
                connection, id, drafts=new + [d for d in drafts if d["text"] not in (answer.text, successor)]
            )


def _checked(text: str) -> str:
    check_text(text)
    if not text.strip():
        raise InputError("an approved answer needs a text")
    return text.strip()


def _author(name: str | None) -> str:
    check_name("author", name or None)
    return name or getpass.getuser()


def _moment(ends: Ends) -> float | None:
    """A time without a zone is in UTC."""
    try:
        if isinstance(ends, str):
            text = ends.strip()
            ends = datetime.fromisoformat(text) if len(text) > len("2027-01-31") else date.fromisoformat(text)
        if isinstance(ends, datetime):
            return (ends if ends.tzinfo else ends.replace(tzinfo=UTC)).astimezone(UTC).timestamp()
        return datetime.combine(ends + timedelta(days=1), time(), UTC).timestamp() if ends else None
    except (ValueError, OverflowError):
        raise InputError(f"{str(ends)[:40]!r} is no date; write one such as 2027-01-31") from None
