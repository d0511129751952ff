"""Sentences about rulings and drafts, which the pages and the terminal share."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from handraise.inbox.asker import latest_asker
from handraise.inbox.ticket import Ticket
from handraise.questions.types import CALLER
from handraise.store import episodes, lessons, routing
from handraise.store.database import Connection, Database

ONLY_GRADED = (
    "Shadow mode: this reply has already gone out. You are only grading it, and nobody gets your answer."
)
ASKED_AGAIN = (
    "This is asked again on purpose: its answer was so unexpected that it may be a slip. Yours will stand."
)
RULINGS = {
    "always_ask": "An --always-ask rule covers this, so a person must approve it.",
    "untrusted_tool": "The tool is not yet trusted: people have approved too few of its latest calls.",
    "rejected_before": "A person has rejected or changed this very call before.",
    "never_ask": "A --never-ask rule covers this, so it went out with no vote and no review.",
    "shadow": "In shadow mode the first reply goes out at once, and the team's verdict is only measured.",
}


def rule_behind(reason: str | None, must_ask: str | None = None) -> str:
    """Empty where the team's confidence decided, and no rule."""
    return RULINGS.get(reason or "") or RULINGS.get(must_ask or "", "")


def with_note(database: Database, ticket: Ticket) -> Ticket:
    with database.read() as connection:
        notes = [_rule_for(connection, ticket)]
        if passed := routing.last_pass(connection, ticket.question.key):
            words = f"{passed.passed_by} passed this on to {passed.reviewer or 'everyone'}"
            notes.append(f"{words}: {passed.note}" if passed.note else f"{words}.")
    return replace(ticket, note="\n".join(filter(None, notes)))


def _rule_for(connection: Connection, ticket: Ticket) -> str:
    question = ticket.question
    if question.has_own_draft and episodes.is_shadowed(connection, question.key):
        return ONLY_GRADED
    if ticket.reason == "audit" and lessons.is_doubted(connection, question.key):
        return ASKED_AGAIN
    asker = latest_asker(connection, question.key) if question.chat else None
    return rule_behind(None, asker.must_ask if asker else None)


def remark_on(move: Mapping[str, Any]) -> str:
    """What sets a draft apart from a model's ordinary one, if anything."""
    if move["answer"] is None and move["fields"]:
        return describe_copy(move["fields"])
    return "The caller brought this answer to be checked." if move["member"] == CALLER else ""


def describe_copy(fields: Iterable[str]) -> str:
    return f"It copied {', '.join(fields)} from a remembered case, so it is no answer."
