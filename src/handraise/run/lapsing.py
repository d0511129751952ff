"""A free-text answer is true of its time, an approval is for one call, and a label lasts while it is listed.

Once any of them has lapsed, the same words are a new question.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import islice

from handraise import clock
from handraise.clock import DAY
from handraise.home import Home
from handraise.knowledge.search import SYSTEM_PROMPT
from handraise.knowledge.support import wordings_in
from handraise.learning.approved.library import Library, check_is_due
from handraise.learning.tasks import retired_label_reader, task_of
from handraise.questions.types import Passage, Question, Result, Row, wording_of
from handraise.run.episode import Episode
from handraise.store import questions, submissions, tickets
from handraise.store.database import Connection
from handraise.store.questions import Answer
from handraise.store.scopes import is_end_user
from handraise.store.tasks import Task
from handraise.store.tickets import ticket_id

LIFETIME = 30 * DAY
"""Of an answer that nobody has approved for reuse."""
FOR_ONE_PERSON, RETRY_SECONDS = 7 * DAY, 600
"""An end user has so long to fetch an answer. Once any caller has, it is repeated only to retries."""
TAKEN = "the approval was for one call, and an identical request has received it"


def on_this_occasion(
    home: Home, rows: Iterable[Row], tasks: Mapping[str, Task], origin: str | None = None
) -> Iterator[Row]:
    """The rows, each as the first of its questions whose answer has not lapsed. `origin` is their file."""
    rows = iter(rows)
    while part := list(islice(rows, 1000)):
        texts = [i for i, row in enumerate(part) if row.question.kind == "open" and not row.question.proposal]
        if texts:
            _move_on(part, texts, _Check(home, origin).lapsed)
        labelled = [i for i, row in enumerate(part) if row.question.kind == "label"]
        _move_on(part, labelled, partial(_relabelled, home, tasks))
        if origin is None:
            _move_on(part, [i for i, row in enumerate(part) if row.question.chat], partial(_used_up, home))
        yield from part


def _move_on(rows: list[Row], places: list[int], lapsed: Callable[[list[Question]], set[str]]) -> None:
    while places:
        keys = lapsed([rows[i].question for i in places])
        for i in (places := [i for i in places if rows[i].question.key in keys]):
            question = rows[i].question
            rows[i] = replace(rows[i], question=replace(question, occasion=question.occasion + 1))


def _relabelled(home: Home, tasks: Mapping[str, Task], asked: list[Question]) -> set[str]:
    """The questions whose label is off the list, or was replaced on their next occasion while it was."""
    with home.database.read() as connection:
        answers = questions.standing(connection, asked)
        if not (answered := [question for question in asked if question.key in answers]):
            return set()
        later = [replace(question, occasion=question.occasion + 1) for question in answered]
        newer = questions.standing(connection, later)
    reads_retired = cache(lambda task: retired_label_reader(tasks[task]))
    return {
        question.key
        for question, next_one in zip(answered, later, strict=True)
        if reads_retired(task_of(question))((given := answers[question.key]).text, question)
        or newer.get(next_one.key, given).id > given.id
    }


def _used_up(home: Home, asked: list[Question]) -> set[str]:
    """The calls whose answer someone has received, or nobody has come for in time.

    Whoever polled for an answer may have run the call, or may only have seen that it is there. So their next
    identical request gets neither the call nor a new ticket. It stays this question, and fails saying why.
    """
    with home.database.read() as connection:
        answers = questions.standing(connection, asked)
        stale = {key for key, given in answers.items() if clock.now() > given.created + FOR_ONE_PERSON}
        collectors = questions.collectors(connection, [question.key for question in asked])
        polled = submissions.polled(connection, collectors.values())
    return stale | {key for key, collector in collectors.items() if collector not in polled}


def collected(home: Home, episode: Episode, result: Result, *, is_poll: bool = False) -> Result:
    """A single question's result. Of those that share a person's approval, only the first gets the call.

    `is_poll` says that it is fetched by its id, and is not the reply to the request itself.
    """
    has_waited = episode.ticket or episode.source == "memory"
    if not (episode.question.chat and has_waited and result.source in ("expert", "memory")):
        return result
    with home.database.read() as connection:
        collector = questions.collectors(connection, [key := episode.question.key]).get(key)
        was_polled = collector is not None and bool(submissions.polled(connection, [collector]))
    is_sent_again = not is_poll if collector == episode.key else not episode.ticket
    if collector is None:
        with home.database.write(locks=[key]) as connection:
            collector = questions.collect(connection, key, episode.key)
            if is_poll and collector == episode.key:
                submissions.set_polled(connection, collector, True)
    elif was_polled and is_sent_again:
        with home.database.write(locks=[key]) as connection:
            submissions.set_polled(connection, collector, False)
    if collector == episode.key or not result.answer.get("tool_calls"):
        return replace(
            result,
            source="expert",
            ticket=ticket_id(key),
            reason=episode.reason if episode.ticket else "unsure",
        )
    with home.database.read() as connection:
        can_be_fetched = submissions.get(connection, collector) is not None
    error = f"{TAKEN}. To ask a person about another call, send this request again"
    error += f". If the call has yet to run, fetch or resume the id {collector}" * can_be_fetched
    return Result(result.id, "failed", ticket=result.ticket, error=error, trace=result.trace)


@dataclass
class _Check:
    home: Home
    origin: str | None

    @cached_property
    def library(self) -> Library:
        return self.home.learner.librarian.now()

    def lapsed(self, asked: list[Question]) -> set[str]:
        with self.home.database.read() as connection:
            answers = questions.standing(connection, asked)
        if not answers:
            return set()
        library = self.library  # which may have to write, so it is not first needed within a read
        with self.home.database.read() as connection:
            # A file that is run again keeps its answers, unless they have been changed on purpose.
            is_own = set() if self.origin is None else questions.came_with(connection, answers, self.origin)
            # Whoever has gone on to the next occasion never comes back, even if this answer is confirmed.
            later = {replace(q, occasion=q.occasion + 1).key: q.key for q in asked if q.key in answers}
            passed = {later[key] for key in questions.existing(connection, later)}
            found = (passed - is_own) | {
                later[key] for key in questions.came_with(connection, later, self.origin or "")
            }
            answered = [(q, answers[q.key]) for q in asked if q.key in answers and q.key not in found]
            found |= {q.key for q, given in answered if library.is_outdated(given.text, q.scope)}
            found |= {
                q.key for q, given in answered if q.key not in is_own and self._is_old(connection, q, given)
            }
            read = tickets.existing(connection, [given.question for _, given in answered])
        if self.home.knowledge.articles:
            for question, given in answered:
                seen = (
                    [Passage(**each) for each in read[given.question].sources]
                    if given.question in read
                    else []
                )
                if question.key not in found and self._is_outranked(question, given, seen):
                    found.add(question.key)
        return found

    def _is_old(self, connection: Connection, question: Question, given: Answer) -> bool:
        if approved := self.library.find(wording_of(given.text), question.scope):
            return not approved.may_go_out or check_is_due(
                connection, approved, counts_uses=self.origin is None
            )
        now, collected = clock.now(), submissions.first_collected(connection, question.key, given.created)
        lifetime = FOR_ONE_PERSON if is_end_user(question.scope) else LIFETIME
        return now > given.created + lifetime or (collected is not None and now > collected + RETRY_SECONDS)

    def _is_outranked(self, question: Question, given: Answer, seen: list[Passage]) -> bool:
        approved = self.library.find(wording_of(given.text), question.scope)
        read_with = {*wordings_in(seen), *(approved.read_with if approved else ())}
        found = self.home.knowledge.search(question, self.home.embeddings.of([question])[question.key])
        passages = [each for each in found if each.source != SYSTEM_PROMPT]  # which is part of the question
        return self.home.support.outranks(passages, given.text, read_with)
