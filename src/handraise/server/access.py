"""Who is calling, and whether they may. The guard names the caller; each route names its role.

Reviewers have /inbox, /answers, /dashboard and /traces. Applications have /ask and /advice. Admins have all.
"""

import hmac
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPBearer

from handraise.server.tokens import Caller, Role, Tokens, csrf_of
from handraise.team.service import Service

__all__ = ["Admin", "Anyone", "Application", "Caller", "Reviewer", "TheService"]

READS = ("GET", "HEAD")
NEEDS_TOKEN = "this needs a valid token: send `Authorization: Bearer TOKEN`, or sign in"
_DOCUMENTED = Depends(HTTPBearer(auto_error=False, scheme_name="token"))


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, so two services on one host need two names."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"handraise_{port}" if port.isascii() and port.isdigit() else "handraise"


def identify(request: Request, tokens: Tokens) -> None:
    """Set `request.state.caller`, and `csrf` where it came by a session's cookie."""
    caller, csrf = None, ""
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        caller = tokens.bearer(secret.strip())
    elif (cookie := request.cookies.get(cookie_name(request))) and (caller := tokens.session(cookie)):
        csrf = csrf_of(cookie)
    request.state.caller, request.state.csrf = caller, csrf


@dataclass(frozen=True)
class Needs:
    role: Role | None

    async def __call__(self, request: Request, _: Annotated[object, _DOCUMENTED]) -> Caller:
        caller: Caller | None = request.state.caller
        if caller is None:
            raise HTTPException(401, NEEDS_TOKEN, {"WWW-Authenticate": "Bearer"})
        if self.role and not caller.may(self.role):
            raise HTTPException(403, f"this needs the role {self.role}; {caller.name} has {caller.role}")
        if request.state.csrf and request.method not in READS:
            sent = request.headers.get("x-csrf-token") or (await request.form()).get("csrf")
            if not hmac.compare_digest(str(sent).encode(errors="replace"), request.state.csrf.encode()):
                raise HTTPException(403, "this form is from another session; go back and reload the page")
        return caller


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Anyone = Annotated[Caller, Depends(Needs(None))]
Application = Annotated[Caller, Depends(Needs("application"))]
Reviewer = Annotated[Caller, Depends(Needs("reviewer"))]
Admin = Annotated[Caller, Depends(Needs("admin"))]
TheService = Annotated[Service, Depends(_service)]
