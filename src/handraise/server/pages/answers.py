"""The approved answers. Each action is a plain form, and one that fails comes back with what was typed."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from pydantic import BaseModel

from handraise.errors import HandraiseError, InputError, NotFoundError
from handraise.inbox.approved import ApprovedAnswer, ApprovedAnswers, Shown
from handraise.questions.types import wording_of
from handraise.server.access import Caller, Reviewer
from handraise.server.errors import status_of
from handraise.server.pages.forms import Lines, number_in
from handraise.server.rest_answers import TheAnswers, list_answers
from handraise.server.templating import page

router = APIRouter(prefix="/answers", include_in_schema=False)
PAGE = 25
DONE = {
    "add": "Approved. It can go out to anyone who asks.",
    "approve": "Approved. It can go out to anyone who asks.",
    "edit": "Saved. From now on only this text goes out.",
    "merge": "Merged. This answer has taken over the other's questions and history.",
    "end": "The end date is saved.",
    "retire": "Retired. It no longer goes out.",
    "keep": "Kept. It goes out as it is.",
}


class Typed(BaseModel):
    """An answer's form. `do` is the button that was pressed: an action, and perhaps `:` and its object."""

    do: str = "edit"
    text: Lines = ""
    revision: str | None = None
    ends: str = ""
    search: str = ""
    from_list: bool = False

    @property
    def is_edited(self) -> bool:
        return bool(self.text.strip()) and wording_of(self.text) != self.revision


@dataclass(frozen=True, slots=True)
class AnswerPages:
    request: Request
    answers: ApprovedAnswers
    caller: Caller

    def listing(self, search: str = "", view: Shown = "current", number: int = 1, **context: Any) -> Response:
        listing = list_answers(self.caller, self.answers, search, view, PAGE, (number - 1) * PAGE)
        if self._wants_json:
            return JSONResponse(asdict(listing))
        doubted = [self.answers.get(each.id) for each in listing.answers if each.state == "contradicted"]
        context |= {"search": search, "view": view, "number": number, "size": PAGE}
        disputes = {each.id: (each, self._rival(each)) for each in doubted}
        return page(self.request, "answers.html", listing=listing, disputes=disputes, **context)

    def answer(self, id: int, typed: Typed | None = None, **context: Any) -> Response:
        answer, search = self.answers.get(id), typed.search if typed else ""
        if self._wants_json:
            return JSONResponse(asdict(answer))
        return page(
            self.request,
            "approved.html",
            answer=answer,
            rival=self._rival(answer),
            successors=self.answers.successors(id, search),
            typed=typed,
            **context,
        )

    def act(self, id: int, typed: Typed) -> Response:
        answers, author = self.answers, self.caller.name
        action, _, target = typed.do.partition(":")
        match action:
            case "search":
                return self.answer(id, typed)
            case "edit":
                answers.edit(id, typed.text, author, revision=typed.revision)
            case "merge":
                id = answers.merge(id, number_in(target), author).id
            case "end":
                answers.set_end(id, typed.ends.strip() or None, author)
            case "approve":
                answers.approve(id, author)
            case "retire":
                answers.retire(id, author)
            case "keep":
                answers.keep(id, author)
            case _:
                raise InputError(f"there is no action {action[:40]!r}")
        if action != "edit" and typed.is_edited:
            return self.answer(id, typed, done=DONE[action])
        if typed.from_list and answers.counts()["contradicted"]:
            return RedirectResponse("/answers?view=contradicted", 303)
        return RedirectResponse(f"/answers/{id}?done={action}", 303)

    @property
    def _wants_json(self) -> bool:
        accepted = self.request.headers.get("accept", "")
        return self.request.method == "GET" and "application/json" in accepted and "text/html" not in accepted

    def _rival(self, answer: ApprovedAnswer) -> ApprovedAnswer | None:
        rival = self.answers.get(answer.rival) if answer.rival and answer.state == "contradicted" else None
        return rival if rival and rival.is_current else None


async def _pages(request: Request, caller: Reviewer, answers: TheAnswers) -> AnswerPages:
    return AnswerPages(request, answers, caller)


ThePages = Annotated[AnswerPages, Depends(_pages)]


@router.get("")
def listing(
    pages: ThePages,
    search: str = "",
    view: Shown = "current",
    page: Annotated[int, Query(ge=1, lt=2**24)] = 1,
) -> Response:
    return pages.listing(search, view, page)


@router.post("")
def add(pages: ThePages, typed: Annotated[Typed, Form()]) -> Response:
    try:
        added = pages.answers.add(typed.text, pages.caller.name, ends=typed.ends.strip() or None)
    except HandraiseError as error:
        return pages.listing(typed=typed, error=str(error), status_code=status_of(error))
    return RedirectResponse(f"/answers/{added.id}?done=add", 303)


@router.get("/{id}")
def show(id: int, pages: ThePages, done: str = "") -> Response:
    return pages.answer(id, done=DONE.get(done))


@router.post("/{id}")
def act(id: int, pages: ThePages, typed: Annotated[Typed, Form()]) -> Response:
    try:
        return pages.act(id, typed)
    except HandraiseError as error:
        try:
            return pages.answer(id, typed, error=str(error), status_code=status_of(error))
        except NotFoundError:
            gone = f"the approved answer {id} is gone; someone may have merged it into another"
            return pages.listing(typed=typed if typed.is_edited else None, error=gone, status_code=404)
