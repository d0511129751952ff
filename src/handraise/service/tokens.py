"""Named tokens with roles, and the browser sessions that last no longer than they do."""

import hashlib
import hmac
import re
import secrets
import time
from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import SecretStr
from sqlalchemy import Connection, bindparam, delete, exists, insert, select, update

from handraise.errors import InputError
from handraise.store.database import Database
from handraise.store.tickets import DAY
from handraise.store.tokens import sessions, tokens

Role = Literal["application", "reviewer", "admin"]
SESSION_SECONDS, LINK_SECONDS = 14 * DAY, DAY
ADDRESS = "address"
"""The fact under which `serve` leaves its address, for links."""
_BY_HASH = select(tokens.c.name, tokens.c.role).where(
    tokens.c.hash == bindparam("hash"), tokens.c.revoked.is_(None)
)
_HOLDER = (
    select(sessions.c.hash, tokens.c.name, tokens.c.role)
    .select_from(sessions.outerjoin(tokens))
    .where(sessions.c.hash.in_([bindparam("plain"), bindparam("salted")]))
    .where(sessions.c.is_link == bindparam("is_link"), sessions.c.expires > bindparam("now"))
)


@dataclass(frozen=True, slots=True)
class Caller:
    name: str
    role: Role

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
        values = {"role": role, "hash": _hash(secret), "created": time.time(), "revoked": None}
        with self._database.write() as connection:
            if not connection.scalar(select(exists().where(tokens.c.name == name))):
                connection.execute(insert(tokens).values(name=name, **values))
            elif replace:
                connection.execute(update(tokens).where(tokens.c.name == name).values(values))
                connection.execute(delete(sessions).where(sessions.c.token == name))
            else:
                raise InputError(f"the name {name!r} is taken; --replace gives it a new token")
        return secret

    def list(self) -> list[Token]:
        query = select(*(tokens.c[name] for name in Token.__slots__)).order_by(tokens.c.created)
        with self._database.read() as connection:
            return [Token(*row) for row in connection.execute(query)]

    def revoke(self, name: str) -> None:
        """Its sessions and links end with it, in every process."""
        with self._database.write() as connection:
            if not connection.scalar(select(exists().where(tokens.c.name == name))) and name != ADMIN.name:
                raise InputError(f"no token is named {name!r}; `handraise token list` shows them")
            live = (tokens.c.name == name) & tokens.c.revoked.is_(None)
            connection.execute(update(tokens).where(live).values(revoked=time.time()))
            connection.execute(delete(sessions).where(sessions.c.token == name))
            if name == ADMIN.name:
                connection.execute(delete(sessions).where(sessions.c.token.is_(None)))

    def bearer(self, secret: str) -> Caller | None:
        if self._is_admins(secret):
            return ADMIN
        with self._database.read() as connection:
            row = connection.execute(_BY_HASH, {"hash": _hash(secret)}).first()
        return Caller(*row) if row else None

    def link(self, name: str = ADMIN.name) -> str:
        """It signs one browser in, once. Its code is in the fragment, which reaches no log."""
        code = secrets.token_urlsafe(32)
        with self._database.write() as connection:
            live = exists().where(tokens.c.name == name, tokens.c.revoked.is_(None))
            if name != ADMIN.name and not connection.scalar(select(live)):
                raise InputError(f"no live token is named {name!r}; `handraise token list` shows them")
            _keep(connection, _hash(code), None if name == ADMIN.name else name, is_link=True)
        return f"{self._database.fact(ADDRESS, 'http://127.0.0.1:8000')}/sign-in#{code}"

    def admin_is_signed_in(self) -> bool:
        query = exists().where(sessions.c.token.is_(None), ~sessions.c.is_link)
        with self._database.read() as connection:
            return bool(connection.scalar(select(query.where(sessions.c.expires > time.time()))))

    def sign_in(self, secret: str) -> str | None:
        """A session's cookie, for a token or a link's code."""
        if not (self.bearer(secret) or self._holder(secret, is_link=True)):
            return None  # and a wrong guess never waits for the writer's lock
        cookie, name = secrets.token_urlsafe(32), None
        with self._database.write() as connection:
            link = delete(sessions).where(sessions.c.hash == _hash(secret), sessions.c.is_link)
            if row := connection.execute(_BY_HASH, {"hash": _hash(secret)}).first():
                name = row.name
            elif used := connection.execute(link.returning(sessions.c.token)).first():
                name = used.token
            elif not self._is_admins(secret):
                return None
            _keep(connection, _hash(cookie) if name else self._salted(cookie), name, is_link=False)
        return cookie

    def session(self, cookie: str) -> Caller | None:
        return self._holder(cookie, is_link=False)

    def sign_out(self, cookie: str) -> None:
        with self._database.write() as connection:
            connection.execute(
                delete(sessions).where(sessions.c.hash.in_([_hash(cookie), self._salted(cookie)]))
            )

    def _holder(self, secret: str, is_link: bool) -> Caller | None:
        values = {"plain": _hash(secret), "salted": self._salted(secret), "now": time.time()}
        with self._database.read() as connection:
            row = connection.execute(_HOLDER, values | {"is_link": is_link}).first()
        return None if row is None else Caller(row.name, row.role) if row.name else ADMIN

    def _is_admins(self, secret: str) -> bool:
        return bool(self._admin_token) and hmac.compare_digest(_hash(secret), _hash(self._admin_token))

    def _salted(self, cookie: str) -> str:
        """The built-in admin's sessions are found only under the same HANDRAISE_TOKEN."""
        return _hash(f"{cookie}\n{self._admin_token}")


def csrf_of(cookie: str) -> str:
    """What a session's forms must carry. Another site can send the cookie, but not read it."""
    return _hash(f"csrf {cookie}")


def _keep(connection: Connection, hash: str, token: str | None, is_link: bool) -> None:
    now = time.time()
    connection.execute(delete(sessions).where(sessions.c.expires < now))
    expires = now + (LINK_SECONDS if is_link else SESSION_SECONDS)
    connection.execute(insert(sessions).values(hash=hash, token=token, is_link=is_link, expires=expires))


def _hash(secret: str) -> str:
    """Secrets have 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
