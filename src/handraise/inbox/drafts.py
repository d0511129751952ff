"""The team's drafts as a reviewer compares them: one for each answer, with what sets it apart."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Literal

from handraise.errors import InputError
from handraise.inbox.answer_text import answer_text
from handraise.inbox.answering import Action
from handraise.inbox.ticket import ShownDraft, Ticket
from handraise.kinds.calls import tools_called
from handraise.learning.approved.library import Library
from handraise.policy.state import State
from handraise.questions.chat import TOOL
from handraise.questions.types import digest, wording_of
from handraise.store import tickets

MOST_WORDS = 600
"""Comparing is quadratic, so drafts whose differing middles are longer go without."""
LEAST_SHARED = 0.5
AROUND = 5
STUDENT = "student"
NO_SUCH_DRAFT = "this ticket has no such draft with an answer; it may have changed, so look again"
_WORD = re.compile(r"\s*(?:\d+(?:[.,]\d+)+|\w+|\S)")
_BOLD = re.compile(r"(?<![\w)])\*\*([^*\n]{1,200})\*\*")


@dataclass(frozen=True, slots=True)
class Change:
    """A stretch of words in which two drafts agree or differ."""

    kind: Literal["same", "added", "removed"]
    text: str


@dataclass(frozen=True, slots=True)
class DraftOption:
    id: str
    """Names the text, so that an accept cannot land on a draft that came later."""
    answer: str | None
    text: str
    members: tuple[str, ...]
    """The models that wrote it."""
    votes: int
    wordings: tuple[str, ...]
    """Other texts with the same answer."""
    changes: tuple[Change, ...]
    """From the first draft. Empty if the two have little in common."""
    approved: int | None = None
    """The id of the approved answer that it is."""
    in_doubt: bool = False
    """That answer has since been contradicted, changed or ended."""
    copied: tuple[str, ...] = ()
    """The fields that it took from a remembered case, for which it has no answer."""
    proposed: bool = False
    """It is the answer that was to be checked: the caller's own or, in shadow mode, the one that went out."""
    value: Any = None
    """Its answer as a result gives it, which for a record, tags or a message is no text."""
    after_hint: bool = False
    """The team wrote it with the latest hint in view."""


def is_blind(ticket: Ticket) -> bool:
    return tickets.is_blind(ticket.reason, ticket.question.kind)


def member_name(ticket: Ticket, member: str) -> str:
    """The student writes no free text of its own: it chooses among the approved answers."""
    return "approved answer" if ticket.takes_approved and member == STUDENT else member


def is_students_choice(move: Mapping[str, Any]) -> bool:
    """Whether a trace's move is the student's choice of an approved answer, or its having no guess."""
    return move["member"] == STUDENT and bool(move["approved"] or not move["text"])


def describe_choice(move: Mapping[str, Any]) -> str:
    if not move["text"]:
        return "the student has learned no answer that fits"
    if move["answer"] is None:
        return "the student finds an approved answer, but it is in doubt and is held back"
    return "the student chooses an approved answer"


def options(
    ticket: Ticket, state: State | None, library: Library, before_hint: Sequence[str] | None
) -> list[DraftOption]:
    """The episode's `state` has every draft, where the ticket has only the distinct texts.

    `before_hint` has the ids of the drafts that there were when the latest hint was sent.
    """
    found, written = [], state.drafts if state else ()
    proposer = state.proposal if state and ticket.question.has_own_draft else None
    proposed = {draft.text for draft in written if draft.agent == proposer}
    groups = _groups(ticket)
    for first, *others in groups:
        texts = {draft.text for draft in (first, *others)}
        voters = [d.member for d in written if (d.answer if d.approved else d.text) in texts]
        voters = [member_name(ticket, member) for member in voters or (d.member for d in (first, *others))]
        wording, scope = wording_of(first.text), ticket.question.scope
        approved = library.find(wording, scope) if ticket.takes_approved else None
        compared = first is not groups[0][0] and ticket.question.kind != "label" and not ticket.has_form
        copied = (name for d in written if d.text == first.text and d.answer is None for name in d.fields)
        found.append(
            DraftOption(
                id_of(first),
                first.answer,
                first.text,
                tuple(dict.fromkeys(voters)),
                len(voters),
                tuple(draft.text for draft in others),
                changes(_compared(ticket, groups[0][0]), _compared(ticket, first)) if compared else (),
                approved.id if approved else None,
                approved is not None and not library.may_go_out(wording, scope),
                tuple(dict.fromkeys(copied)),
                bool(proposed & texts),
                None if first.answer is None else ticket.kind.present(first.answer, ticket.question),
                before_hint is not None and id_of(first) not in before_hint,
            )
        )
    return found


