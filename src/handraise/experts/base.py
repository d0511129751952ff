"""The protocol of an expert, and the ticket that an expert is shown."""

import re
from dataclasses import dataclass
from typing import Protocol

from handraise.errors import InputError
from handraise.kinds.base import Kind
from handraise.models.base import Reply
from handraise.questions.types import Question, Reason

MAX_ANSWER_CHARACTERS = 100_000


@dataclass(frozen=True, slots=True)
class ShownDraft:
    member: str
    text: str
    answer: str | None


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

    def read(self, text: str) -> str:
        """The answer in an expert's text. Raises `InputError` if there is none."""
        if len(text) > MAX_ANSWER_CHARACTERS:
            raise InputError(f"an answer may have {MAX_ANSWER_CHARACTERS:,} characters at most")
        if re.search("[\ud800-\udfff]", text):
            raise InputError("the answer is not valid Unicode text")
        answer = self.kind.extract_trusted(text, self.question) if text.strip() else None
        if answer is None:
            raise InputError(f"found no {self.kind.name} answer in {text.strip()[:60]!r}")
        return answer


class Expert(Protocol):
    name: str
    """Recorded as the author of its answers."""

    async def answer(self, ticket: Ticket) -> str | Reply | None:
        """The expert's answer, or None to leave the ticket in the inbox. A `Reply` also counts tokens."""
        ...
