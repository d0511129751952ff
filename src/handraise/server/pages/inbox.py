"""The inbox. Each action is a plain form, and its reply is the page that comes next."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from handraise.errors import HandraiseError, InputError, NotFoundError
from handraise.inbox.answering import Given
from handraise.inbox.review import CHANGED, Review
from handraise.inbox.view import TicketView
from handraise.server.access import Reviewer, TheService
from handraise.server.errors import status_of
from handraise.server.pages.forms import Lines, number_in
from handraise.server.rest_tickets import Id, TheReview
from handraise.server.templating import page, templates
from handraise.store.ticket_lists import View

router = APIRouter(prefix="/inbox", include_in_schema=False)
PAGE = 50


class Typed(BaseModel):
    """The ticket's form. `do` is the button that was pressed: an action, and perhaps `:` and its object."""

    do: str = "answer"
    text: Lines = ""
    hint: Lines = ""
    search: str = ""
    edited: str = ""
    """The draft that the text began as."""
    replaces: Id | None = None
    revision: str | None = None
    general: bool = False
    new_label: bool = False


@dataclass(frozen=True, slots=True)
class Done:
    """What the last action did, shown over the next page."""

    ticket: str
    words: str
    answer: str = ""
    undo: str = ""
    """The `do` that takes it back."""
    stored: str = ""
    """The field whose text is now on disk or discarded, so that the browser may drop its copy."""


@dataclass(frozen=True, slots=True)
class InboxPages:
    request: Request
    review: Review
    reviewer: str
    can_draft: bool

    def queue(self, view: View = "waiting", number: int = 1, done: Done | None = None) -> Response:
        return page(
            self.request,
            "inbox.html",
            listing=self.review.list(self.reviewer, view, PAGE, (number - 1) * PAGE),
            agreement=self.review.agreement(),
            view=view,
            number=number,
            size=PAGE,
            done=done,
        )

    def ticket(self, id: str, typed: Typed | None = None, **context: Any) -> Response:
        """A form that comes back as `typed` corrects no more than it did when it was sent."""
        ticket = self.review.show(id, self.reviewer)
        has_seen = typed is None or (typed.replaces and typed.revision in (None, ticket.revision))
        search = typed.search.strip() if typed else ""
        return page(
            self.request,
            "ticket.html",
            ticket=ticket,
            suggestions=self.review.suggest(id, search, reviewer=self.reviewer)
            if search
            else ticket.suggestions,
            replaces=ticket.answer.id if ticket.answer and has_seen else None,
            left=self.review.left(self.reviewer),
            lease_seconds=self.review.settings.lease_seconds,
            can_draft=self.can_draft,
            typed=typed or Typed(),
            **context,
        )

    def onward(self, done: Done | None = None) -> Response:
        id = self.review.next(self.reviewer)
        return self.ticket(id, done=done) if id else self.queue(done=done)

    def act(self, id: str, typed: Typed) -> Response:
        review, reviewer = self.review, self.reviewer
        action, _, target = typed.do.partition(":")
        match action:
            case "accept" | "choose" | "prefer" | "pick" if self._has_unsent_text(id, typed):
                return self.ticket(id, typed, unsent=typed.do)
            case "answer" | "accept" | "choose" | "prefer":
                return self._answer(id, typed, action, target)
            case "reuse":
                return self.act(id, typed.model_copy(update={"do": "answer", "general": True}))
            case "pick":
                return self._pick(id, typed, target)
            case "search":
                return self.ticket(id, typed, searched=True)
            case "discard" if target.startswith(("accept:", "choose:", "prefer:", "pick:")):
                return self.act(id, typed.model_copy(update={"do": target, "text": ""}))
            case "edit":
                return self.ticket(id, _with_draft(review.show(id, reviewer), typed, target), focus=True)
            case "hint":
                review.hint(id, reviewer, typed.hint)
                return self.onward(Done(id, "Hint sent. The team is trying again.", stored="hint"))
            case "skip":
                review.skip(id, reviewer)
                return self.onward(Done(id, "Skipped.", undo="unskip"))
            case "unskip":
                review.skip(id, reviewer, False)
                return self.ticket(id)
            case "undo":
                text = review.undo(id, reviewer, number_in(target))
                now = review.show(id, reviewer)
                back = Typed(
                    text="\n\n".join(dict.fromkeys(filter(None, (text, typed.text)))),
                    hint=typed.hint,
                    replaces=now.answer.id if now.answer else None,
                )
                words = f"Undone. The answer of {now.answer.author} stands." if now.answer else "Undone."
                return self.ticket(id, back, done=Done(id, words))
            case "keep":
                review.settle(id, reviewer, number_in(target), typed.revision)
                return self.onward(Done(id, "Settled."))
            case "general" | "private":
                review.set_general(id, action == "general")
                return self.ticket(id, typed)
            case "next":
                review.release(id, reviewer)
                return self.onward()
        raise InputError(f"there is no action {action[:40]!r}")

    def _has_unsent_text(self, id: str, typed: Typed) -> bool:
        """Words that are in no draft or stored answer. A label's field only holds a search."""
        if not (text := typed.text.strip()):
            return False
        ticket = self.review.show(id, self.reviewer)
        known = [*(draft.text for draft in ticket.drafts), *(said.text for said in ticket.history)]
        return ticket.kind != "label" and text not in map(str.strip, known)

    def _answer(self, id: str, typed: Typed, action: str, target: str) -> Response:
        if action == "answer" and not typed.text.strip():
            raise InputError("write an answer first")
        text = {"answer": typed.text, "choose": f"({target})"}.get(action)
        replaces = typed.replaces
        if action == "prefer":  # it is a choice between the answers that the page showed
            ticket = self.review.show(id, self.reviewer)
            if typed.revision not in (None, ticket.revision):
                raise InputError(CHANGED)
            text = {str(said.review): said.text for said in ticket.history}.get(target, "")
            replaces = ticket.answer.id if ticket.answer else None
        given = self.review.answer(
            id,
            self.reviewer,
            text,
            draft={"accept": target, "answer": typed.edited or None}.get(action),
            replaces=replaces,
            revision=typed.revision,
            general=typed.general,
            new_label=typed.new_label or action == "prefer",
        )
        return self._after(id, typed, given)

    def _pick(self, id: str, typed: Typed, target: str) -> Response:
        approved, _, revision = target.partition(":")
        given = self.review.answer(
            id,
            self.reviewer,
            approved=number_in(approved),
            approved_revision=revision,
            replaces=typed.replaces,
            revision=typed.revision,
            general=typed.general,
        )
        return self._after(id, typed, given)

    def _after(self, id: str, typed: Typed, given: Given) -> Response:
        undo = f"undo:{given.review}" * given.can_undo
        if given.conflict:
            words = "Kept, but it differs from the answer that stands:"
            return self.ticket(id, done=Done(id, words, given.answer, undo, "text"))
        words = {"first": "Answered:", "correction": "Corrected:"}.get(
            given.role, "You agree with the first answer:"
        )
        if typed.general and given.stands and self.review.ticket(id).takes_approved:
            words = "Sent, and approved for reuse:"
        return self.onward(Done(id, words, given.answer, undo, "text"))