def distinct(ticket: Ticket) -> list[ShownDraft]:
    """One for each answer, in the order of their numbers."""
    return [group[0] for group in _groups(ticket)]


def named(ticket: Ticket, which: int | str) -> ShownDraft:
    """By its number or id."""
    by_id = {id_of(draft): draft for group in _groups(ticket) for draft in group}
    draft = dict(enumerate(distinct(ticket), 1)).get(which) if isinstance(which, int) else by_id.get(which)
    if draft is None:
        raise InputError(NO_SUCH_DRAFT)
    return draft


def accepted(ticket: Ticket, which: int | str) -> str:
    """What to store for a draft, by its number or id: a text that reads back as the answer shown."""
    if (draft := named(ticket, which)).answer is None:
        raise InputError(NO_SUCH_DRAFT)
    texts = (
        (draft.answer,)
        if ticket.question.kind == "label" or ticket.kind.structured
        else (draft.text, draft.answer, f"({draft.answer})")
    )
    reads = (text for text in texts if ticket.kind.extract_trusted(text, ticket.question) == draft.answer)
    return next(reads, draft.answer)


def action_behind(ticket: Ticket, answer: str) -> Action:
    """A form that is sent as a draft filled it has accepted that draft."""
    drafted = [draft.answer for group in _groups(ticket) for draft in group]
    return "accept" if answer in drafted else "edit" if drafted else "write"


def changes(old: str, new: str) -> tuple[Change, ...]:
    before, after = _WORD.findall(old.strip()), _WORD.findall(new.strip())
    head = _shared_start(before, after)
    tail = _shared_start(before[head:][::-1], after[head:][::-1])
    a, b = before[head : len(before) - tail], after[head : len(after) - tail]
    if max(len(a), len(b)) > MOST_WORDS or not (a or b):
        return ()
    steps = SequenceMatcher(None, a, b).get_opcodes()
    shared = head + tail + sum(end - start for step, start, end, _, _ in steps if step == "equal")
    if shared < max(AROUND, LEAST_SHARED * min(len(before), len(after))):
        return ()
    found = [Change("same", "…" * (head > AROUND) + "".join(before[:head][-AROUND:]))]
    for step, i, i_end, j, j_end in steps:
        if step != "equal":
            found += [Change("removed", "".join(a[i:i_end])), Change("added", "".join(b[j:j_end]))]
        elif i_end - i > 3 * AROUND:
            found.append(Change("same", "".join([*a[i : i + AROUND], " …", *a[i_end - AROUND : i_end]])))
        else:
            found.append(Change("same", "".join(a[i:i_end])))
    found.append(Change("same", "".join(after[len(after) - tail :][:AROUND]) + " …" * (tail > AROUND)))
    return tuple(change for change in found if change.text)


def _compared(ticket: Ticket, draft: ShownDraft) -> str:
    return (draft.answer or draft.text) if ticket.question.kind == "code" else _BOLD.sub(r"\1", draft.text)


def _shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    unlike = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(unlike, min(len(first), len(second)))


def _groups(ticket: Ticket) -> list[list[ShownDraft]]:
    """A slow kind would call a model or a sandbox, so its answers are grouped only where they are equal."""
    groups: list[list[ShownDraft]] = []
    for draft in () if is_blind(ticket) else ticket.drafts:
        if group := next((g for g in groups if _agree(ticket, g[0].answer, draft.answer)), None):
            group.append(draft)
        else:
            groups.append([draft])
    return sorted(groups, key=lambda group: group[0].answer is None)


def _agree(ticket: Ticket, first: str | None, second: str | None) -> bool:
    if first and second and ticket.question.kind == TOOL:  # the same calls have other ids in each draft
        if tools_called(first):
            return ticket.kind.same(first, second, ticket.question)
        return answer_text(first, TOOL) == answer_text(second, TOOL)
    if first is None or second is None or ticket.kind.slow:
        return first == second
    return ticket.kind.same(first, second, ticket.question)


def id_of(draft: ShownDraft) -> str:
    return f"d{digest(draft.text)[:8]}"
