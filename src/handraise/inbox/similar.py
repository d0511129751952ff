"""The solved cases that a reviewer is shown beside a ticket."""

from dataclasses import dataclass

from handraise.home import Home
from handraise.inbox import answering
from handraise.learning.approved.library import Library
from handraise.learning.memory.cases import MOST_CASES
from handraise.questions.types import Question, wording_of
from handraise.store import reviews
from handraise.store.scopes import GENERAL, Sources


@dataclass(frozen=True, slots=True)
class Similar:
    """An answered question that is like this one."""

    question: str
    answer: str
    author: str
    created: float
    similarity: float
    general: bool


def similar_cases(home: Home, question: Question, reviewer: str) -> list[Similar]:
    """From the question's own scope and the general answers, the nearest first."""
    task, _ = home.task_and_kind(question)
    if not home.learner.has_kind(task.kind):
        return []
    moment, sources = home.database.moment(), (Sources((question.scope,)), GENERAL)
    pools = [cases for each in sources if (cases := home.learner.memory(each, task).now(moment).cases)]
    if not pools:
        return []
    vector = home.embeddings.of([question])[question.key]
    near = {
        case.question.key: (case.question, similarity)
        for cases in pools
        for case, similarity in cases.nearest(vector)
    }
    near.pop(question.key, None)

    found, library = [], home.learner.librarian.stored()
    with home.database.read() as connection:
        for other, similarity in sorted(near.values(), key=lambda pair: -pair[1]):
            given = answering.standing(connection, other)
            if given and other.kind == "open" and _is_no_longer_current(library, given.text, question.scope):
                continue
            if given and not answering.awaits_second(reviews.of(connection, other.key), reviewer):
                is_foreign = other.scope != question.scope
                found.append(
                    Similar(other.full_text, given.text, given.author, given.created, similarity, is_foreign)
                )
            if len(found) == MOST_CASES:
                break
    return found


def _is_no_longer_current(library: Library, text: str, scope: str) -> bool:
    """It is an approved answer that has been edited, ended or contradicted since."""
    approved = library.find(wording_of(text), scope)
    return approved is not None and (library.is_outdated(text, scope) or not approved.may_go_out)
