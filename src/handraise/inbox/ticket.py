"""The ticket that a reviewer or an expert is shown."""

import difflib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from handraise.errors import InputError
from handraise.home import Home
from handraise.inbox.answer_text import STRUCTURED
from handraise.kinds.base import Kind
from handraise.kinds.calls import tools_called
from handraise.kinds.tags import Tags
from handraise.kinds.tool import is_plain_words
from handraise.questions.chat import TOOL, chat_of, message_of
from handraise.questions.json_values import dump
from handraise.questions.messages import ChatMessage
from handraise.questions.types import Passage, Question, Reason
from handraise.store.database import Stored
from handraise.store.questions import QUESTION
from handraise.store.tasks import Task

MAX_ANSWER_CHARACTERS = 100_000


@dataclass(frozen=True, slots=True)
class ShownDraft:
    member: str
    text: str
    answer: str | None


@dataclass(frozen=True, slots=True)
class Example:
    """A question that a person was asked, and its ticket's id."""

    ticket: str
    question: str


@dataclass(frozen=True, slots=True)
class Ticket:
    id: str
    question: Question
    kind: Kind
    reason: Reason
    drafts: tuple[ShownDraft, ...] = ()
    """The team's drafts, its best first."""
    instructions: str = ""
    opened: float = 0.0
    replaces: int | None = None
    """The id of the answer that stood when this was read, which a new one therefore corrects."""
    revision: str | None = None
    """Of its answers and conflicts as they were read. If they have changed, a new answer corrects nothing."""
    sources: tuple[Passage, ...] = ()
    """What the documents said about the question when it was asked."""
    note: str = ""
    """For a terminal: the rule that it is asked by, and who passed it on."""
    assigned_to: tuple[str, ...] = ()
    """In `team.inbox`: who is offered it. Empty if it is for everyone."""

    @property
    def messages(self) -> Sequence[ChatMessage]:
        """The conversation, if it has tools."""
        return chat_of(self.question).messages

    @property
    def listed(self) -> tuple[str, ...]:
        """The labels, choices or tags that an answer is picked from."""
        return self.kind.labels if isinstance(self.kind, Tags) else self.kind.allowed(self.question)

    @property
    def has_form(self) -> bool:
        """Whether its answer is a record, tags or an assistant's message, of which a part can be changed."""
        return self.question.kind in STRUCTURED

    @property
    def takes_approved(self) -> bool:
        """Whether its answer can be an approved one: free text, and no recommendation."""
        return self.question.kind == "open" and not self.question.task

    def read(self, text: str) -> str:
        """The answer in an expert's text. Raises `InputError` if there is none."""
        check_text(text)
        answer = self.kind.extract_trusted(text, self.question) if text.strip() else None
        if answer is None:
            raise InputError(self.kind.explain(text, self.question))
        return answer

    def rejection(self, words: str) -> str:
        """The answer that gives the agent these words in place of a call, however they begin."""
        if self.question.kind != TOOL:
            raise InputError("only a call of a tool can be rejected; give the right answer instead")
        if not words.strip():
            raise InputError("write a message first; the agent receives it in place of the call")
        return dump(message_of(words.strip()))

    def check_is_explicit(self, text: str, approving: str, rejecting: str) -> None:
        """Words take the place of a call, so "yes" would reject it. A person must say which they mean."""
        if self.question.kind != TOOL or not (text.strip() and is_plain_words(text)):
            return
        if any(draft.answer and tools_called(draft.answer) for draft in self.drafts):
            ways = f"To approve the call, {approving}; to reject it, {rejecting}"
            raise InputError(f"plain words neither approve nor reject, so nothing was stored. {ways}")


def as_text(answer: Any) -> str:
    """A person's answer, which a program may give as an object or a list."""
    try:
        return answer if isinstance(answer, str) else dump(answer)
    except (TypeError, ValueError) as error:
        raise InputError(f"the answer is neither text nor plain JSON: {error}") from None


def check_may_be_general(question: Question) -> None:
    if question.chat:
        raise InputError("an approval is for one call, so it cannot be marked as general")


def check_text(text: str) -> None:
    if len(text) > MAX_ANSWER_CHARACTERS:
        raise InputError(f"an answer may have {MAX_ANSWER_CHARACTERS:,} characters at most")
    if re.search("[\ud800-\udfff]", text):
        raise InputError("the answer is not valid Unicode text")


def checked_words(what: str, text: str, most: int) -> str:
    """A reviewer's hint or note, without the spaces around it."""
    if not 0 < len(text := text.strip()) <= most:
        raise InputError(f"a {what} must have 1 to {most:,} characters")
    if text != text.encode(errors="replace").decode():
        raise InputError(f"the {what} is not valid Unicode text")
    return text


def kinds_of(home: Home) -> Callable[[Question], tuple[Task, Kind]]:
    """`Home.task_and_kind`, for a list of questions that share a few tasks."""
    cached = cache(home.task_and_kind)
    return lambda asked: cached(Question("", asked.kind, scope=asked.scope, task=asked.task))


def question_of(stored: Stored) -> Question:
    """A stored ticket's question, under the kind that it was asked with."""
    return replace(QUESTION.validate_json(stored.body), kind=stored.kind)


def to_ticket(stored: Stored, kind: Kind, instructions: str) -> Ticket:
    drafts = tuple(ShownDraft(**draft) for draft in stored.drafts)
    sources = tuple(Passage(**passage) for passage in stored.sources)
    return Ticket(
        stored.id,
        question_of(stored),
        kind,
        stored.reason,
        drafts,
        instructions,
        stored.opened,
        sources=sources,
    )


def objection_to(ticket: Ticket, answer: str) -> str | None:
    """A label outside the list is more often a slip than a new one, so every door has it confirmed."""
    if not (listed := ticket.kind.allowed(ticket.question)) or answer in listed:
        return None
    close = ", ".join(difflib.get_close_matches(answer, listed, cutoff=0.5))
    return f"{answer!r} is not a known label" + (f" (close: {close})" if close else "")
