"""A person asks for advice under their constraints, and accepts it or says why not."""

import asyncio
from collections.abc import Awaitable
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response, UploadFile
from fastapi.responses import RedirectResponse

from handraise.advice.types import Advice
from handraise.errors import InputError
from handraise.server.access import Application, Caller, TheService
from handraise.server.advising import CallerAdvice
from handraise.server.catalogues import SERVED, ServedCatalogues
from handraise.server.reports import own
from handraise.server.rest import owner
from handraise.server.templating import page
from handraise.store.scopes import scope_of

router = APIRouter(prefix="/advice", include_in_schema=False)
Text = Annotated[str, Form()]


@router.get("")
def form(
    request: Request,
    service: TheService,
    caller: Application,
    catalogue: str | None = None,
    number: Annotated[int, Query(alias="page", ge=1, le=100_000)] = 1,
) -> Response:
    return _form(request, service, caller, {"catalogue": catalogue}, number)


def _form(
    request: Request,
    service: TheService,
    caller: Caller,
    typed: dict[str, str | None],
    number: int = 1,
    /,
    **refused: str,
) -> Response:
    history, has_older = own.latest_advice(service.home.database, _scope(service, caller), number)
    return page(
        request,
        "advice.html",
        status_code=400 if refused else 200,
        typed=typed,
        refused=refused,
        served=SERVED,
        catalogues=request.app.state.catalogues.labelled(caller.name),
        history=history,
        number=number,
        has_older=has_older,
        max_bytes=service.settings.max_upload,
    )


@router.post("")
async def advise(
    request: Request,
    service: TheService,
    caller: Application,
    wish: Text = "",
    require: Text = "",
    prefer: Text = "",
    catalogue: Text = "",
) -> Response:
    catalogues: ServedCatalogues = request.app.state.catalogues
    try:
        path = await asyncio.to_thread(catalogues.path, caller.name, catalogue) if catalogue else None
        advice = await service.with_team(
            lambda team: team.aadvise(
                wish, catalog=path, require=_lines(require), prefer=_lines(prefer), person=caller.name
            ),
            caller=owner(caller),
        )
    except InputError as error:
        typed: dict[str, str | None] = {"wish": wish, "require": require, "prefer": prefer}
        typed["catalogue"] = catalogue
        return await asyncio.to_thread(_form, request, service, caller, typed, advising=str(error))
    return RedirectResponse(f"/advice/{advice.id}", 303)


@router.post("/catalogues")
def upload(request: Request, service: TheService, caller: Application, file: UploadFile) -> Response:
    try:
        id = request.app.state.catalogues.add(caller.name, file.filename, file.file)
    except InputError as error:
        return _form(request, service, caller, {"catalogue": None}, uploading=str(error))
    return RedirectResponse(f"/advice?catalogue={id}", 303)


@router.post("/catalogues/{id}/remove")
def remove(request: Request, caller: Application, id: str) -> Response:
    request.app.state.catalogues.remove(caller.name, id)
    return RedirectResponse("/advice", 303)


@router.get("/{id}")
async def show(request: Request, service: TheService, caller: Application, id: str) -> Response:
    def read() -> own.Advised:
        return own.advice(service.home.database, id, _scope(service, caller))

    advised = await asyncio.to_thread(read)
    if advised.is_answered:
        await CallerAdvice(service, owner(caller)).current(id)
        advised = await asyncio.to_thread(read)
    return page(request, "advised.html", advised=advised, advice=advised.advice, typed={}, refused="")


@router.post("/{id}/decision")
async def decide(
    request: Request,
    service: TheService,
    caller: Application,
    id: str,
    decision: Annotated[Literal["accept", "reject"], Form()],
    reason: Text = "",
) -> Response:
    work = CallerAdvice(service, owner(caller)).decide(id, decision == "accept", reason)
    return await _next(request, service, caller, id, work, reason=reason)


@router.post("/{id}/clarification")
async def clarify(
    request: Request, service: TheService, caller: Application, id: str, option: Text = "", answer: Text = ""
) -> Response:
    work = CallerAdvice(service, owner(caller)).clarify(id, option or answer)
    return await _next(request, service, caller, id, work, answer=answer)


@router.post("/{id}/revision")
async def revise(
    request: Request,
    service: TheService,
    caller: Application,
    id: str,
    condition: Annotated[list[str], Form(default_factory=list)],
    need: Annotated[list[Literal["require", "prefer", "drop"]], Form(default_factory=list)],
) -> Response:
    rows = [(text.strip(), kind) for text, kind in zip(condition, need, strict=False)]
    require, prefer = (
        [text for text, kind in rows if text and kind == each] for each in ("require", "prefer")
    )
    work = CallerAdvice(service, owner(caller)).revise(id, require, prefer)
    return await _next(request, service, caller, id, work, rows=rows)


async def _next(
    request: Request, service: TheService, caller: Caller, id: str, work: Awaitable[Advice], **typed: object
) -> Response:
    """On to the next advice, or back to this one with what was refused and what was typed."""
    try:
        return RedirectResponse(f"/advice/{(await work).id}", 303)
    except InputError as error:
        advised = await asyncio.to_thread(own.advice, service.home.database, id, _scope(service, caller))
        shown = {"advised": advised, "advice": advised.advice, "typed": typed, "refused": str(error)}
        return page(request, "advised.html", status_code=400, **shown)


def _scope(service: TheService, caller: Caller) -> str:
    return scope_of(service.team.settings.scope, owner(caller))


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
