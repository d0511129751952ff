"""What people's answers mean for episodes. Runners and results alike take them up from here."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce

from handraise.home import Home
from handraise.kinds.base import Kind
from handraise.learning.graded import load_graded
from handraise.questions.types import Question, wording_of
from handraise.run.batch import save_episodes
from handraise.run.config import RunConfig, load_config
from handraise.run.episode import EPISODE, Episode
from handraise.run.events import Answered, AnswerLost, Asked, Event, ExpertReplied, Failed
from handraise.run.transitions import transition
from handraise.store import episodes, leases, lessons, news, questions, submissions, tickets, uploads
from handraise.store.database import Connection, Stored, chunks
from handraise.store.questions import Answer

LOST = "its answer has been undone or forgotten; submit it again"
AT_ONCE = 60


@dataclass(frozen=True, slots=True)
class Standing:
    """What has become of a question in the inbox."""

    given: Answer | None = None
    """The answer that stands, if the question's kind can read it."""
    ticket: Stored | None = None

    @property
    def text(self) -> str | None:
        return self.given.text if self.given else None


NOTHING_YET = Standing()


def standings(
    connection: Connection, asked: Iterable[Question], kind_of: Callable[[Question], Kind]
) -> dict[tuple[str, str | None], Standing]:
    """By `name_under_kind`. Questions with neither an answer nor a ticket are left out."""
    by_kind = defaultdict[str | None, dict[str, Question]](dict)
    for question in asked:
        by_kind[question.kind][question.key] = question
    found = {}
    for name, group in by_kind.items():
        ticketed, answers = (
            tickets.existing(connection, group),
            questions.standing(connection, group.values()),
        )
        for key in ticketed.keys() | answers.keys():
            given, question = answers.get(key), group[key]
            is_readable = (
                given is not None and kind_of(question).extract_trusted(given.text, question) is not None
            )
            found[key, name] = Standing(given if is_readable else None, ticketed.get(key))
    return found


def name_under_kind(question: Question) -> tuple[str, str | None]:
    """Each kind keeps its own answer to a question."""
    return question.key, question.kind


def events_for(episode: Episode, config: RunConfig, standing: Standing) -> list[Event]:
    """What brings an episode up to date with its question's answer and ticket."""
    given, ticket = standing.given, standing.ticket
    if episode.stage == "superseded":
        return []
    if given is not None:
        return _on_answer(episode, config, given)

    is_open = ticket is not None and ticket.closed is None
    rests_on_answer = episode.source in ("expert", "memory") or episode.expert_draft is not None
    if rests_on_answer or (episode.stage == "waiting" and not is_open):
        if ticket and (is_open or (episode.ticket and ticket.kind == episode.question.kind)):
            return [AnswerLost(ticket.id)]
        # A stream's repeats may be many and long served, so they are not all put to the team again.
        return [AnswerLost(None), Failed(LOST)] if config.stream else [AnswerLost(None)]
    if ticket and is_open and episode.is_undecided and config.has_expert and not config.paper:
        return [Asked(ticket.id)]
    return []


def _on_answer(episode: Episode, config: RunConfig, given: Answer) -> list[Event]:
    if config.paper and (episode.ticket or episode.state.drafts or not config.memory):
        used = episode.expert_draft
        is_news = episode.stage == "waiting" or (used is not None and used.text != given.text)
        return [ExpertReplied(given.text)] if is_news else []
    if episode.source in ("expert", "memory"):
        return []
    is_own = given.question == episode.question.key  # and not another scope's general one
    if is_own and (episode.ticket or given.id > episode.last_answer):
        return [Answered("expert")]
    wording = wording_of(given.text) if given.kind == "open" else None
    return [Answered("memory", wording)] if episode.ticket or config.memory else []


def up_to_date(episode: Episode, config: RunConfig, standing: Standing) -> Episode:
    return reduce(transition, events_for(episode, config, standing), episode)


def must_reopen(episode: Episode, standing: Standing) -> bool:
    """It waits on a closed ticket, whose answer is gone or is none of its kind."""
    return episode.stage == "waiting" and standing.ticket is not None and standing.ticket.closed is not None


def apply_news(home: Home) -> None:
    """Bring up to date the stored episodes and audits that no runner has in hand."""
    while True:
        with home.database.read() as connection:
            if not (keys := news.free(connection)):
                return
        for part in chunks(keys, AT_ONCE):
            _apply(home, part)


def _apply(home: Home, keys: list[str]) -> None:
    with home.database.read() as connection:
        if not (contents := news.contents(connection, keys)):  # another process was first
            return
        audits = dict.fromkeys(lessons.audits_of(connection, keys := list(contents)))
    kind_of = home.learner.kind_reader()
    load_graded(home.database, audits, kind_of)

    with home.database.write(locks={*keys, *contents.values()}, durable=False) as connection:
        stored = episodes.of_questions(connection, keys)
        busy = {lease for lease in {row.lease for row in stored} if leases.is_held(connection, lease)}
        free = set(keys) - {row.question for row in stored if row.lease in busy}
        before = [(EPISODE.validate_json(row.body), row.batch) for row in stored if row.question in free]
        configs = {batch: load_config(connection, batch) for batch in {batch for _, batch in before}}
        now = standings(
            connection, (episode.question for episode, _ in before), lambda q: kind_of(q) or home.open
        )

        changed, reopened, resumed = [], set(), []
        for episode, batch in before:
            standing, config = now.get(name_under_kind(episode.question), NOTHING_YET), configs[batch]
            after = up_to_date(episode, config, standing) if config else episode
            if after.stage == "drafting":  # perhaps by a runner, which took the answer up as it ended
                resumed.append(after.key)
            if after is not episode:
                changed.append(after)
                if after.ticket and must_reopen(after, standing):
                    reopened.add(after.ticket)
        save_episodes(connection, changed)
        for ticket in reopened:
            tickets.reopen(connection, ticket)

        # These need the agents again.

        uploads.enqueue_users_of(connection, resumed)
        for key in resumed:
            submissions.enqueue(connection, key)
        news.drop(connection, free)