def _with_draft(ticket: TicketView, typed: Typed, id: str) -> Typed:
    """Another draft makes way for this one, but the reviewer's own words stay."""
    texts = {draft.id: draft.text.strip() for draft in ticket.drafts}
    if id not in texts:
        raise InputError("that draft is gone; look at the ticket again")
    own = "" if typed.text.strip() in texts.values() else typed.text
    return typed.model_copy(update={"text": f"{own}\n\n{texts[id]}".strip(), "edited": id})


async def _desk(request: Request, caller: Reviewer, review: TheReview, service: TheService) -> InboxPages:
    return InboxPages(request, review, caller.name, service.can_draft)


TheDesk = Annotated[InboxPages, Depends(_desk)]


@router.get("")
def queue(desk: TheDesk, view: View = "waiting", page: Annotated[int, Query(ge=1, lt=2**24)] = 1) -> Response:
    return desk.queue(view, page)


@router.post("")
def start(desk: TheDesk) -> Response:
    return desk.onward()


@router.get("/{id}")
def ticket(id: str, desk: TheDesk) -> Response:
    desk.review.lease(id, desk.reviewer)
    return desk.ticket(id)


@router.get("/{id}/approved")
def suggestions(id: str, desk: TheDesk, search: str = "") -> Response:
    """A part of the ticket's page."""
    found = desk.review.suggest(id, search, reviewer=desk.reviewer)
    return HTMLResponse(templates.get_template("suggestions.html").render(suggestions=found))


@router.post("/{id}")
def act(id: str, desk: TheDesk, typed: Annotated[Typed, Form()]) -> Response:
    try:
        return desk.act(id, typed)
    except NotFoundError:
        raise
    except HandraiseError as error:
        return desk.ticket(id, typed, error=str(error), status_code=status_of(error))
