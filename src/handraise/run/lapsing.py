"""A free-text answer is true of its time. Once it has lapsed, the same words are a new question."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from handraise import clock
from handraise.clock import DAY
from handraise.home import Home
from handraise.knowledge.search import SYSTEM_PROMPT
from handraise.knowledge.support import wordings_in
from handraise.learning.approved.library import Library, check_is_due
from handraise.questions.types import Passage, Question, Row, wording_of
from handraise.store import questions, submissions, tickets
from handraise.store.database import Connection
from handraise.store.questions import Answer
from handraise.store.scopes import is_end_user

LIFETIME = 30 * DAY
"""Of an answer that nobody has approved for reuse."""
FOR_ONE_PERSON, RETRY_SECONDS = 7 * DAY, 600
"""An end user has so long to fetch an answer. Once any caller has, it is repeated only to retries."""


def on_this_occasion(home: Home, rows: Iterable[Row], origin: str | None = None) -> Iterator[Row]:
    """The rows, each as the first of its questions whose answer has not lapsed. `origin` is their file."""
    rows = iter(rows)
    while part := list(islice(rows, 1000)):
        open_ = [i for i, row in enumerate(part) if row.question.kind == "open" and not row.question.proposal]
        check = _Check(home, home.learner.librarian.now(), origin) if open_ else None
        while check and open_:
            lapsed = check.lapsed([part[i].question for i in open_])
            for i in (open_ := [i for i in open_ if part[i].question.key in lapsed]):
                question = part[i].question
                part[i] = replace(part[i], question=replace(question, occasion=question.occasion + 1))
        yield from part


@dataclass(frozen=True, slots=True)
class _Check:
    home: Home
    library: Library
    origin: str | None

    def lapsed(self, asked: list[Question]) -> set[str]:
        with self.home.database.read() as connection:
            answers = questions.standing(connection, asked)
            if not answers:
                return set()
            # A file that is run again keeps its answers, unless they have been changed on purpose.
            is_own = set() if self.origin is None else questions.came_with(connection, answers, self.origin)
            # Whoever has gone on to the next occasion never comes back, even if this answer is confirmed.
            later = {replace(q, occasion=q.occasion + 1).key: q.key for q in asked if q.key in answers}
            passed = {later[key] for key in questions.existing(connection, later)}
            found = (passed - is_own) | {
                later[key] for key in questions.came_with(connection, later, self.origin or "")
            }
            answered = [(q, answers[q.key]) for q in asked if q.key in answers and q.key not in found]
            found |= {q.key for q, given in answered if self.library.is_outdated(given.text, q.scope)}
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
