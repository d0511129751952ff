"""Named tokens with roles, and the browser sessions that last no longer than they do."""

import hashlib
import hmac
import re
import secrets
from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import SecretStr

from handraise.clock import DAY
from handraise.errors import InputError
from handraise.store import tokens
from handraise.store.database import COMMON, Database

Role = Literal["application", "reviewer", "admin"]
SESSION_SECONDS, LINK_SECONDS = 14 * DAY, DAY


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    role: Role
    one_party: bool = False
    """The owner has declared that all of its calls are one party's, so they need no `user`."""

    def may(self, role: Role) -> bool:
        """An admin may do all that the other two may."""
        return self.role in (role, "admin")


ADMIN = Caller("admin", "admin")
"""Whoever holds HANDRAISE_TOKEN, or followed the link that `serve` printed."""


@dataclass(frozen=True, slots=True)
class Token:
    name: str
    role: Role
    created: float
    revoked: float | None
    one_party: bool


class Tokens:
    def __init__(self, database: Database, admin_token: SecretStr | None = None) -> None:
        self._database, self.are_remote = database, database.url is not None
        self._admin_token = admin_token.get_secret_value().strip() if admin_token else ""

    def create(self, name: str, role: Role, *, replace: bool = False) -> str:
        """A new secret, which cannot be read again. One that replaces another keeps the name's questions."""
        if not re.fullmatch(r"\w[\w.@+-]{0,63}", name):
            raise InputError("a token's name has 1 to 64 letters, digits or . _ @ + -, and no spaces")
        if role not in get_args(Role):
            raise InputError(f"there is no role {role!r}; choose among {', '.join(get_args(Role))}")
        if name == ADMIN.name and role != ADMIN.role:
            raise InputError(f"the name {name!r} is kept for the role admin")
        secret = f"hr_{secrets.token_urlsafe(32)}"
        with self._database.write(locks=[COMMON]) as connection:
            if name in tokens.listed(connection) and not replace:
                raise InputError(f"the name {name!r} is taken; --replace gives it a new token")
            tokens.put(connection, name, role, _hash(secret))
        return secret

    def list(self) -> list[Token]:
        with self._database.read() as connection:
            return [Token(*row) for row in tokens.listed(connection).values()]

    def set_one_party(self, name: str, one_party: bool = True) -> None:
        with self._database.write(locks=[COMMON]) as connection:
            if (stored := tokens.listed(connection).get(name)) is None:
                raise InputError(f"no token is named {name!r}; `handraise token list` shows them")
            if one_party and stored.role == "reviewer":
                raise InputError(
                    f"{name!r} is a reviewer, who sends no questions; name an application's token"
                )
            tokens.set_one_party(connection, name, one_party)

    def revoke(self, name: str) -> None:
        """Its sessions and links end with it, in every process."""
        with self._database.write(locks=[COMMON]) as connection:
            if name not in tokens.listed(connection) and name != ADMIN.name:
                raise InputError(f"no token is named {name!r}; `handraise token list` shows them")
            tokens.revoke(connection, name)
            if name == ADMIN.name:
                tokens.end_sessions_of(connection, None)

    def bearer(self, secret: str) -> Caller | None:
        if self._is_admins(secret):
            return ADMIN
        with self._database.read() as connection:
            row = tokens.by_hash(connection, _hash(secret))
        return Caller(*row) if row else None

    def link(self, name: str = ADMIN.name) -> str:
        """It signs one browser in, once. Its code is in the fragment, which reaches no log."""
        code, token = secrets.token_urlsafe(32), None if name == ADMIN.name else name
        with self._database.write(locks=[COMMON]) as connection:
            if token and ((stored := tokens.listed(connection).get(token)) is None or stored.revoked):
                raise InputError(f"no live token is named {name!r}; `handraise token list` shows them")
            tokens.add_session(connection, _hash(code), token, is_link=True, seconds=LINK_SECONDS)
        return f"{self._database.state().address or 'http://127.0.0.1:8000'}/sign-in#{code}"

    def admin_is_signed_in(self) -> bool:
        with self._database.read() as connection:
            return tokens.admin_is_signed_in(connection)

    def sign_in(self, secret: str) -> str | None:
        """A session's cookie, for a token or a link's code."""
        if not (self.bearer(secret) or self._holder(secret, is_link=True)):
            return None  # and a wrong guess never waits for the writer's lock
        cookie, name = secrets.token_urlsafe(32), None
        with self._database.write(locks=[COMMON]) as connection:
            if row := tokens.by_hash(connection, _hash(secret)):
                name = row.name
            elif link := tokens.session(connection, [_hash(secret)], is_link=True):
                tokens.end_sessions(connection, [_hash(secret)])
                name = link.name
            elif not self._is_admins(secret):
                return None
            hashed = _hash(cookie) if name else self._salted(cookie)
            tokens.add_session(connection, hashed, name, is_link=False, seconds=SESSION_SECONDS)
        return cookie

    def session(self, cookie: str) -> Caller | None:
        return self._holder(cookie, is_link=False)

    def sign_out(self, cookie: str) -> None:
        with self._database.write(locks=[COMMON]) as connection:
            tokens.end_sessions(connection, [_hash(cookie), self._salted(cookie)])

    def _holder(self, secret: str, is_link: bool) -> Caller | None:
        with self._database.read() as connection:
            row = tokens.session(connection, [_hash(secret), self._salted(secret)], is_link)
        return None if row is None else Caller(row.name, row.role, row.one_party) if row.name else ADMIN

    def _is_admins(self, secret: str) -> bool:
        return bool(self._admin_token) and hmac.compare_digest(_hash(secret), _hash(self._admin_token))

    def _salted(self, cookie: str) -> str:
        """The built-in admin's sessions are found only under the same HANDRAISE_TOKEN."""
        return _hash(f"{cookie}\n{self._admin_token}")


def csrf_of(cookie: str) -> str:
    """What a session's forms must carry. Another site can send the cookie, but not read it."""
    return _hash(f"csrf {cookie}")


def _hash(secret: str) -> str:
    """Secrets have 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
