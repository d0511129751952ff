"""Signing in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from handraise.server.access import Anyone, TheService, cookie_name
from handraise.server.guard import is_secure
from handraise.server.templating import page, static
from handraise.server.tokens import SESSION_SECONDS

router = APIRouter(include_in_schema=False)
OWN_PATH = re.compile(r"(/[\w.-]+)+", re.ASCII)


@router.get("/")
async def start(caller: Anyone) -> Response:
    return RedirectResponse("/inbox" if caller.may("reviewer") else "/ask", 303)


@router.get("/favicon.ico")
async def icon() -> Response:
    return RedirectResponse(static("icon.svg"))


@router.get("/sign-in")
async def form(request: Request, next: str = "/") -> Response:
    return page(request, "sign_in.html", next=next)


@router.post("/sign-in")
def sign_in(
    request: Request,
    service: TheService,
    token: Annotated[str, Form()] = "",
    next: Annotated[str, Form()] = "/",
) -> Response:
    if (cookie := request.app.state.tokens.sign_in(token.strip())) is None:
        return page(request, "sign_in.html", status_code=401, next=next, refused=True)
    response = RedirectResponse(next if OWN_PATH.fullmatch(next) else "/", 303)
    secure = is_secure(request, service.settings)
    response.set_cookie(cookie_name(request), cookie, SESSION_SECONDS, secure=secure, httponly=True)
    return response


@router.post("/sign-out")
def sign_out(request: Request, _: Anyone) -> Response:
    request.app.state.tokens.sign_out(request.cookies.get(cookie_name(request), ""))
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(cookie_name(request))
    return response
