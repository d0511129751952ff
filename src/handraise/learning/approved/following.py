"""Takes people's free-text answers up: each approves an answer, confirms one, or is for its asker alone."""

from typing import Any

from handraise import clock
from handraise.kinds.open_details import details
from handraise.knowledge.support import wordings_in
from handraise.learning.approved.library import Approved
from handraise.policy.trust import CONFIDENT
from handraise.questions.types import Passage, Question, wording_of
from handraise.store import approved, episodes, general, givings, home_state, questions, tickets
from handraise.store.database import COMMON, Connection, Database, Stored
from handraise.store.questions import RETRACTION, Answer
from handraise.store.scopes import is_end_user, lies_under

AT_ONCE = 500
SHORTEST_REPEAT = 15
"""Characters. That two questions were both answered "Yes." says nothing of a third."""
SHORTEST_REFERENCE = 4
"""Characters. A longer figure or identifier that an answer takes from its questions may be an order's."""
SENTENCES_KEPT = 300


def follow(database: Database) -> None:
    """Take up all that is new. Each answer is taken up once, by whichever process is first."""
    while True:
        with database.read() as connection:
            moment, state = home_state.moment(connection), home_state.load(connection)
        if moment.answer <= state.followed_answer and moment.general <= state.followed_general:
            return
        with database.write(locks=[COMMON], durable=False) as connection:
            follow_some(connection)


def follow_some(connection: Connection) -> None:
    state, last_general = home_state.load(connection), questions.last_general(connection)
    new = questions.answers_of(connection, "open", state.followed_answer, AT_ONCE)
    marked = general.marked_since(connection, state.followed_general)
    for key in dict.fromkeys([*(answer.question for answer in new), *marked]):
        question, given = questions.load(connection, key), questions.history(connection, key)[-1]
        if given.kind == "open" and not (question.task or question.proposal):
            _take_up(connection, question, given, is_newly_marked=key in marked)
    home_state.change(
        connection,
        followed_answer=new[-1].id if len(new) == AT_ONCE else questions.last_answer(connection),
        followed_general=max(last_general, state.followed_general),
    )


def confirm(connection: Connection, found: Approved, given: Answer, **changes: Any) -> None:
    """A person has given this approved answer, with their ticket's passages in view."""
    ticket = tickets.existing(connection, [given.question]).get(given.question)
    seen = wordings_in([Passage(**each) for each in ticket.sources]) if ticket else []
    if given.id >= found.checked_answer:
        if found.failures and found.status == "active":
            approved.note(connection, found.id, "given again", given.author)
        changes |= approved.checked_now(connection) | {"checked": given.created, "checked_answer": given.id}
    read_with = list(dict.fromkeys([*seen, *found.read_with]))[:SENTENCES_KEPT]
    approved.change(connection, found.id, read_with=read_with, **changes)


def _take_up(connection: Connection, question: Question, given: Answer, is_newly_marked: bool) -> None:
    key, wording, before = given.question, wording_of(given.text), givings.giving(connection, given.question)
    if given.text == RETRACTION:
        givings.set_giving(connection, key, None)
    elif before is None or before.answer != given.id:
        proposed, was_sure = (before.wording, True) if before else _proposal(connection, key)
        giving = {"wording": wording, "answer": given.id, "scope": given.scope, "was_sure": was_sure}
        giving["proposed"] = None if proposed == wording else proposed
        givings.set_giving(connection, key, giving)
    elif not is_newly_marked:
        return
    if before and before.wording != wording:
        givings.erase_copies(connection, before.wording)
    if given.text != RETRACTION:
        _approve_or_confirm(connection, question, given)


def _proposal(connection: Connection, key: str) -> tuple[str | None, bool]:
    """The approved wording that the team gave, would have given or withheld, and whether it was sure."""
    if episode := episodes.last_with_wording(connection, key):
        return episode.wording, episode.estimate is None or episode.estimate >= CONFIDENT
    ticket = tickets.existing(connection, [key]).get(key)
    return (ticket.withheld, True) if ticket else (None, False)


def _approve_or_confirm(connection: Connection, question: Question, given: Answer) -> None:
    is_general = general.is_general(connection, given.question)
    rows = approved.with_wording(connection, wording_of(given.text))
    if is_general:  # a mark takes these very words to everyone, and no other text that agrees with them
        own_words = (row for row in rows if row.wording == wording_of(given.text))
        rows = [row for row in rows if row.reach == "everyone"] or [
            row for row in own_words if lies_under(given.scope, row.scope)
        ]
    known = next((row for row in rows if is_general or Approved.of(row).serves(given.scope)), None)
    if known and not known.outdated:
        found = Approved.of(known)
        confirm(connection, found, given, **_revived(connection, found, given, is_general))
        return
    repeat = None if known or is_general else _repeat_of(connection, question, given)
    if is_general or repeat:
        reach = "everyone" if is_general else "scope"
        first = {"first_answer": repeat.answer if repeat else given.id, "checked_answer": given.id}
        scope, text = "" if is_general else given.scope, given.text.strip()
        id = approved.add(connection, text, given.author, scope=scope, reach=reach, by_hand=False, **first)
        added = approved.get(connection, id)
        assert added
        confirm(connection, Approved.of(added), given)


def _revived(connection: Connection, found: Approved, given: Answer, is_general: bool) -> dict[str, Any]:
    """What changes besides. Only a reviewer's mark brings back an answer that a reviewer has ended."""
    changes: dict[str, Any] = {"reach": "everyone", "scope": ""} if is_general else {}
    if is_general and found.reach != "everyone":
        approved.note(connection, found.id, "approved for everyone", given.author)
    is_later = given.id > found.checked_answer
    if is_later and (found.status == "replaced" or (is_general and not found.is_live)):
        approved.note(connection, found.id, "restored", given.author)
        changes |= {"status": "active", "ends": found.ends if (found.ends or 0) > clock.now() else None}
    return changes


def _repeat_of(connection: Connection, question: Question, given: Answer) -> Stored | None:
    """Another question of the scope with the same answer, unless that is about one person."""
    if is_end_user(given.scope) or len(given.text.strip()) < SHORTEST_REPEAT:
        return None
    other = givings.another_giving(connection, given.question, wording_of(given.text), given.scope)
    if other is None:
        return None
    earlier = questions.load(connection, other.question)
    is_same_question = earlier.text.strip() == question.text.strip()
    shared = details(given.text) & details(question.full_text) & details(earlier.full_text)
    is_about_them = any(len(detail) >= SHORTEST_REFERENCE for detail in shared)
    return None if is_same_question or is_about_them else other
