"""What a ticket's page sends: the button that was pressed, and all that was typed."""

import re
from typing import Annotated, Any, Self

from fastapi import Depends, Form, Request
from pydantic import BaseModel

from handraise.errors import InputError
from handraise.inbox.answer_text import answer_text
from handraise.inbox.ticket import Ticket
from handraise.inbox.view import TicketView
from handraise.kinds.calls import tools_called
from handraise.questions.chat import TOOL
from handraise.server.pages.forms import Lines
from handraise.server.rest_tickets import Id

BOX = re.compile(r"f\d+-\d+")
_TEXT: dict[str, Any] = {"text": ""}
_BOXES: dict[str, Any] = {"boxes": {}}
DISCARDS = dict.fromkeys(("accept", "choose", "prefer", "pick"), _TEXT | _BOXES) | {
    "answer": _TEXT,
    "edit": _BOXES,
    "call": _BOXES,
}
"""What each action leaves unsent. If that holds anything of the reviewer's own, it asks first."""


class Typed(BaseModel):
    """`do` is the button: an action, and perhaps `:` and its object."""

    do: str = "answer"
    text: Lines = ""
    hint: Lines = ""
    to: str = ""
    """Who the ticket is passed on to: `@NAME`, or `everyone`."""
    note: Lines = ""
    search: str = ""
    edited: str = ""
    """The draft that the text began as."""
    replaces: Id | None = None
    revision: str | None = None
    general: bool = False
    new_label: bool = False
    start: str = ""
    """As JSON, the answer that the boxes of a record, tags or calls were filled from."""
    boxes: dict[str, str] = {}
    """Their texts, by their ids."""

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def with_draft(self, ticket: TicketView, id: str) -> Self:
        """Another draft makes way for this one, but the reviewer's own words stay."""
        texts = {draft.id: draft.text.strip() for draft in ticket.drafts}
        if id not in texts:
            raise InputError("that draft is gone; look at the ticket again")
        return self._adding(texts[id], ticket).but(edited=id)

    def with_standing(self, ticket: TicketView) -> Self:
        """The answer that stands, to be edited."""
        if ticket.answer is None:
            raise InputError("no answer stands by now; look at the ticket again")
        return self._adding(answer_text(ticket.answer.text, ticket.kind).strip(), ticket).but(edited="")

    def _adding(self, text: str, ticket: TicketView) -> Self:
        known = {
            text,
            *(each.text.strip() for each in ticket.drafts),
            *(s.text.strip() for s in ticket.history),
        }
        own = "" if self.text.strip() in known else self.text
        return self.but(text=f"{own}\n\n{text}".strip())

    def with_answer(self, ticket: Ticket, answer: str) -> Self:
        """It fills the boxes or, if it is words, goes before the text."""
        if not is_words(ticket, answer):
            return self.but(start=answer, boxes={})
        words = answer_text(answer, TOOL) if ticket.has_form else answer
        return self.but(text="\n\n".join(dict.fromkeys(filter(None, (words, self.text)))), boxes={})


def is_words(ticket: Ticket, answer: str) -> bool:
    return not ticket.has_form or (ticket.question.kind == TOOL and not tools_called(answer))


async def _typed(request: Request, typed: Annotated[Typed, Form()]) -> Typed:
    """Ticks come as several values under one name."""
    form = await request.form()
    texts = {name: filter(None, map(str, form.getlist(name))) for name in form if BOX.fullmatch(name)}
    return typed.but(boxes={name: "\n".join(each).replace("\r\n", "\n") for name, each in texts.items()})


Sent = Annotated[Typed, Depends(_typed)]
