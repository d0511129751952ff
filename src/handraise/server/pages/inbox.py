"""The inbox. Each action is a plain form, and its reply is the page that comes next."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from handraise.errors import HandraiseError, InputError, NotFoundError
from handraise.inbox.answer_text import STRUCTURED, answer_line, answer_text
from handraise.inbox.answering import Given
from handraise.inbox.drafts import NO_SUCH_DRAFT, action_behind
from handraise.inbox.editor import Editor
from handraise.inbox.form import FormError
from handraise.inbox.review import CHANGED, Review
from handraise.inbox.starting import blank_call, sent_back
from handraise.questions.json_values import dump
from handraise.questions.types import digest
from handraise.server.access import Reviewer, TheService
from handraise.server.errors import status_of
from handraise.server.pages.forms import number_in
from handraise.server.pages.place import Place
from handraise.server.pages.ticket_form import DISCARDS, Sent, Typed, is_words
from handraise.server.rest_tickets import TheReview
from handraise.server.templating import page, templates

router = APIRouter(prefix="/inbox", include_in_schema=False)
PAGE = 50


@dataclass(frozen=True, slots=True)
class Done:
    """What the last action did, shown over the next page."""

    ticket: str
    words: str
    answer: str = ""
    undo: str = ""
    """The `do` that takes it back."""
    stored: str = ""
    """The fields whose texts are now on disk or discarded, so that the browser may drop its copies."""


@dataclass(frozen=True, slots=True)
class InboxPages:
    request: Request
    review: Review
    reviewer: str
    can_draft: bool
    place: Place

    def queue(self, done: Done | None = None, none_is_free: bool = False) -> Response:
        place = self.place
        listing = self.review.list(self.reviewer, place.view, PAGE, (place.page - 1) * PAGE, place.search)
        return page(
            self.request,
            "inbox.html",
            listing=listing,
            version=digest(asdict(listing)),
            agreement=self.review.agreement(),
            people=self.review.people(),
            place=place,
            size=PAGE,
            done=done,
            none_is_free=none_is_free,
        )

    def ticket(self, id: str, typed: Typed | None = None, **context: Any) -> Response:
        """A form that comes back as `typed` corrects no more than it did when it was sent."""
        start = None
        if typed and typed.start:
            with suppress(InputError):
                start = sent_back(self.review.ticket(id), typed.start)
        ticket = self.review.show(id, self.reviewer, start)
        has_seen = typed is None or (typed.replaces and typed.revision in (None, ticket.revision))
        search = typed.search.strip() if typed else ""
        return page(
            self.request,
            "form_ticket.html" if ticket.kind in STRUCTURED else "ticket.html",
            ticket=ticket,
            start=dump(ticket.start),
            suggestions=self.review.suggest(id, search, reviewer=self.reviewer)
            if search
            else ticket.suggestions,
            replaces=ticket.answer.id if ticket.answer and has_seen else None,
            left=self.review.left(self.reviewer),
            lease_seconds=self.review.settings.lease_seconds,
            can_draft=self.can_draft,
            colleagues=[name for name in self.review.people() if name != self.reviewer],
            place=self.place,
            typed=typed or Typed(),
            **context,
        )

    def onward(self, done: Done | None = None) -> Response:
        """To the next ticket or, after one that was chosen from a list, back to that list."""
        if done and not self.place.is_queue:
            return self.queue(done)
        id, pages = self.review.next(self.reviewer), replace(self, place=Place())
        return pages.ticket(id, done=done) if id else pages.queue(done, none_is_free=True)

    def act(self, id: str, typed: Typed) -> Response:
        review, reviewer = self.review, self.reviewer
        action, _, target = typed.do.partition(":")
        match action:
            case _ if self._would_lose_something(id, typed, action):
                return self.ticket(id, typed, unsent=typed.do)
            case "answer" if typed.start:
                return self._send_form(id, typed)
            case "reject":
                return self._give(id, typed, review.ticket(id).rejection(typed.text))
            case "pass":
                return self._pass_on(id, typed)
            case "reclaim":
                review.pass_on(id, reviewer, reviewer)
                review.lease(id, reviewer)
                return self.ticket(id)
            case "amend":
                return self.ticket(id, typed.with_standing(review.show(id, reviewer)), focus="text")
            case "take":
                return self._take(id, typed, target)
            case "edit" | "call" if typed.start:
                return self._open(id, typed, action, target)
            case "answer" | "accept" | "choose" | "prefer":
                return self._answer(id, typed, action, target)
            case "reuse":
                return self.act(id, typed.but(do="answer", general=True))
            case "pick":
                return self._pick(id, typed, target)
            case "search":
                return self.ticket(id, typed, searched=True)
            case "discard" if lost := DISCARDS.get(target.partition(":")[0]):
                return self.act(id, typed.but(do=target, **lost))
            case "edit":
                return self.ticket(id, typed.with_draft(review.show(id, reviewer), target), focus="text")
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
                return self._undo(id, typed, number_in(target))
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

    def _pass_on(self, id: str, typed: Typed) -> Response:
        if not typed.to:
            raise InputError("choose who is to have the ticket")
        to = None if typed.to == "everyone" else typed.to.removeprefix("@")
        self.review.pass_on(id, self.reviewer, to, typed.note)
        return self.onward(Done(id, f"Passed on to {to or 'everyone else'}.", undo="reclaim", stored="note"))

    def _would_lose_something(self, id: str, typed: Typed, action: str) -> bool:
        lost = DISCARDS.get(action, {})
        if "boxes" in lost and typed.boxes and self._editor(id, typed).is_changed_by(typed.boxes):
            return True
        sends_text = action == "answer" and not typed.start
        return "text" in lost and not sends_text and self._has_unsent_text(id, typed)

    def _has_unsent_text(self, id: str, typed: Typed) -> bool:
        """Words that are in no draft or stored answer. A label's field only holds a search."""
        if not (text := typed.text.strip()):
            return False
        ticket = self.review.show(id, self.reviewer)
        known = [*(draft.text for draft in ticket.drafts), *(said.text for said in ticket.history)]
        return ticket.kind != "label" and all(
            text != answer_text(each, ticket.kind).strip() for each in known
        )

    def _editor(self, id: str, typed: Typed) -> Editor:
        if not (ticket := self.review.ticket(id)).has_form:
            raise InputError("this ticket has no fields")
        return Editor(ticket, sent_back(ticket, typed.start))

    def _send_form(self, id: str, typed: Typed) -> Response:
        try:
            return self._give(id, typed, self._editor(id, typed).filled(typed.boxes))
        except FormError as error:
            return self.ticket(id, typed, error=str(error), problems=error.problems, status_code=400)

    def _give(self, id: str, typed: Typed, answer: str) -> Response:
        ticket = replace(self.review.ticket(id), replaces=typed.replaces, revision=typed.revision)
        given = self.review.give(
            ticket, self.reviewer, answer, action_behind(ticket, answer), general=typed.general
        )
        return self._after(id, typed, given)

    def _take(self, id: str, typed: Typed, target: str) -> Response:
        """Put another draft's value in its box. The page's script does that without asking."""
        box, _, number = target.partition(":")
        ticket = self.review.show(id, self.reviewer, self._editor(id, typed).start)
        fields = [*ticket.fields, *(field for call in ticket.calls for field in call.fields)]
        others = {(f.id, n): other.text for f in fields for n, other in enumerate(f.others, 1)}
        if (text := others.get((box, number_in(number)))) is None:
            raise InputError(NO_SUCH_DRAFT)
        return self.ticket(id, typed.but(boxes=typed.boxes | {box: text}), focus=box)

    def _open(self, id: str, typed: Typed, action: str, target: str) -> Response:
        """Fill the form from another draft, or make it a blank one for another tool."""
        ticket = self.review.ticket(id)
        start = (
            blank_call(ticket, number_in(target))
            if action == "call"
            else self.review.editor(ticket, target).start
        )
        if start is None:
            raise InputError("nothing can be read from that draft")
        if not self._has_unsent_text(id, typed):  # another draft's words make way
            typed = typed.but(text="")
        opened = typed.with_answer(ticket, answer := dump(start))
        return self.ticket(id, opened, focus="text" if is_words(ticket, answer) else "f1-1")

    def _undo(self, id: str, typed: Typed, review: int) -> Response:
        text, ticket = self.review.undo(id, self.reviewer, review), self.review.ticket(id)
        stands = self.review.show(id, self.reviewer).answer
        back = Typed(text=typed.text, hint=typed.hint, replaces=stands.id if stands else None)
        if typed.boxes and self._editor(id, typed).is_changed_by(typed.boxes):
            back = back.but(start=typed.start, boxes=typed.boxes)
        elif text:
            back = back.with_answer(ticket, ticket.read(text) if ticket.has_form else text)
        words = f"Undone. The answer of {stands.author} stands." if stands else "Undone."
        return self.ticket(id, back, done=Done(id, words))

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
        undo, ticket = f"undo:{given.review}" * given.can_undo, self.review.ticket(id)
        answer = answer_line(given.answer, ticket.question.kind)
        if given.conflict and (stands := self.review.show(id, self.reviewer).answer):
            whose = "your earlier one" if stands.author == self.reviewer else f"by {stands.author}"
            words = f"Yours is kept, but it differs from the answer that stands, {whose}:"
            answer = answer_line(stands.answer or stands.text, ticket.question.kind)
            return self.ticket(id, done=Done(id, words, answer, undo, "text form"))
        words = {"first": "Answered:", "correction": "Corrected:"}.get(
            given.role, "You agree with the first answer:"
        )
        if typed.general and given.stands and ticket.takes_approved:
            words = "Sent, and approved for reuse:"
        done = Done(id, words, answer, undo, "text form")
        came_by_link = given.role == "correction" and self.place.is_queue and "prefer:" not in typed.do
        return self.ticket(id, done=done) if came_by_link else self.onward(done)


async def _desk(
    request: Request,
    caller: Reviewer,
    review: TheReview,
    service: TheService,
    place: Annotated[Place, Query()],
) -> InboxPages:
    return InboxPages(request, review, caller.name, service.can_draft, place)


TheDesk = Annotated[InboxPages, Depends(_desk)]


@router.get("")
def queue(desk: TheDesk) -> Response:
    return desk.queue()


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
def act(id: str, desk: TheDesk, typed: Sent) -> Response:
    try:
        return desk.act(id, typed)
    except NotFoundError:
        raise
    except HandraiseError as error:
        return desk.ticket(id, typed, error=str(error), status_code=status_of(error))
